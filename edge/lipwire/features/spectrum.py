"""Short-time spectra and mel filters, shared by every feature made from sound."""

import numpy as np

from lipwire.arrays import Floats
from lipwire.inputs import SAMPLE_RATE

WINDOW_SAMPLES = 400  # 25 ms
SHIFT_SAMPLES = 160  # 10 ms
_HANN = np.hanning(WINDOW_SAMPLES + 1)[:-1].astype(np.float32)


def power_spectra(samples: Floats) -> Floats:
    """(windows, 201): the power in each whole window of the samples."""
    samples = np.ascontiguousarray(samples, np.float32)
    count = max(0, (len(samples) - WINDOW_SAMPLES) // SHIFT_SAMPLES + 1)
    # sliding_window_view does the same, but its checks cost as much as the transform of one hop.
    windows = np.ndarray((count, WINDOW_SAMPLES), np.float32, samples, strides=(4 * SHIFT_SAMPLES, 4))
    power: Floats = np.abs(np.fft.rfft(windows * _HANN))
    power *= power
    return power


def mel_filters(bands: int, low_hz: float = 0.0, high_hz: float = SAMPLE_RATE / 2) -> Floats:
    """(201, bands): triangles of equal area on Slaney's scale, linear to 1 kHz and logarithmic above."""
    hz_per_mel, knee_mel, log_step = 200 / 3, 15.0, np.log(6.4) / 27
    limits_hz = np.array([low_hz, high_hz])
    low, high = (
        np.minimum(limits_hz / hz_per_mel, knee_mel) + np.log(np.maximum(limits_hz / 1000, 1)) / log_step
    )
    mels = np.linspace(low, high, bands + 2)
    edges_hz = np.where(mels < knee_mel, mels * hz_per_mel, 1000 * np.exp((mels - knee_mel) * log_step))
    bins_hz = np.fft.rfftfreq(WINDOW_SAMPLES, 1 / SAMPLE_RATE)
    triangles = [np.interp(bins_hz, edges_hz[band : band + 3], (0, 1, 0)) for band in range(bands)]
    filters: Floats = np.transpose(triangles) * 2 / (edges_hz[2:] - edges_hz[:-2])
    return filters.astype(np.float32, order="C")


def cosine_basis(bands: int, cepstra: int) -> Floats:
    """(bands, cepstra): the DCT that turns log mel energies into cepstra. Cepstrum 0 is their mean."""
    basis: Floats = np.cos(np.pi / bands * np.outer(np.arange(bands) + 0.5, np.arange(cepstra))) / bands
    return basis.astype(np.float32)
