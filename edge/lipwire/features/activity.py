"""Whether anything is happening in the room, so that a quiet one costs no decoding."""

import numpy as np

from lipwire.arrays import Floats
from lipwire.features.cepstra import SoundTrack
from lipwire.inputs import HOP_FRAMES

_BASELINE_HOPS = 3
# Steady noise moves a band's level by about 1 dB from hop to hop. A word that can be recognised at all
# lifts some band by much more than this, however quiet both are.
_RISE = 10 ** (4 / 10)


def stirring_hops(sound: SoundTrack, first_hop: int, stop_hop: int) -> list[bool]:
    """For each hop, whether some band is clearly louder than it was a quarter of a second before."""
    # One frame late, as a hop's last window is not whole until the next hop.
    powers = sound.band_powers((first_hop - _BASELINE_HOPS) * HOP_FRAMES - 1, stop_hop * HOP_FRAMES - 1)
    by_hop = powers.reshape(-1, 2 * HOP_FRAMES, powers.shape[1]).sum(axis=1)
    stirring: list[bool] = (by_hop[_BASELINE_HOPS:] > _RISE * by_hop[:-_BASELINE_HOPS]).any(axis=1).tolist()
    return stirring


def swing_db(powers: Floats) -> float:
    """Loud frames over quiet ones: with speech among them, a measure of its height above the noise."""
    ordered = np.sort(powers)
    tenth = len(ordered) // 10
    return float(10 * np.log10(ordered[-1 - tenth] / ordered[tenth]))
