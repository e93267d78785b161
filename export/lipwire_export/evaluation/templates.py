"""Takes compared with one another by dynamic time warping (DTW), which needs no trained model."""

from collections.abc import Sequence
from itertools import combinations
from statistics import median

import numpy as np
from scipy.spatial.distance import cdist

from lipwire.arrays import Floats
from lipwire.features.spectrum import cosine_basis, mel_filters, power_spectra

_FILTERS = mel_filters(24, 150, 6000)  # above hum, and within what every microphone gives
_TO_CEPSTRA = cosine_basis(24, 13)
_SPOKEN_SHARE = 1 / 300  # of the loudest window's power, or 25 dB down: the quieter ends are cut off
_FLOOR_SHARE = 1e-4  # 40 dB down lies the room, which should not count as a difference


def outlier_ratio(sound: Floats, others: Sequence[Floats]) -> float:
    """Its median distance from two or more others, over their median distance from each other."""
    own, *rest = map(_cepstra, (sound, *others))
    spread = median(dtw_distance(*pair) for pair in combinations(rest, 2))
    return median(dtw_distance(own, other) for other in rest) / (spread + 1e-9)


def dtw_distance(first: Floats, second: Floats) -> float:
    """Of two arrays (frames, any), by the symmetric form of Sakoe and Chiba: a diagonal step counts twice."""
    distances = cdist(first, second)
    costs = np.cumsum(distances[0])
    for row in distances[1:]:
        entering = np.minimum(costs + row, np.r_[np.inf, costs[:-1]] + 2 * row)
        along = np.cumsum(row)  # steps along the row are a running minimum, once their cost is taken out
        costs = along + np.minimum.accumulate(entering - along)
    return float(costs[-1]) / (len(first) + len(second))


def _cepstra(sound: Floats) -> Floats:
    """(frames, 13) of the spoken part, 20 ms apart, whatever the gain."""
    mels = power_spectra(sound) @ _FILTERS + 1e-20
    powers = mels.sum(axis=1)
    spoken = np.flatnonzero(powers >= _SPOKEN_SHARE * powers.max())
    cepstra: Floats = np.log(mels[spoken[0] : spoken[-1] + 1 : 2] / mels.max() + _FLOOR_SHARE) @ _TO_CEPSTRA
    return cepstra
