"""`lipwire wyoming`: wake-word and speech-to-text services for Home Assistant."""

from typing import Annotated

import typer

from lipwire.cli.bridge import run_async, until_stopped
from lipwire.cli.options import ConfigOption, ModelArgument
from lipwire.cli.project import board_files

app = typer.Typer()


@app.command()
def wyoming(
    model: ModelArgument = None,
    uri: Annotated[
        str | None, typer.Option(help="Where to listen; tcp://127.0.0.1:10350 by default. There is no login.")
    ] = None,
    language: Annotated[
        str | None,
        typer.Option(help="The language of the commands, as Home Assistant writes it; en by default."),
    ] = None,
    config: ConfigOption = None,
) -> None:
    """Offer a model to Home Assistant's voice pipelines, for the wake word and for speech to text."""
    from lipwire.bridges.settings import WyomingSettings
    from lipwire.bridges.wyoming import Server
    from lipwire.daemon.config import load_config, overridden
    from lipwire.model.file import load_model
    from lipwire.recognition.recognizer import Recognizer

    with until_stopped():
        model, config = board_files(model, config)
        board = load_config(config, model=model)
        settings = overridden(board.wyoming or WyomingSettings(), uri=uri, language=language)
        run_async(Server(Recognizer(load_model(board.model)), settings).run())
