"""MFCCs and band levels of a stream of sound.

There is no running mean to drift: a frame's features depend on 135 ms of sound and on nothing before it.
Gain only shifts cepstrum 0. It and the microphone's colour are left to training.
"""

from functools import cache

import numpy as np
from msgspec import Struct

from lipwire.arrays import Floats
from lipwire.features.ring_buffer import RingBuffer
from lipwire.features.spectrum import SHIFT_SAMPLES, WINDOW_SAMPLES, cosine_basis, mel_filters, power_spectra
from lipwire.inputs import FRAME_SAMPLES, SAMPLE_RATE

# A frame is two windows. With five more on each side, all that a hop's last whole frame needs has arrived.
SPLICE_WINDOWS = 12
_EARLIER_WINDOWS = 5
LOOKAHEAD_FRAMES = 4  # the streaming encoder names a frame this much later, having heard what follows it
STEP_FRAMES = 2  # the encoders' own rate
# Evens out the first 16 cepstra, whose spread falls with their order.
_LIFTER = 0.6 * np.r_[0.1, np.arange(1, 16) ** 0.6].astype(np.float32)
ENVELOPE_WIDTH = 3 * len(_LIFTER)
_BAND_EDGES_HZ = (120, 700, 1600, 3400, 7000)
_QUIETEST_POWER = 1e-10  # below the rounding noise of 16-bit sound


class CepstrumSettings(Struct, frozen=True):
    bands: int = 40
    cepstra: int = 40
    low_hz: float = 80.0
    high_hz: float = 7400.0
    range_db: float = 45.0  # codecs and narrow-band microphones leave holes; deeper ones are filled in

    def __post_init__(self) -> None:
        if not (1 <= self.cepstra <= self.bands <= 80 and 0 <= self.range_db <= 200):
            raise ValueError("the number or range of the cepstra is out of bounds")
        if not (self.low_hz >= 0 and self.low_hz + 1000 <= self.high_hz <= SAMPLE_RATE / 2):
            raise ValueError("the mel bands are out of range")


@cache
def _matrices(settings: CepstrumSettings) -> tuple[Floats, Floats]:
    """Spectrum to mel and broad band powers side by side; log mel powers to cepstra."""
    mel = mel_filters(settings.bands, settings.low_hz, settings.high_hz)
    mel += mel.mean(axis=1, keepdims=True) * 10 ** (-settings.range_db / 10)
    band_of_bin = np.digitize(np.fft.rfftfreq(WINDOW_SAMPLES, 1 / SAMPLE_RATE), _BAND_EDGES_HZ)
    broad = band_of_bin[:, None] == np.arange(1, len(_BAND_EDGES_HZ))
    return np.hstack((mel, broad), dtype=np.float32), cosine_basis(settings.bands, settings.cepstra)


class SoundTrack:
    """Keeps the last `keep_frames` of sound, and answers for any frames within them."""

    def __init__(self, settings: CepstrumSettings, keep_frames: int) -> None:
        self._filters, self._basis = _matrices(settings)
        self._bands = settings.bands
        self._samples = RingBuffer(keep_frames * FRAME_SAMPLES, np.zeros((), np.float32))
        silent_cepstra, silent_powers = self._analyse(np.zeros(WINDOW_SAMPLES, np.float32))
        self._cepstra = RingBuffer(2 * keep_frames, silent_cepstra[0])
        self._powers = RingBuffer(2 * keep_frames, silent_powers[0])

    def _analyse(self, samples: Floats) -> tuple[Floats, Floats]:
        powers = power_spectra(samples) @ self._filters
        powers += np.float32(_QUIETEST_POWER)
        return np.log(powers[:, : self._bands]) @ self._basis, powers[:, self._bands :]

    def add(self, samples: Floats) -> None:
        self._samples.append(samples)
        # Window j is centred on the j-th 10 ms of the stream.
        first = self._cepstra.end * SHIFT_SAMPLES - (WINDOW_SAMPLES - SHIFT_SAMPLES) // 2
        cepstra, powers = self._analyse(self._samples.read(first, self._samples.end))
        self._cepstra.append(cepstra)
        self._powers.append(powers)

    def skip(self, frames: int) -> None:
        self._samples.skip(frames * FRAME_SAMPLES)
        self._cepstra.skip(2 * frames)
        self._powers.skip(2 * frames)

    @property
    def ready_frames(self) -> int:
        return self._samples.end // FRAME_SAMPLES - LOOKAHEAD_FRAMES

    def samples(self, start: int, stop: int) -> Floats:
        return self._samples.read(start * FRAME_SAMPLES, stop * FRAME_SAMPLES)

    def spliced(self, start: int, stop: int) -> Floats:
        """(frames, 12·cepstra): each frame's cepstra with its neighbours'. Deltas are a projection of it."""
        first = 2 * start - _EARLIER_WINDOWS
        rows = self._cepstra.read(first, first + 2 * (stop - start - 1) + SPLICE_WINDOWS)
        shape = stop - start, SPLICE_WINDOWS * rows.shape[1]
        return np.ndarray(shape, np.float32, rows, strides=(2 * rows.strides[0], 4)).copy()

    def envelope(self, start: int, stop: int) -> Floats:
        """(frames, ENVELOPE_WIDTH): the spectrum's outline in each frame and 40 ms around, at any gain."""
        thirds = self.spliced(start, stop).reshape(stop - start, 3, SPLICE_WINDOWS // 3, -1)
        outline: Floats = thirds[..., : len(_LIFTER)].mean(axis=2)
        outline[:, :, 0] -= outline[:, 1:2, 0]
        outline *= _LIFTER
        return outline.reshape(stop - start, -1)

    def stacked(self, start: int, stop: int) -> Floats:
        """(steps, 4·cepstra), for whole steps: the last windows that each step's sound completes."""
        return self._cepstra.read(2 * start - 2, 2 * stop - 2).reshape((stop - start) // STEP_FRAMES, -1)

    def band_powers(self, start: int, stop: int) -> Floats:
        """(2·frames, 4): power in four broad bands, every 10 ms."""
        return self._powers.read(2 * start, 2 * stop)

    def powers(self, start: int, stop: int) -> Floats:
        """(frames,): power from 120 Hz to 7 kHz."""
        powers: Floats = self.band_powers(start, stop).reshape(stop - start, -1).sum(axis=1)
        return powers
