"""How loud a clip is, frame by frame and where it is spoken."""

from lipwire.arrays import Floats
from lipwire.inputs import FRAME_SAMPLES


def frame_powers(samples: Floats) -> Floats:
    """Mean power of each whole 20 ms frame, without any constant offset."""
    frames = samples[: len(samples) // FRAME_SAMPLES * FRAME_SAMPLES].reshape(-1, FRAME_SAMPLES)
    powers: Floats = frames.var(axis=1) + 1e-12
    return powers


def speech_power(samples: Floats) -> float:
    """Mean power of the frames within 20 dB of the loudest, which the silence around a take leaves alone."""
    powers = frame_powers(samples)
    return float(powers[powers >= powers.max() / 100].mean())
