"""The `[mic]` and `[camera]` tables of a board's configuration. Importing this loads no numerical library."""

import re
from typing import Annotated, Literal

from msgspec import Meta, Struct

from lipwire.errors import InputError

COMMAND_PREFIX = "command:"
_Name = Annotated[str, Meta(min_length=1, max_length=4096, pattern=r"^[^\x00]*$")]
_CAMERAS = re.compile(
    r"none|usb|ribbon(:\d)?|\d{1,2}|/dev/.+|(rtsps?|https?)://.+|command:\s*\S.*", re.DOTALL
)


class MicSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """`device` is auto, none, an ALSA name, or `command:` and a program that writes 16 kHz mono S16_LE."""

    device: _Name = "auto"
    channel: Annotated[int, Meta(ge=0, le=31)] | Literal["auto"] = "auto"
    gain_db: Annotated[float, Meta(ge=-40, le=60)] = 0.0

    def __post_init__(self) -> None:
        if not self.device.removeprefix(COMMAND_PREFIX).strip():
            raise InputError(
                f"{self.device!r} is not a microphone. Use auto, none, an ALSA name or 'command:PROGRAM'."
            )


class CameraSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """`offset_s` is how much later pictures arrive than their sound; None has it estimated.

    `ca_file` holds the certificate that signed an https:// or rtsps:// camera's own.
    """

    device: _Name = "none"
    width: Annotated[int, Meta(ge=128, le=1920, multiple_of=2)] = 640
    height: Annotated[int, Meta(ge=96, le=1200, multiple_of=2)] = 480
    fps: Annotated[int, Meta(ge=5, le=60)] = 25
    offset_s: Annotated[float, Meta(ge=-1, le=1)] | None = None
    cpu_share: Annotated[float, Meta(ge=0.05, le=0.9)] = 0.6
    ca_file: _Name | None = None

    def __post_init__(self) -> None:
        if not _CAMERAS.fullmatch(self.device):
            raise InputError(
                f"{self.label!r} is not a camera. Use ribbon, usb, a /dev/v4l/by-id path, an rtsp:// or "
                "http:// address, 'command:PROGRAM' or none. A file is played with --replay."
            )
        if self.device.startswith("ribbon") and self.width % 128:
            raise InputError(
                f"a ribbon camera pads rows of {self.width} pixels. Make the width a multiple of 128."
            )

    @property
    def label(self) -> str:
        return without_secrets(self.device)


def without_secrets(text: str) -> str:
    """`text` fit for logs and events: a camera's address often holds its password."""
    return re.sub(r"(?<=://)\S*@|\?\S*=\S*", "", text)
