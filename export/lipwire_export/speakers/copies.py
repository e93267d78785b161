"""Noisy copies of speech, mixed as band powers so that thousands cost little."""

from collections.abc import Sequence

import numpy as np
from scipy import signal

from lipwire.arrays import Floats
from lipwire.inputs import SAMPLE_RATE
from lipwire.speakers.frames import BANDS, TO_CEPSTRA, Utterance, band_powers
from lipwire_export.data.noises import synthetic_noise

_BED_SAMPLES = 3 * SAMPLE_RATE
_STEADY_SWING_DB = 15  # recordings that swing by more are taken for talk
_REAL_SHARE = 0.55  # of beds, when there are recordings to make them from
_TILT = np.linspace(0, 1, BANDS, dtype=np.float32)
_RIPPLES = TO_CEPSTRA[:, 1:7] / TO_CEPSTRA[:, 1:7].std() / 6**0.5


class NoiseBank:
    """Beds of made-up noise, and of babble and real noise as far as the `background` clips allow."""

    def __init__(self, background: Sequence[Floats], size: int, rng: np.random.Generator) -> None:
        talk: list[Floats] = []
        steady: list[Floats] = []
        for index in rng.integers(len(background), size=2 * size) if len(background) else ():
            clip = background[index]
            start = rng.integers(max(1, len(clip) - _BED_SAMPLES))
            powers = band_powers(np.resize(clip[start : start + _BED_SAMPLES], _BED_SAMPLES))
            if powers.any():
                (talk if Utterance(powers).swing_db > _STEADY_SWING_DB else steady).append(_level(powers))
        self._beds = []
        for kind in rng.random(size):
            if kind < _REAL_SHARE / 2 and talk:
                voices = [talk[index] for index in rng.integers(len(talk), size=rng.integers(3, 9))]
                bed = np.sum([np.roll(voice, rng.integers(len(voice)), axis=0) for voice in voices], axis=0)
            elif _REAL_SHARE / 2 <= kind < _REAL_SHARE and steady:
                bed = steady[rng.integers(len(steady))]
            else:
                bed = band_powers(synthetic_noise(_BED_SAMPLES, rng))
            self._beds.append(bed)

    def mix(self, powers: Floats, snr_db: float, rng: np.random.Generator) -> Floats:
        """Add a bed, recoloured, `snr_db` below the frames within 20 dB of the loudest."""
        bed = self._beds[rng.integers(len(self._beds))]
        bed = bed.take(rng.integers(len(bed)) + np.arange(len(powers)), axis=0, mode="wrap")
        bed = _level(recolour(bed, 4, rng) * 10 ** (_TILT * float(rng.normal(0.4, 0.7))))
        levels = powers.sum(axis=1)
        speech_level = levels[levels >= levels.max() / 100].mean()
        mixed: Floats = powers + bed * np.float32(speech_level / 10 ** (snr_db / 10))
        return mixed


def recolour(powers: Floats, ripple_db: float, rng: np.random.Generator) -> Floats:
    """Filter by a random smooth response."""
    response_db = _RIPPLES @ rng.standard_normal(_RIPPLES.shape[1], np.float32) * ripple_db
    filtered: Floats = powers * 10 ** (response_db / 10)
    return filtered


def reverberate(powers: Floats, rng: np.random.Generator) -> Floats:
    """Add a tail that falls 60 dB in 0.15 to 0.7 s, 0 to 15 dB below the direct sound."""
    decay = 10 ** (-0.06 / rng.uniform(0.15, 0.7))
    tail = signal.lfilter([0, (1 - decay) * 10 ** -rng.uniform(0, 1.5)], [1, -decay], powers, axis=0)
    wet: Floats = powers + tail.astype(np.float32)
    return wet


def _level(powers: Floats) -> Floats:
    """At a mean level of one."""
    scaled: Floats = powers / (powers.sum(axis=1).mean() + np.float32(1e-30))
    return scaled
