"""The spectrum that voices are told apart by: finer than words need."""

import numpy as np

from lipwire.arrays import Floats
from lipwire.features.spectrum import WINDOW_SAMPLES, power_spectra
from lipwire.inputs import SAMPLE_RATE

BANDS = 64
FRAMES_A_SECOND = 100
_KNEE_HZ = 2000  # bands widen more slowly than mels do, since voices differ in the upper formants too
EDGES_HZ = np.geomspace(_KNEE_HZ + 50, _KNEE_HZ + 7800, BANDS + 2) - _KNEE_HZ


def triangles(at_hz: Floats) -> Floats:
    """(len(at_hz), BANDS): the response of each band."""
    responses = [np.interp(at_hz, EDGES_HZ[band : band + 3], (0, 1, 0)) for band in range(BANDS)]
    return np.array(responses, np.float32).T


_RESPONSES = triangles(np.fft.rfftfreq(WINDOW_SAMPLES, 1 / SAMPLE_RATE))
FILTERS = np.ascontiguousarray(_RESPONSES / _RESPONSES.sum(axis=0))


def band_powers(samples: Floats) -> Floats:
    """(frames, BANDS), 100 frames a second."""
    powers: Floats = power_spectra(samples) @ FILTERS
    return powers
