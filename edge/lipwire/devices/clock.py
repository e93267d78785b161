"""Relating the count of samples to monotonic time, while a sound card drifts, stalls and loses sound."""

import math

_WINDOW_S = 1.0
_LEAST_LOSS_S = 0.15  # no card drifts this far in a window, and no scheduler delays all its blocks so long


class SoundClock:
    """`offset_s` is monotonic time minus stream time.

    Sound can reach us late but never early, so the least delay in each window gives the offset. A backlog
    is late only until it has been read. Delay that lasts a whole window is sound that will never come.
    """

    def __init__(self, offset_s: float) -> None:
        self.offset_s = offset_s
        self._window_start_s: float | None = None
        self._least_s = math.inf
        self._caught_up_s = self._fresh_since_s = -math.inf

    def arrived(self, stream_s: float, now_s: float) -> float:
        """Note that sound up to `stream_s` is here. Returns how much turns out to be lost, usually 0."""
        reading_s = now_s - stream_s
        self.offset_s = min(self.offset_s, reading_s)
        self._fresh_since_s = self._caught_up_s
        if reading_s - self.offset_s < _LEAST_LOSS_S:
            self._caught_up_s = now_s
        self._least_s = min(self._least_s, reading_s)
        if self._window_start_s is None:
            self._window_start_s = now_s
        if now_s - self._window_start_s < _WINDOW_S:
            return 0.0
        excess_s = self._least_s - self.offset_s
        self._window_start_s, self._least_s = None, math.inf
        if excess_s >= _LEAST_LOSS_S:
            return excess_s
        self.offset_s += excess_s
        return 0.0

    def restart(self, offset_s: float, opened_s: float) -> None:
        """Measure afresh, for a source that was opened at `opened_s`."""
        self.offset_s = offset_s
        self._window_start_s, self._least_s = None, math.inf
        self._caught_up_s = opened_s

    def age_s(self, stream_s: float, now_s: float) -> float:
        """How long ago the sound at `stream_s`, in the latest arrival, was made."""
        # A program that runs faster than real time has no backlog: its sound is as new as our last look.
        return now_s - max(stream_s + self.offset_s, self._fresh_since_s)
