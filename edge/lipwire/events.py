"""What lipwire reports. Times ending in `_s` count from the start of the stream, except `unix_s`."""

from typing import Literal

from msgspec import Struct

StreamName = Literal["audio", "lips"]
Reason = Literal["low_confidence", "ambiguous", "no_wake", "speaker", "no_lips", "late"]
Slots = dict[str, str | list[str]]


class Event(Struct, frozen=True, kw_only=True, tag_field="type", tag=str.lower):
    """The envelope. A `Stream` leaves it blank, and whoever publishes the event fills it in."""

    v: int = 1
    boot: str = ""
    seq: int = 0
    source: str = ""
    unix_s: float = 0.0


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

    text: str


class Heard(Timed, frozen=True, kw_only=True):
    """A whole utterance."""

    text: str
    words: tuple[Word, ...]
    speaker: str | None
    confidence: float
    streams: tuple[StreamName, ...]


class Wake(Heard, frozen=True, kw_only=True):
    pass


class Command(Heard, frozen=True, kw_only=True):
    intent: str
    slots: Slots


class Rejected(Heard, frozen=True, kw_only=True):
    """A near miss, with the best guess as `text`."""

    reason: Reason


class Expression(Timed, frozen=True, kw_only=True):
    name: str
    confidence: float


class Speaker(Event, frozen=True, kw_only=True):
    """`nearest` is the best enrolled speaker; `speaker` is the same, or None for someone unknown."""

    nearest: str | None
    speaker: str | None
