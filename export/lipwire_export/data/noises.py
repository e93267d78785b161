"""Made-up noise, so that training expects a real room even when it is given no recording of one."""

import numpy as np
from scipy import fft

from lipwire.arrays import Floats
from lipwire.inputs import SAMPLE_RATE


def synthetic_noise(length: int, rng: np.random.Generator) -> Floats:
    """Hiss or rumble, often with a motor, music or clatter over it, at unit power."""
    noise = _hiss(length, rng)
    for layer in (_motor, _music, _clatter):
        if rng.random() < 0.3:
            noise += at_unit_power(layer(length, rng)) * 10 ** rng.uniform(-0.3, 1)
    return at_unit_power(noise)


def at_unit_power(samples: Floats) -> Floats:
    scaled: Floats = samples / (np.sqrt(np.mean(np.square(samples, dtype=np.float32))) + np.float32(1e-9))
    return scaled.astype(np.float32)


def recolour(samples: Floats, ripple_db: float, slope_db: float, rng: np.random.Generator) -> Floats:
    """Filter by a random smooth response, with `slope_db` an octave."""
    size = fft.next_fast_len(len(samples), real=True)
    octaves = np.log2(np.maximum(fft.rfftfreq(size, 1 / SAMPLE_RATE), 62.5) / 1000)
    knots = np.linspace(-4, 3, 10)
    gains = 10 ** ((rng.normal(0, ripple_db, len(knots)) + slope_db * knots) / 20)
    response = np.interp(octaves, knots, gains).astype(np.float32)
    filtered: Floats = fft.irfft(fft.rfft(samples, size) * response, size)
    return filtered[: len(samples)]


def _hiss(length: int, rng: np.random.Generator) -> Floats:
    noise = recolour(rng.standard_normal(length, np.float32), 4, rng.uniform(-7, 1), rng)
    swell = np.exp(rng.normal(0, rng.uniform(0, 0.4), 2 + int(length / SAMPLE_RATE * rng.uniform(1, 8))))
    return at_unit_power(noise * np.interp(np.linspace(0, len(swell) - 1, length), range(len(swell)), swell))


def _tone(length: int, pitch_hz: float, rng: np.random.Generator) -> Floats:
    """A steady note with random overtones."""
    orders = np.arange(1, min(30, int(7000 / pitch_hz)) + 1)
    spectrum = np.zeros(257, complex)
    spectrum[orders] = rng.normal(size=len(orders)) / orders ** rng.uniform(0.5, 2)
    period = np.fft.irfft(spectrum * np.exp(2j * np.pi * rng.random(257)))
    return at_unit_power(period[(np.arange(length) * (pitch_hz * 512 / SAMPLE_RATE)).astype(int) % 512])


def _motor(length: int, rng: np.random.Generator) -> Floats:
    return _tone(length, rng.uniform(45, 400), rng)


def _music(length: int, rng: np.random.Generator) -> Floats:
    music = np.zeros(length, np.float32)
    for start in rng.integers(length, size=1 + 8 * length // SAMPLE_RATE):
        span = min(length - start, int(rng.uniform(0.1, 0.8) * SAMPLE_RATE))
        envelope = np.hanning(span) ** 0.3 * np.exp(-np.linspace(0, rng.uniform(0, 4), span))
        music[start : start + span] += _tone(span, 110 * 2 ** (rng.integers(42) / 12), rng) * envelope
    return music


def _clatter(length: int, rng: np.random.Generator) -> Floats:
    clatter = np.zeros(length, np.float32)
    for start in rng.integers(length, size=1 + int(rng.uniform(1, 5) * length / SAMPLE_RATE)):
        span = min(length - start, int(rng.uniform(0.03, 0.3) * SAMPLE_RATE))
        ring = at_unit_power(recolour(rng.standard_normal(span, np.float32), 10, 0, rng))
        clatter[start : start + span] += ring * np.exp(-np.linspace(0, 7, span)) * rng.lognormal(0, 0.7)
    return clatter
