"""The level of sound, as a meter shows it."""

import math
from collections import deque

import numpy as np

from lipwire.arrays import Floats

_FLOOR_DB = -120.0
_SPAN_S = 1.0
_FLAT_RANGE = 2.0**-16  # under any microphone's own noise, and over the ripple that resampling adds


def is_flat(samples: Floats) -> bool:
    """Whether this is no sound at all: zeros, or a converter that is stuck at some other value."""
    return not len(samples) or float(np.ptp(samples)) < _FLAT_RANGE


class Meter:
    """Over the last second, in dB below full scale. The offset that I2S microphones have is no level."""

    def __init__(self) -> None:
        self._blocks: deque[tuple[float, Floats]] = deque()

    def add(self, samples: Floats, now_s: float) -> None:
        self._blocks.append((now_s, samples))
        self._forget(now_s)

    def read_db(self, now_s: float) -> tuple[float, float] | tuple[None, None]:
        """The mean level and the peak, if there was any sound."""
        self._forget(now_s)
        if not self._blocks:
            return None, None
        samples = np.concatenate([block for _, block in self._blocks])
        return _decibels(float(samples.std())), _decibels(float(np.abs(samples).max()))

    def _forget(self, now_s: float) -> None:
        while self._blocks and self._blocks[0][0] < now_s - _SPAN_S:
            self._blocks.popleft()


def _decibels(amplitude: float) -> float:
    return round(max(_FLOOR_DB, 20 * math.log10(amplitude or 1e-9)), 1)
