"""From the arrays that a program feeds a stream to what the stream works on: mono floats at 16 kHz."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lipwire.arrays import Floats
from lipwire.errors import InputError
from lipwire.inputs import SAMPLE_RATE

# From half a telephone's rate to twice a studio's. Far below, a few bytes would become hours of sound.
LOWEST_RATE_HZ, HIGHEST_RATE_HZ = 4_000, 384_000
_LOUDEST = 1e9  # squared, it still fits a float32


class SoundIntake:
    """Checks, scales and resamples blocks of sound. The samples are the same however the blocks are cut."""

    def __init__(self, sample_rate: float = SAMPLE_RATE) -> None:
        if not (isinstance(sample_rate, Real) and LOWEST_RATE_HZ <= sample_rate <= HIGHEST_RATE_HZ):
            raise InputError(
                f"{sample_rate!r} is not a sample rate. Give {LOWEST_RATE_HZ} to {HIGHEST_RATE_HZ}, in Hz."
            )
        self._resampler: Any = None
        if sample_rate != SAMPLE_RATE:
            import soxr

            self._resampler = soxr.ResampleStream(float(sample_rate), SAMPLE_RATE, num_channels=1)

    def take(self, samples: NDArray[Any]) -> Floats:
        """Samples of shape (n,) or (n, 1). The resampler holds back the last 40 ms or so."""
        return self.resample(_full_scale(_one_channel(samples)))

    def resample(self, floats: Floats) -> Floats:
        """As `take`, for one row of float32 that needs no checking."""
        return self._resampler.resample_chunk(floats) if self._resampler else floats

    def drain(self) -> Floats:
        """What was held back, for when the sound ends or breaks off. More may be taken afterwards."""
        rest: Floats = np.zeros(0, np.float32)
        if self._resampler:
            rest = self._resampler.resample_chunk(rest, last=True)
            self._resampler.clear()
        return rest


def samples_in(duration_s: float) -> int:
    if not 0 <= duration_s < 1e10:  # three centuries
        raise InputError(f"{duration_s} is not a time in seconds from the start of the stream.")
    return round(duration_s * SAMPLE_RATE)


def not_feedable(item: object) -> InputError:
    """The error for something that is neither sound, a picture nor a gap."""
    match item:
        case bytes() | bytearray() | memoryview():
            cure = 'For 16-bit PCM, give numpy.frombuffer(data, "<i2").'
        case list() | tuple():
            cure = "Give numpy.array(samples, numpy.float32), or numpy.int16 for integers."
        case None:
            cure = "To end the input, call finish()."
        case _:
            cure = "Give a numpy array of samples, a VideoFrame or a Gap."
    return InputError(f"a stream cannot be fed {'None' if item is None else type(item).__name__}. {cure}")


def _one_channel(samples: NDArray[Any]) -> NDArray[Any]:
    if samples.ndim and samples.shape[1:] in ((), (1,)):
        return samples.reshape(-1)
    if samples.ndim == 3:
        cure = "For a picture, give VideoFrame(image, time_s)."
    else:
        cure = "Give one channel, such as samples[:, 0]."
    raise InputError(f"samples must have the shape (n,) or (n, 1), not {samples.shape}. {cure}")


def _full_scale(samples: NDArray[Any]) -> Floats:
    kind, bits = samples.dtype.kind, 8 * samples.dtype.itemsize
    if kind == "f":
        if not float(np.abs(samples).max(initial=0)) < _LOUDEST:
            raise InputError("the samples hold a NaN or a huge number. Full scale is -1 to 1.")
        return np.ascontiguousarray(samples, np.float32)
    # No sound card gives int64: it is what numpy makes of a list of integers, whose scale is unknown.
    if not ((kind == "i" and bits <= 32) or (kind == "u" and bits == 8)):
        raise InputError(f"samples must be floats, int16, int32, int8 or uint8, not {samples.dtype}.")
    floats: Floats = np.multiply(samples, 2.0 ** (1 - bits), dtype=np.float32)
    return floats - 1 if kind == "u" else floats
