"""What lipwire reports. Times ending in `_s` count from the start of the stream, except `unix_s`."""

from collections.abc import Sequence
from typing import ClassVar, Literal

from msgspec import Struct, field

DEFAULT_ENDPOINT = "tcp://127.0.0.1:5556"

StreamName = Literal["audio", "lips"]
Reason = Literal[
    "low_confidence",
    "ambiguous",
    "inside_speech",
    "interrupted",
    "not_a_command",
    "no_wake",
    "speaker",
    "no_lips",
    "late",
]
SlotValue = str | int | Sequence[str | int]  # a list for a repeated slot
Slots = dict[str, SlotValue]
DeviceState = Literal["off", "starting", "ok", "silent", "down"]


class Event(Struct, frozen=True, kw_only=True, tag_field="type", tag=str.lower):
    """The envelope. A `Stream` leaves it blank, and whoever publishes the event fills it in."""

    v: int = 1
    boot: str = ""
    seq: int = 0
    source: str = ""
    unix_s: float = 0.0

    @property
    def type(self) -> str:
        """Each kind declares its own, so that `event.type == "command"` tells a type checker the class."""
        return str(self.__struct_config__.tag)


class Word(Struct, frozen=True):
    text: str
    start_s: float
    end_s: float


class Timed(Event, frozen=True, kw_only=True):
    start_s: float
    end_s: float
    decided_s: float


class Partial(Timed, frozen=True, kw_only=True):
    """The words so far of what may become a command. Nothing has checked them."""

    type: ClassVar[Literal["partial"]]
    text: str


class Heard(Timed, frozen=True, kw_only=True):
    """A whole utterance."""

    text: str
    words: tuple[Word, ...]
    speaker: str | None
    confidence: float
    streams: tuple[StreamName, ...]


class Wake(Heard, frozen=True, kw_only=True):
    type: ClassVar[Literal["wake"]]


class Command(Heard, frozen=True, kw_only=True):
    type: ClassVar[Literal["command"]]
    intent: str
    slots: Slots


class Rejected(Heard, frozen=True, kw_only=True):
    """A near miss, with the best guess as `text`."""

    type: ClassVar[Literal["rejected"]]
    reason: Reason
    word: str | None = None  # the one that failed, for `low_confidence` and `ambiguous`


class Expression(Timed, frozen=True, kw_only=True):
    type: ClassVar[Literal["expression"]]
    name: str
    confidence: float


class Release(Timed, frozen=True, kw_only=True):
    """The end of the last `Expression`, whose `start_s` it has."""

    type: ClassVar[Literal["release"]]
    name: str
    held_s: float


class Speaker(Event, frozen=True, kw_only=True):
    """`nearest` is the best enrolled speaker; `speaker` is the same, or None for someone unknown."""

    type: ClassVar[Literal["speaker"]]
    nearest: str | None
    speaker: str | None


class DeviceHealth(Struct, frozen=True, kw_only=True):
    """`off` is not in use, `silent` never changes, and `down` is being retried, for the reason given."""

    state: DeviceState = "off"
    problem: str | None = None
    restarts: int = 0


class MicHealth(DeviceHealth, frozen=True, kw_only=True):
    """Levels are in dB below full scale over the last second. Losses count from the start."""

    level_db: float | None = None
    peak_db: float | None = None
    gaps: int = 0
    lost_s: float = 0.0


class CameraHealth(DeviceHealth, frozen=True, kw_only=True):
    """Rates are over the last second. `dropped` counts the frames shed since the start."""

    fps: float = 0.0
    used_fps: float = 0.0
    dropped: int = 0


class Health(Event, frozen=True, kw_only=True):
    """How the daemon is doing. `ok` means that every device in use is, and that decoding keeps up."""

    type: ClassVar[Literal["health"]]
    ok: bool = True
    uptime_s: float = 0.0
    stream_s: float = 0.0
    muted: bool = False
    model: str = ""
    intents: tuple[str, ...] = ()
    wake: str | None = None
    expressions: tuple[str, ...] = ()
    speaker_count: int = 0
    mic: MicHealth = MicHealth()
    camera: CameraHealth = CameraHealth()
    streams: tuple[StreamName, ...] = ()
    audio_weight: float = 1.0  # the lips have the rest
    face_in_view: bool = False
    mouth_box: tuple[int, int, int, int] | None = None
    lag_s: float = 0.0
    cpu_percent: float = 0.0
    memory_mb: float = 0.0
    published: dict[str, int] = field(default_factory=dict)  # each type's latest `seq`, to show a last loss


StreamEvent = Partial | Wake | Command | Rejected | Expression | Release
AnyEvent = StreamEvent | Speaker | Health


def slot_text(value: SlotValue) -> str:
    """A slot's value as text. Those of a repeated slot have spaces between them."""
    return str(value) if isinstance(value, str | int) else " ".join(map(str, value))


def topic(event: Event) -> bytes:
    """The first frame of a message, such as `command.switch.`."""
    match event:
        case Command(intent=name) | Expression(name=name) | Release(name=name):
            # A dot in a name would let `command.lamp.` match the intent "lamp.off".
            return f"{event.type}.{name.replace('%', '%25').replace('.', '%2E')}.".encode()
        case _:
            return f"{event.type}.".encode()
