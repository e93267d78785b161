"""`lipwire parts`: get the pretrained files ahead of time, or add them by hand."""

from pathlib import Path
from typing import Annotated

import typer

from lipwire import parts
from lipwire.parts import Part

app = typer.Typer()
_group = typer.Typer()
app.add_typer(_group, name="parts")


@_group.callback(invoke_without_command=True)
def fetch(
    context: typer.Context,
    download: Annotated[bool, typer.Option(help="Download the parts that are missing.")] = True,
) -> None:
    """Get the pretrained parts into LIPWIRE_PARTS (by default your cache folder), and list them."""
    if context.invoked_subcommand:
        return
    for part in Part:
        if download:
            parts.fetch(part)
        _show(part)


@_group.command()
def add(
    files: Annotated[list[Path], typer.Argument(help="A part's own file, or mediapipe 0.10.21's wheel.")],
) -> None:
    """Add parts from files, on a machine that cannot download them."""
    for file in files:
        for part in parts.add(file):
            _show(part)


def _show(part: Part) -> None:
    from lipwire.cli.output import print_result

    present, path = parts.is_present(part), str(parts.location(part))
    line = f"{part:16}{path if present else 'missing'}"
    print_result({"part": part, "present": present, "path": path}, line)
