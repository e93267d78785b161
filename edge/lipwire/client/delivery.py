"""Judging one daemon's messages as they arrive: what was lost, how old each is, and when none come."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from lipwire.events import Event, Health

_SILENT_AFTER_S = 3.0  # three missed health events
_OFFSETS_KEPT = 60  # about a minute: longer than a network stalls, too short for clocks to drift


@dataclass(frozen=True)
class Lost:
    """Events that the daemon published and that never arrived."""

    source: str
    type: str
    count: int

    def __str__(self) -> str:
        return f"{self.source}: lost {self.count} {self.type} event(s)"


@dataclass(frozen=True)
class Stale:
    """An event that was withheld, because it is too old to act on."""

    event: Event
    age_s: float

    def __str__(self) -> str:
        return f"{self.event.source}: dropped a stale {self.event.type} event, {self.age_s:.1f} s old"


@dataclass(frozen=True)
class Silent:
    """An endpoint that sends no health. `source` is None if it never has."""

    endpoint: str
    source: str | None
    refused: bool = False

    def __str__(self) -> str:
        if self.refused:
            return (
                f"{self.endpoint}: refuses this client. Check the keys, and run `lipwire keys allow` there."
            )
        if self.source is None:
            return f"{self.endpoint}: silent. Is the daemon running there, and are the keys right?"
        return f"{self.source} ({self.endpoint}): has gone silent"


Notice = Lost | Stale | Silent


class Delivery:
    """What is known of one endpoint. `now_s` is the subscriber's monotonic time.

    A board has no battery clock, so its wall time may be days off and then jump. Ages therefore come from
    the uptime in `health`: the smallest recent difference from our clock is taken to be no delay at all.
    """

    def __init__(self, endpoint: str, now_s: float) -> None:
        self.silent_at_s: float | None = now_s + _SILENT_AFTER_S
        self.refused = False  # since the last event
        self._endpoint = endpoint
        self._source: str | None = None
        self._boot: str | None = None
        self._joined = False
        self._seqs: dict[str, int] = {}
        self._offsets_s: deque[float] = deque(maxlen=_OFFSETS_KEPT)
        self._offset_taken_s = now_s
        self._started_unix_s = 0.0

    def receive(self, event: Event, now_s: float) -> list[Lost]:
        self.silent_at_s, self.refused = now_s + _SILENT_AFTER_S, False
        joined = self._joined  # what went out before our first health was never meant for us
        if event.boot != self._boot:
            self._seqs = {}
            self._source, self._boot = event.source, event.boot
            self._offsets_s = deque(maxlen=_OFFSETS_KEPT)
        missed = {event.type: event.seq - 1}
        if isinstance(event, Health):
            self._joined = True
            self._read_clock(event, now_s)
            missed = event.published | missed
        lost = [
            Lost(event.source, kind, seq - self._seqs.get(kind, 0))
            for kind, seq in missed.items()
            if seq > self._seqs.get(kind, 0 if joined else seq)
        ]
        self._seqs |= missed | {event.type: event.seq}
        return lost

    def timer(self, event: Event, now_s: float) -> Callable[[float], float]:
        """For the event just received, a function from the time to its age.

        The answer improves as the rest of a backlog is received, so it is asked for as late as possible.
        """
        offsets_s, uptime_s = self._offsets_s, event.unix_s - self._started_unix_s
        if not offsets_s:
            return lambda later_s: later_s - now_s
        return lambda later_s: later_s - min(offsets_s) - uptime_s

    def silence(self, now_s: float) -> Silent | None:
        """A notice, once for each time that the endpoint goes quiet."""
        if self.silent_at_s is None or now_s < self.silent_at_s:
            return None
        self.silent_at_s = None
        return Silent(self._endpoint, self._source, self.refused)

    def _read_clock(self, health: Health, now_s: float) -> None:
        self._started_unix_s = health.unix_s - health.uptime_s
        offset_s = now_s - health.uptime_s
        if self._offsets_s and now_s - self._offset_taken_s < 0.5:  # a backlog counts as one reading
            offset_s = min(offset_s, self._offsets_s.pop())
        else:
            self._offset_taken_s = now_s
        self._offsets_s.append(offset_s)
