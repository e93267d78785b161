"""`lipwire recognize`."""

from pathlib import Path
from typing import Annotated

import typer

from lipwire.inputs import Use

app = typer.Typer()


@app.command()
def recognize(
    model: Annotated[str, typer.Argument(help="A .lwm file, or builtin.")],
    media: Annotated[list[Path], typer.Argument(help="Audio or video files.")],
    use: Annotated[Use, typer.Option(help="both is all that the model and the file have.")] = Use.BOTH,
    video_offset_s: Annotated[
        float | None, typer.Option(help="How far the picture lags the sound. By default it is estimated.")
    ] = None,
    partials: Annotated[bool, typer.Option(help="Also print the words so far, as they are heard.")] = False,
) -> None:
    """Stream each file through the recognizer, and print its events."""
    from lipwire.cli.output import print_event
    from lipwire.daemon.stamp import Stamper
    from lipwire.devices.playback import recognize_file
    from lipwire.events import Partial
    from lipwire.model.file import load_model
    from lipwire.recognition.recognizer import Recognizer

    recognizer = Recognizer(load_model(model))
    for path in media:
        stamper = Stamper(str(path))
        for event in recognize_file(recognizer, path, use, video_offset_s):
            if partials or not isinstance(event, Partial):
                print_event(stamper.stamp(event))
