"""A board's configuration: all about the hardware and the network, and nothing that shapes a result."""

import platform
from pathlib import Path
from typing import Annotated, TypeVar

from msgspec import Meta, Struct, field
from msgspec.structs import replace

from lipwire.bridges.settings import ActionSettings, FeedbackSettings, MqttSettings, Table, WyomingSettings
from lipwire.devices.settings import CameraSettings, MicSettings
from lipwire.errors import InputError
from lipwire.events import DEFAULT_ENDPOINT
from lipwire.service.endpoint import is_local, normalise
from lipwire.toml_file import read_toml

_Path = Annotated[str, Meta(min_length=1, max_length=4096, pattern=r"^[^\x00]*$")]
_Table = TypeVar("_Table", bound=Struct)


class EventSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """`secret_key` is the daemon's own key file, and `client_keys` the folder of those it admits."""

    bind: _Path = DEFAULT_ENDPOINT
    secret_key: _Path | None = None
    client_keys: _Path | None = None
    max_late_s: Annotated[float, Meta(ge=0.2, le=30)] = 2.0

    def __post_init__(self) -> None:
        if (self.secret_key is None) != (self.client_keys is None):
            raise InputError("`secret_key` and `client_keys` go together. Set both or neither.")
        if not is_local(normalise(self.bind)) and self.secret_key is None:
            raise InputError(
                f"{self.bind} would show every event to the network. Run `lipwire keys new board`, and set "
                "`secret_key` and `client_keys` under [events] in the configuration."
            )


class ReviewSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """With no `folder`, no sound is ever written."""

    folder: _Path | None = None
    max_mb: Annotated[float, Meta(ge=1, le=1000)] = 50.0


class Config(Struct, frozen=True, forbid_unknown_fields=True):
    name: Annotated[str, Meta(min_length=1, max_length=200)] = field(default_factory=platform.node)
    model: _Path = "builtin"
    control: _Path | None = None
    mic: MicSettings = MicSettings()
    camera: CameraSettings = CameraSettings()
    events: EventSettings = EventSettings()
    review: ReviewSettings = ReviewSettings()
    feedback: FeedbackSettings | None = None
    mqtt: MqttSettings | None = None
    wyoming: WyomingSettings | None = None
    actions: ActionSettings | None = None

    @property
    def bridges(self) -> dict[str, Table]:
        """Those of their tables that are there, by name."""
        return {
            name: table for name in self.__struct_fields__ if isinstance(table := getattr(self, name), Table)
        }


def load_config(
    path: Path | None = None,
    *,
    model: str | None = None,
    mic: str | None = None,
    camera: str | None = None,
    bind: str | None = None,
    control: str | None = None,
) -> Config:
    """The file's settings, or the defaults, under the command line's. A file's paths start at its folder."""
    config = _anchored(read_toml(path, Config), path.absolute().parent) if path else Config()
    return overridden(
        config,
        model=model,
        control=control,
        mic=overridden(config.mic, device=mic),
        camera=overridden(config.camera, device=camera),
        events=overridden(config.events, bind=bind),
    )


def overridden(table: _Table, **changes: object) -> _Table:
    """Built anew, so that it is checked again."""
    values = {name: getattr(table, name) for name in table.__struct_fields__}
    return type(table)(**values | {name: value for name, value in changes.items() if value is not None})


def _anchored(config: Config, folder: Path) -> Config:
    def anchor(name: str | None) -> str | None:
        return name and str(Path.home() / name[2:] if name.startswith("~/") else folder / name)

    events = config.events
    return replace(
        config,
        **{
            name: replace(table, **{key: anchor(path) for key, path in table.files.items()})
            for name, table in config.bridges.items()
        },
        model=config.model if config.model == "builtin" else anchor(config.model),
        control=anchor(config.control),
        camera=replace(config.camera, ca_file=anchor(config.camera.ca_file)),
        review=replace(config.review, folder=anchor(config.review.folder)),
        events=replace(
            events,
            bind=f"ipc://{anchor(events.bind[6:])}" if events.bind.startswith("ipc://") else events.bind,
            secret_key=anchor(events.secret_key),
            client_keys=anchor(events.client_keys),
        ),
    )
