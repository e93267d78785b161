"""Whether anything is starting in the room, so that a quiet one costs no decoding."""

import numpy as np

from lipwire.arrays import Floats
from lipwire.features.cepstra import SoundTrack
from lipwire.inputs import HOP_FRAMES

_BASELINE_HOPS = 3  # a quarter of a second: longer than any word takes to swell
# Steady noise moves a band's level by about 1 dB from hop to hop. A word that can be recognised at all
# lifts some band by much more than this, however quiet both are.
_RISE = 10 ** (4 / 10)


def onsets(sound: SoundTrack, frame: int, hops: int) -> list[bool]:
    """For each hop from that frame on, whether some band is clearly louder than it was a moment ago."""
    start = frame - _BASELINE_HOPS * HOP_FRAMES - 1  # a hop's last window is whole only in the next
    powers = sound.band_powers(start, start + (_BASELINE_HOPS + hops) * HOP_FRAMES)
    by_hop = powers.reshape(_BASELINE_HOPS + hops, 2 * HOP_FRAMES, -1).sum(axis=1)
    risen: list[bool] = (by_hop[_BASELINE_HOPS:] > _RISE * by_hop[:hops]).any(axis=1).tolist()
    return risen


def swing_db(powers: Floats) -> float:
    """Loud frames over quiet ones: with speech among them, a measure of its height above the noise."""
    ordered = np.sort(powers)
    tenth = len(ordered) // 10
    return float(10 * np.log10(ordered[-1 - tenth] / ordered[tenth]))
