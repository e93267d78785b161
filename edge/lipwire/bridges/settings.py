"""The bridges' tables in a board's configuration."""

from typing import Annotated, ClassVar

from msgspec import Meta, Struct

_Text = Annotated[str, Meta(min_length=1, max_length=4096, pattern=r"^[^\x00]*$")]


class Table(Struct, frozen=True, forbid_unknown_fields=True):
    FILE_KEYS: ClassVar[tuple[str, ...]] = ()

    @property
    def files(self) -> dict[str, str]:
        """The files that it names, by key."""
        return {key: path for key in self.FILE_KEYS if isinstance(path := getattr(self, key), str)}


class MqttSettings(Table, frozen=True):
    """The options of `lipwire bridge mqtt`."""

    FILE_KEYS = ("password_file", "ca_file", "cert_file", "key_file")

    broker: _Text = "mqtt://127.0.0.1"
    username: _Text | None = None
    password_file: _Text | None = None
    ca_file: _Text | None = None
    cert_file: _Text | None = None
    key_file: _Text | None = None
    prefix: str = "lipwire"
    name: _Text | None = None
    discovery: bool = True
    discovery_prefix: str = "homeassistant"
    controls: bool = False


class WyomingSettings(Table, frozen=True):
    """The options of `lipwire wyoming`."""

    uri: _Text = "tcp://127.0.0.1:10350"  # clear of Whisper's 10300 and openWakeWord's 10400
    language: _Text = "en"


class ActionSettings(Table, frozen=True):
    FILE_KEYS = ("file",)

    file: _Text


class FeedbackSettings(Table, frozen=True):
    """Each sound is off, lipwire's own (true), or a file. `device` is an ALSA name, or `command:CMD`."""

    FILE_KEYS = ("wake", "accepted", "rejected")

    wake: bool | _Text = False
    accepted: bool | _Text = False
    rejected: bool | _Text = False
    device: _Text = "default"
    gain_db: Annotated[float, Meta(ge=-60, le=12)] = 0.0

    @property
    def has_sounds(self) -> bool:
        return bool(self.wake or self.accepted or self.rejected)
