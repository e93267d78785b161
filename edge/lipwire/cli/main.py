"""The `lipwire` program: gathers the commands, and turns bad input into one message and exit code 2."""

import os
import sys
from importlib import import_module
from typing import Annotated

import typer

from lipwire import __version__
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
    "wyoming",
    "parts",
)
# A unit's sandbox may hide the offline package, so no command that a unit runs may need it to be built.
_MODULE_OF_COMMAND = {"ctl": "control", "service": "install", "subscribe": "serve"}
_EXTRA_OF_MODULE = {
    "wyoming": "wyoming",
    "bottle": "monitor",
    "dask": "cluster",
    "distributed": "cluster",
    "paho": "mqtt",
}
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")


def build_app(first_argument: str = "") -> typer.Typer:
    """A command whose module is known is built alone, since building them all is slow."""
    app = typer.Typer(
        help="Offline voice commands that also read lips.",
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        callback=_options,
    )
    module = _MODULE_OF_COMMAND.get(first_argument, first_argument)
    alone = module in COMMAND_MODULES
    for name in [module] if alone else COMMAND_MODULES:
        app.add_typer(import_module(f"lipwire.cli.{name}").app)
    if not alone:
        from importlib.metadata import entry_points

        for entry in entry_points(group="lipwire.commands"):
            app.add_typer(entry.load())
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"lipwire {__version__}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """The options that come before a command."""


def main() -> None:
    for limit in _THREAD_LIMITS:  # on matrices this small, a pool's idle threads only spin
        os.environ.setdefault(limit, "1")
    try:
        build_app("".join(sys.argv[1:2]))(prog_name="lipwire")
    except InputError as error:
        _refuse(str(error))
    except MemoryError:
        _refuse("there is not enough memory. Close other programs, or give --jobs 1 where there is one.")
    except OSError as error:
        from lipwire.files import NO_ROOM

        if error.errno not in NO_ROOM:
            raise
        _refuse(f"{error.filename or 'a file'}: cannot be written ({error.strerror}). Free some space.")
    except ModuleNotFoundError as error:
        module = str(error.name).partition(".")[0]
        if module in sys.stdlib_module_names:
            _refuse(f"this command runs only on Linux: this system has no {module}. Run it on the board.")
        extra = _EXTRA_OF_MODULE.get(module, "export")
        _refuse(f"this command needs {module}. In a lipwire checkout, run: pip install '.[{extra}]'")


def _refuse(message: str) -> None:
    print(f"lipwire: {message}", file=sys.stderr)
    sys.exit(2)
