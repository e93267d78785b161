"""The offline commands. They join `lipwire` through an entry point and import their libraries when called."""

from importlib import import_module

import typer

# Modules of this package that each have a typer `app`, in the order that --help lists them.
COMMAND_MODULES = ("train", "enrol", "evaluate", "compare")

app = typer.Typer()
for _name in COMMAND_MODULES:
    app.add_typer(import_module(f"{__name__}.{_name}").app)
