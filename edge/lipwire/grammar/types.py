"""A grammar as commands.toml gives it and a model file stores it."""

from typing import Annotated

from msgspec import Meta, Struct

# A list of values, a table of `from` and `to`, or a table of each value's synonyms.
SlotEntries = tuple[str | int, ...] | dict[str, int | str | tuple[str, ...]]


class Intent(Struct, frozen=True):
    """`say` holds patterns. With no `speakers`, anyone may give the command."""

    say: tuple[str, ...]
    speakers: tuple[str, ...] = ()
    require_lips: bool = False
    needs_wake: bool = True


class Grammar(Struct, frozen=True):
    wake: str | None = None
    expressions: tuple[str, ...] = ()
    slots: dict[str, SlotEntries] = {}
    intents: dict[str, Intent] = {}
    pause_s: Annotated[float, Meta(ge=0.1, le=10)] = 0.8
    wake_window_s: Annotated[float, Meta(ge=0, le=600)] = 5.0
    pronounce: dict[str, str | tuple[str, ...]] = {}  # respellings, for words that are not said as written

    @property
    def requires_lips(self) -> bool:
        """Whether any intent does, so that a camera is of use even to a model that cannot read lips."""
        return any(intent.require_lips for intent in self.intents.values())
