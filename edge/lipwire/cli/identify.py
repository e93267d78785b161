"""`lipwire identify`: who speaks in each file."""

from pathlib import Path
from typing import Annotated

import typer

from lipwire.errors import InputError

app = typer.Typer()


@app.command()
def identify(
    model: Annotated[str, typer.Argument(help="A model file with enrolled speakers.")],
    media: Annotated[list[Path], typer.Argument(help="Audio or video files, each of one speaker.")],
) -> None:
    """Say who speaks in each file. This is not authentication: a recording fools it."""
    from lipwire.cli.output import print_event
    from lipwire.daemon.stamp import Stamper
    from lipwire.devices.media import read_loudest
    from lipwire.events import Speaker
    from lipwire.model.file import load_model
    from lipwire.speakers.voices import LONGEST_S, SpeakerNamer

    voices = load_model(model).voices
    if voices is None or not voices.names:
        raise InputError(f"{model}: has no enrolled speakers. Train on a manifest with a speaker column.")
    namer, stamper = SpeakerNamer(voices), Stamper("")
    for path in media:
        stamper.source = str(path)
        nearest, speaker = namer.name(read_loudest(path, LONGEST_S))
        print_event(stamper.stamp(Speaker(nearest=nearest, speaker=speaker)))
