"""`lipwire record`."""

from __future__ import annotations

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lipwire.cli.options import CameraOption, MicOption
from lipwire.errors import InputError
from lipwire.project import require_project
from lipwire.studio.pace import Pace
from lipwire.text import quoted, tidy

if TYPE_CHECKING:
    from lipwire.studio.session import Saved

app = typer.Typer()
_SECONDS_IN = {"s": 1, "m": 60, "min": 60, "h": 3600}
_TAKES, _MOUTHED_TAKES = 5, 10  # from five, lips alone miss about one command in five
_LONGEST_BACKGROUND_H = 24


@app.command()
def record(
    speaker: Annotated[
        str | None, typer.Option(metavar="NAME", help="Who speaks. By default, the project's only speaker.")
    ] = None,
    takes: Annotated[
        int | None,
        typer.Option(min=1, max=400, help="How many of each word to have in all: 5, or 10 with --lips-only."),
    ] = None,
    phrases: Annotated[
        int | None, typer.Option(min=0, max=2000, help="How many whole phrases. By default, twice --takes.")
    ] = None,
    needed: Annotated[
        bool, typer.Option("--needed", help="Skip the words that training can say from their spelling.")
    ] = False,
    background: Annotated[
        str | None, typer.Option(metavar="TIME", help="Record the room instead, for a time such as 10m.")
    ] = None,
    expressions: Annotated[
        bool, typer.Option("--expressions", help="Film the facial expressions instead of the words.")
    ] = False,
    lips_only: Annotated[bool, typer.Option("--lips-only", help="Film silent takes: --mic none.")] = False,
    pace: Annotated[
        Pace | None, typer.Option(help="What times a take. By default voice, or countdown where it cannot.")
    ] = None,
    test: Annotated[bool, typer.Option("--test", help="Keep these from training, for `evaluate`.")] = False,
    mic: MicOption = None,
    camera: CameraOption = None,
) -> None:
    """Record this project's words, expressions or room. Run it again to go on where it stopped.

    While it runs, r takes the last take back, s skips a word, and q stops.
    """
    from lipwire.daemon.config import load_config
    from lipwire.studio.session import Order, record_background, record_takes

    if background and (speaker or expressions or pace or phrases or needed):
        raise InputError("--background records the room, and no takes. Run the two one after the other.")
    if lips_only and mic not in (None, "none"):
        raise InputError("--lips-only uses no microphone. Leave out --mic.")
    project = require_project()
    config = load_config(project.config, mic="none" if lips_only else mic, camera=camera)
    saved: list[Saved] = []

    def note(clip: Saved) -> None:
        from lipwire.cli.output import print_json

        saved.append(clip)
        if not sys.stdout.isatty():
            print_json(clip)

    if background:
        record_background(project.background(test=test), config, _seconds(background), note)
    else:
        name = None if speaker is None else tidy(speaker)
        takes = takes or (_MOUTHED_TAKES if lips_only and not expressions else _TAKES)
        count = 2 * takes if phrases is None else phrases
        order = Order(name, takes, count, expressions, pace, "test" if test else "train", needed)
        record_takes(project, config, order, note)
    if saved:
        where = Path(saved[0].path).parent if background else project.manifest
        step = "evaluate" if test else "train"
        print(
            f"Added {len(saved)} to {where}. When you have all you want, run `lipwire {step}`.",
            file=sys.stderr,
        )


def _seconds(time: str) -> float:
    parts = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?) ?(s|m|min|h)", time.strip().lower())
    seconds = float(parts[1]) * _SECONDS_IN[parts[2]] if parts else 0
    if not 1 <= seconds <= _LONGEST_BACKGROUND_H * 3600:
        raise InputError(
            f"--background: {quoted(time)} is not a time from 1s to {_LONGEST_BACKGROUND_H}h. "
            "Write it like 90s, 10m or 1h."
        )
    return seconds
