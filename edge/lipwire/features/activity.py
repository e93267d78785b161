"""Whether anything is happening in the room, so that a quiet one costs no decoding and spells no word."""

from collections import deque
from enum import Enum, auto

import numpy as np

from lipwire.arrays import Floats
from lipwire.features.cepstra import SoundTrack
from lipwire.inputs import HOP_FRAMES

_BASELINE_HOPS = 3
_FLOOR_HOPS = 24  # two seconds reach back past a word to the noise before it
# Steady noise moves a band's level by about 1 dB from hop to hop. A word that can be recognised at all
# lifts some band by much more than this, however quiet both are.
_RISE = 10 ** (4 / 10)


class Activity(Enum):
    HUSHED = auto()  # for two hops, no band has been clearly above its floor
    SOUNDING = auto()
    STIRRING = auto()  # some band is clearly louder than a quarter of a second ago


class Room:
    def __init__(self, sound: SoundTrack) -> None:
        self._sound = sound
        silence = sound.band_powers(-1, 0)[0].tolist()
        self._bands = [deque([power] * _FLOOR_HOPS, _FLOOR_HOPS) for power in silence]

    def follow(self, first_hop: int, hops: int) -> list[Activity]:
        """Call it for every hop, in order."""
        start = first_hop * HOP_FRAMES - 1  # a hop's last window is not whole until the next hop
        powers = self._sound.band_powers(start, start + hops * HOP_FRAMES)
        return [self._step(hop) for hop in powers.reshape(hops, 2 * HOP_FRAMES, -1).sum(axis=1).tolist()]

    def _step(self, powers: list[float]) -> Activity:
        activity = Activity.HUSHED
        for band, power in zip(self._bands, powers, strict=True):
            if power > _RISE * band[-_BASELINE_HOPS]:
                activity = Activity.STIRRING
            elif activity is Activity.HUSHED and max(power, band[-1]) > _RISE * min(band):
                activity = Activity.SOUNDING
            band.append(power)
        return activity


def swing_db(powers: Floats) -> float:
    """Loud frames over quiet ones: with speech among them, a measure of its height above the noise."""
    ordered = np.sort(powers)
    tenth = len(ordered) // 10
    return float(10 * np.log10(ordered[-1 - tenth] / ordered[tenth]))
