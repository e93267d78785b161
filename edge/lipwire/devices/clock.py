"""Relating the count of samples to monotonic time, while a sound card drifts, stalls and loses sound."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lipwire.arrays import Floats
from lipwire.inputs import SAMPLE_RATE

_WINDOW_S = 1.0
_LEAST_LOSS_S = 0.15  # no card drifts this far in a window, and no scheduler delays all its blocks so long


class _Arrival(NamedTuple):
    samples: Floats
    at_s: float
    unwatched: bool  # we were away before it, so a loss may lie anywhere in it


class SoundClock:
    """`offset_s` is monotonic time minus stream time.

    Sound can reach us late but never early, so the least delay in each window gives the offset. Late sound
    is either a backlog, which soon catches up, or follows sound that will never come. It is held until that
    is known, so that a gap stands where the loss was.
    """

    def __init__(self, offset_s: float) -> None:
        self.restart(offset_s, -math.inf)
        self._looked_s = offset_s

    def restart(self, offset_s: float, opened_s: float) -> None:
        """Measure afresh, for a source that was opened at `opened_s`."""
        self.offset_s = offset_s
        self._window_start_s: float | None = None
        self._least_s = math.inf
        self._caught_up_s = self._fresh_since_s = opened_s
        self._held: list[_Arrival] = []

    def place(self, samples: Floats, position: int, now_s: float) -> Iterator[Floats | int]:
        """Take what has arrived, even nothing. Yields the sound, and the counts of lost samples, that are
        now known to follow sample `position`."""
        if len(samples):
            self._held.append(_Arrival(samples, now_s, now_s - self._looked_s > _LEAST_LOSS_S))
        self._looked_s = now_s
        while held := self._held:
            end, delays_s = position, []
            for arrival in held:
                end += len(arrival.samples)
                delays_s.append(arrival.at_s - end / SAMPLE_RATE - self.offset_s)
            count = max((i for i, delay_s in enumerate(delays_s, 1) if delay_s < _LEAST_LOSS_S), default=0)
            if count:
                sound, self._held = np.concatenate([one.samples for one in held[:count]]), held[count:]
                self._follow(self.offset_s + min(delays_s[:count]), held[count - 1].at_s)
                position += len(sound)
                yield sound
            elif now_s - held[0].at_s >= _WINDOW_S:
                lost = 0
                if held[0].unwatched:  # the loss may have outlasted it, so later arrivals measure that
                    lost, delays_s = len(held.pop(0).samples), delays_s[1:] or delays_s
                lost += round(min(delays_s) * SAMPLE_RATE)
                position += lost
                yield lost
            else:
                return

    def forget_held(self) -> None:
        self._held = []

    def age_s(self, stream_s: float, now_s: float) -> float:
        """How long ago the sound at `stream_s`, in the latest arrival, was made."""
        # A program that runs faster than real time has no backlog: its sound is as new as our last look.
        return now_s - max(stream_s + self.offset_s, self._fresh_since_s)

    def _follow(self, reading_s: float, now_s: float) -> None:
        """`reading_s` is the offset that sound which came on time shows."""
        self.offset_s, self._least_s = min(self.offset_s, reading_s), min(self._least_s, reading_s)
        self._fresh_since_s, self._caught_up_s = self._caught_up_s, now_s
        if self._window_start_s is None:
            self._window_start_s = now_s
        elif now_s - self._window_start_s >= _WINDOW_S:
            self.offset_s, self._window_start_s, self._least_s = self._least_s, None, math.inf
