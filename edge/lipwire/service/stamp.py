"""Filling in the envelope of each event as it leaves."""

import secrets
import time
from collections import Counter
from typing import TypeVar

from msgspec.structs import replace

from lipwire.events import Event

E = TypeVar("E", bound=Event)


def path_as_text(path: str) -> str:
    """A file's name need not be UTF-8, and JSON must be."""
    return path.encode(errors="surrogateescape").decode(errors="replace")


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
