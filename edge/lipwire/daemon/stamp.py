"""Filling in the envelope of each event as it leaves."""

import secrets
import time
from collections import Counter
from typing import TypeVar

from msgspec.structs import replace

from lipwire.events import Event
from lipwire.text import path_as_text

E = TypeVar("E", bound=Event)


class Stamper:
    """Numbers events per type, so that a subscriber to one type can see a loss."""

    def __init__(self, source: str) -> None:
        self.source = path_as_text(source)
        self.boot = secrets.token_hex(3)
        self.counts: Counter[str] = Counter()

    def stamp(self, event: E) -> E:
        self.counts[event.type] += 1
        return self.peek(event)

    def peek(self, event: E) -> E:
        """Stamp an event that will not be published, without using up a number."""
        return replace(
            event,
            boot=self.boot,
            seq=self.counts[event.type],
            source=self.source,
            unix_s=round(time.time(), 3),
        )
