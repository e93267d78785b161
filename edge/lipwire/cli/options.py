"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

ModelArgument = Annotated[
    str | None,
    typer.Argument(metavar="[MODEL]", help="A .lwm file, or builtin. By default, the project's or builtin."),
]
ProjectModel = Annotated[
    str | None, typer.Argument(metavar="[MODEL]", help="A .lwm file, or builtin. In a project, leave it out.")
]
ConfigOption = Annotated[Path | None, typer.Option("--config", help="The board's settings, as TOML.")]
MicOption = Annotated[
    str | None,
    typer.Option("--mic", help="auto, none, an ALSA name, or 'command:CMD' for 16 kHz mono S16_LE."),
]
CameraOption = Annotated[
    str | None,
    typer.Option("--camera", help="ribbon, usb, a /dev path, an rtsp:// or http:// address, or none."),
]
BindOption = Annotated[
    str | None, typer.Option("--bind", help="Where to publish; tcp://127.0.0.1:5556 by default.")
]
ControlOption = Annotated[Path | None, typer.Option("--control", help="The daemon's control socket.")]
