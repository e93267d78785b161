"""The `lipwire` program: gathers the commands, and turns bad input into one message and exit code 2."""

import os
import sys
from importlib import import_module

import typer

from lipwire.errors import InputError

# Modules of this package that each have a typer `app`, in the order that --help lists them.
COMMAND_MODULES = (
    "project",
    "record",
    "serve",
    "monitor",
    "review",
    "recognize",
    "identify",
    "inspect",
    "control",
    "doctor",
    "keys",
    "install",
    "bridge",
    "parts",
)
_EXTRA_OF_MODULE = {"bottle": "monitor", "dask": "cluster", "distributed": "cluster", "paho": "mqtt"}
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")


def build_app(first_argument: str = "") -> typer.Typer:
    """A command that is named as its module is built alone, since building them all is slow."""
    app = typer.Typer(
        help="Offline voice commands that also read lips.",
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        callback=lambda: None,
    )
    alone = first_argument in COMMAND_MODULES
    for name in [first_argument] if alone else COMMAND_MODULES:
        app.add_typer(import_module(f"lipwire.cli.{name}").app)
    if not alone:
        from importlib.metadata import entry_points

        for entry in entry_points(group="lipwire.commands"):
            app.add_typer(entry.load())
    return app


def main() -> None:
    for limit in _THREAD_LIMITS:  # on matrices this small, a pool's idle threads only spin
        os.environ.setdefault(limit, "1")
    try:
        build_app("".join(sys.argv[1:2]))(prog_name="lipwire")
    except InputError as error:
        _refuse(str(error))
    except ModuleNotFoundError as error:
        module = str(error.name).partition(".")[0]
        extra = _EXTRA_OF_MODULE.get(module, "export")
        _refuse(f"this command needs {module}. In a lipwire checkout, run: pip install '.[{extra}]'")


def _refuse(message: str) -> None:
    print(f"lipwire: {message}", file=sys.stderr)
    sys.exit(2)
