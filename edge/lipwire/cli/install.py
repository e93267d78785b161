"""`lipwire service install`: run the daemon at every boot."""

import subprocess
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from lipwire.cli.options import ConfigOption, ModelArgument
from lipwire.cli.project import board_files
from lipwire.errors import InputError

app = typer.Typer()
_group = typer.Typer(help="Run the daemon as a systemd service.", no_args_is_help=True)
app.add_typer(_group, name="service")
Board = StrEnum("Board", "zero2w pi4 pi5")


@_group.command()
def install(
    model: ModelArgument = None,
    config: ConfigOption = None,
    board: Annotated[
        Board | None, typer.Option(help="Start from this profile; by default, detected.")
    ] = None,
    i2s: Annotated[bool, typer.Option("--i2s", help="Also set up an I2S microphone.")] = False,
    root: Annotated[Path, typer.Option(help="Install into this mounted system, and start nothing.")] = Path(
        "/"
    ),
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list what would be done.")] = False,
) -> None:
    """Copy the settings, model and keys to /etc/lipwire, and start the service. Safe to repeat.

    Each of the tables mqtt, wyoming and actions in the settings adds a service of its own.
    """
    from lipwire.cli.output import print_result
    from lipwire.deploy import installation

    if config and board:
        raise InputError("--config and --board each give the settings. Use one or the other.")
    if not board:
        model, config = board_files(model, config)
    live = root.resolve() == Path("/")
    if live and not dry_run and not Path("/run/systemd/system").is_dir():
        raise InputError(
            "this system is not running systemd. Use --root DIR, or run `lipwire serve` yourself."
        )

    def run(*commands: str) -> None:
        for command in commands if live else ():
            print_result({"run": command}, f"run {command}")
            if not dry_run and subprocess.run(command.split(), stdout=sys.stderr).returncode:
                raise InputError(
                    f"`{command}` failed. Run this with sudo, or see `journalctl -u 'lipwire*'`."
                )

    try:
        plan = installation.plan(root, model, config, board, i2s=i2s)
        run(*(f"systemctl stop {unit}" for unit in plan.retired))
        for change in plan.changes:
            if not dry_run:
                installation.apply(change)
            print_result({change.verb: str(change.path)}, f"{change.verb} {change.path}")
    except OSError as error:
        cure = "Run this with sudo." if isinstance(error, PermissionError) else "Check --root."
        raise InputError(f"{error.filename}: {error.strerror}. {cure}") from error
    run(
        "systemd-sysusers /etc/sysusers.d/lipwire.conf",
        "systemd-tmpfiles --create /etc/tmpfiles.d/lipwire.conf",
        "systemctl daemon-reload",
        f"systemctl {'restart' if plan.changes else 'start'} {' '.join(plan.units)}",
    )
    for note in plan.notes:
        print(f"lipwire: {note}", file=sys.stderr)
    if not plan.changes:
        print("lipwire: already installed, and up to date", file=sys.stderr)
    elif i2s:
        print('lipwire: reboot for the I2S microphone. To share it, set device = "i2smic".', file=sys.stderr)
