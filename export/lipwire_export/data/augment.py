"""Copies of a take as the board might hear it: another room, microphone, pace and noise."""

import numpy as np
import soxr
from scipy import fft

from lipwire.arrays import Floats
from lipwire.inputs import SAMPLE_RATE
from lipwire_export.data.background import Background
from lipwire_export.data.levels import speech_power
from lipwire_export.data.noises import at_unit_power, recolour, synthetic_noise


def change_speed(samples: Floats, speed: float) -> Floats:
    """Play `speed` times as fast. Pitch and formants move too, as between two voices."""
    return np.asarray(soxr.resample(samples, SAMPLE_RATE * speed, SAMPLE_RATE, "QQ"))


def reverberate(
    samples: Floats,
    rng: np.random.Generator,
    direct_db: tuple[float, float] = (0, 15),
    decay_s: tuple[float, float] = (0.15, 0.7),
) -> Floats:
    """Add the tail of a room: noise that falls 60 dB in `decay_s`, `direct_db` below the direct sound."""
    length = int(rng.uniform(*decay_s) * SAMPLE_RATE)
    response = recolour(rng.standard_normal(length, np.float32), 2, -1.5, rng) * np.logspace(0, -3, length)
    response *= 10 ** (-rng.uniform(*direct_db) / 20) / np.linalg.norm(response)
    response[0] = 1
    # scipy.signal would do this, but loading it costs every worker 50 MB.
    size = fft.next_fast_len(len(samples) + length, real=True)
    wet: Floats = fft.irfft(fft.rfft(samples, size) * fft.rfft(response.astype(np.float32), size), size)
    return wet[: len(samples)]


def in_a_hall(samples: Floats, rng: np.random.Generator) -> Floats:
    """Several metres from the microphone, where the echo is louder than the voice."""
    return reverberate(samples, rng, direct_db=(-12, 0), decay_s=(0.5, 1.4))


def narrow_band(samples: Floats) -> Floats:
    """As through an 8 kHz microphone."""
    narrow = soxr.resample(soxr.resample(samples, SAMPLE_RATE, 8000), 8000, SAMPLE_RATE)
    return np.resize(narrow, len(samples))


def babble(background: Background, length: int, rng: np.random.Generator) -> Floats:
    voices = [at_unit_power(background.excerpt(length, rng, steady=False)) for _ in range(rng.integers(3, 9))]
    return at_unit_power(np.sum(voices, axis=0))


def noise_bed(background: Background, length: int, rng: np.random.Generator) -> Floats:
    """Recorded noise, babble or made-up noise, at unit power."""
    kind = rng.random()
    if kind < 0.25:
        return babble(background, length, rng)
    if kind < 0.6 and background.steady.any():
        return at_unit_power(recolour(background.excerpt(length, rng, steady=True), 4, 0, rng))
    return synthetic_noise(length, rng)


def mix(samples: Floats, bed: Floats, snr_db: float) -> Floats:
    """Add a unit-power bed, `snr_db` below the speech."""
    return samples + bed * np.float32((speech_power(samples) / 10 ** (snr_db / 10)) ** 0.5)


def roughen(
    samples: Floats,
    background: Background,
    rng: np.random.Generator,
    *,
    lowest_snr_db: float = 5,
    quiet_share: float = 0.25,
) -> Floats:
    """One random hearing of the samples, of the same length and timing."""
    if (room := rng.random()) < 0.3:
        samples = in_a_hall(samples, rng) if room < 0.1 else reverberate(samples, rng)
    if rng.random() < 0.6:
        samples = recolour(samples, 3, rng.normal(0, 1), rng)
    if rng.random() < quiet_share:
        if rng.random() < 0.8:  # the rest keep their digital silence, as gated microphones do
            samples = mix(samples, noise_bed(background, len(samples), rng), rng.uniform(25, 50))
    elif rng.random() < 0.45:  # one other voice: any louder, and it would be the one giving the command
        talk = at_unit_power(background.excerpt(len(samples), rng, steady=False))
        samples = mix(samples, talk, rng.uniform(lowest_snr_db + 6, 22))
    else:
        samples = mix(samples, noise_bed(background, len(samples), rng), rng.uniform(lowest_snr_db, 20))
    if rng.random() < 0.08:
        samples = narrow_band(samples)
    gain = 10 ** (rng.uniform(-45, -15) / 20) / speech_power(samples) ** 0.5
    heard: Floats = np.clip(samples * np.float32(gain), -1, 1)
    return heard
