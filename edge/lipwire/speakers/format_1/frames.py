"""Features of band powers, with the gain removed but not the mean."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from lipwire.arrays import Floats
from lipwire.features.spectrum import cosine_basis
from lipwire.speakers.bands import BANDS, EDGES_HZ, triangles

T = TypeVar("T", bound=np.generic)

CEPSTRA = 40
SLOPES = 16
CONTEXT_FEATURES = 112
_MAX_FRAMES = 240  # scored of one utterance: neighbouring frames say much the same
_MIN_FRAMES = 10
_MIN_SWING_DB = 3.0  # steady noise swings by less
_MAX_SWING_DB = 60.0
_LAGS = np.array([[-5], [-2], [-1], [0], [1], [2], [5]])

# The network hears each utterance as if from a longer throat, as it is, and from a shorter one. It errs
# differently on each, so the three together are surer than one, with no more weights.
WARPS = (0.88, 1.0, 1.13)

_WARPINGS = [triangles(np.clip(EDGES_HZ[1:-1] / warp, EDGES_HZ[1], EDGES_HZ[-2])).T for warp in WARPS]
_COSINES = cosine_basis(BANDS, BANDS) * np.float32(BANDS**0.5)
TO_CEPSTRA = np.ascontiguousarray(_COSINES[:, :CEPSTRA])
TO_LOG_BANDS = np.linalg.pinv(TO_CEPSTRA)


class Utterance:
    """The band powers of one stretch of sound, relative to its speech."""

    def __init__(self, powers: Floats) -> None:
        levels = powers.sum(axis=1) + np.float32(1e-20)
        ranked = np.sort(levels) if len(levels) >= _MIN_FRAMES else np.ones(1, np.float32)
        # A short word in a long wait is still the speech, so the reference is never far down the ranking.
        loud = ranked[-1 - min(len(ranked) // 20, int(np.sum(ranked > ranked[-1] / 100)) // 5)]
        self.powers, self._levels = powers / loud, levels / loud
        self._quiet_level = ranked[len(ranked) // 10] / loud
        self._quiet = levels <= ranked[len(ranked) // 5]
        self.swing_db = min(float(-10 * np.log10(self._quiet_level)), _MAX_SWING_DB)  # stands in for the SNR

    @property
    def has_speech(self) -> bool:
        return self.swing_db >= _MIN_SWING_DB

    def views(self) -> list["Utterance"]:
        """One for each of WARPS."""
        return [Utterance(self.powers @ warping) for warping in _WARPINGS]

    def cepstra(self) -> Floats:
        """(frames, CEPSTRA + SLOPES) for the mixtures, weak sounds included."""
        logs = _logs(self.powers)
        heard = _thinned(np.flatnonzero(self._levels > 10**-4.5), _MAX_FRAMES)
        slopes = logs.take(heard + 2, axis=0, mode="clip") - logs.take(heard - 2, axis=0, mode="clip")
        return np.concatenate((logs[heard] @ TO_CEPSTRA, slopes @ TO_CEPSTRA[:, :SLOPES]), axis=1)

    def noise(self, discount_db: float) -> Floats:
        """(frames, CEPSTRA) of the quietest fifth, turned down by `discount_db`."""
        cepstra: Floats = _logs(self.powers[self._quiet] * 10 ** (-discount_db / 10)) @ TO_CEPSTRA
        return cepstra

    def contexts(self) -> Floats:
        """(frames, CONTEXT_FEATURES) for the network, of the frames that stand clear of the noise.

        Each has its shape, slope and bend, and which of its bands are clear enough to be believed.
        """
        clear = np.flatnonzero(self._levels >= min(0.25, max(1e-3, 2 * self._quiet_level)))
        near = self.powers.take(_thinned(clear, _MAX_FRAMES // 2) + _LAGS, axis=0, mode="clip")
        noise, floor = self.powers[self._quiet].mean(axis=0), np.float32(1e-5 / BANDS)
        logs = np.log(np.maximum(near - 1.5 * noise, 0.1 * near) + floor)
        shape = logs[2:5].sum(axis=0) / 3 @ _COSINES[:, :60]
        slope = (logs[5] - logs[1]) @ _COSINES[:, :24]
        bend = (logs[6] + logs[0] - 2 * logs[3]) @ _COSINES[:, :12]
        heard = near[2:5].sum(axis=0) / 3 + floor
        clarity = 3 * heard / (heard + 4 * (noise + floor)) @ _COSINES[:, :16]
        return np.concatenate((shape, slope, bend, clarity), axis=1)


def _logs(powers: Floats) -> Floats:
    logs: Floats = np.log(powers + np.float32(1e-7 / BANDS))
    return logs


def _thinned(frames: NDArray[T], limit: int) -> NDArray[T]:
    return frames[:: len(frames) // limit + 1]
