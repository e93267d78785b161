"""How the lips and the sound change from moment to moment, in terms that hold for any face and voice."""

from collections.abc import Sequence

import numpy as np

from lipwire.arrays import Floats
from lipwire.features.spectrum import SHIFT_SAMPLES, WINDOW_SAMPLES, mel_filters, power_spectra
from lipwire.inputs import SAMPLE_RATE
from lipwire.vision.types import CROP_SHAPE, Mouth

STEP_S = 0.04
FLOWS = slice(8)  # the columns of lip_movement that are optical flow
_LONGEST_HOLE_S = 0.2  # pictures further apart than this say nothing of the time between
_BANDS = mel_filters(8, 100, 7000)
_RANGE_DB = 35


def _bells(length: int, centres: Floats, spread: float) -> Floats:
    """(centres, length): Gaussian windows that each sum to 1."""
    bells = np.exp(-0.5 * np.square((np.arange(length) - centres[:, None]) / spread))
    return np.asarray(bells / bells.sum(axis=1, keepdims=True), np.float32)


_ROWS, _COLUMNS = CROP_SHAPE
_BLUR_DOWN, _BLUR_ACROSS = (_bells(length, np.arange(float(length)), 1.2) for length in CROP_SHAPE)
# Broad windows, since mouths differ in size and in how far below the nose they lie.
_BANDS_DOWN = _bells(_ROWS, np.array([7.0, 14.0, 21.0, 28.0]), 3.5)
_LEFT, _MIDDLE, _RIGHT = _bells(_COLUMNS, np.array([11.5, 23.5, 35.5]), 5)
_FAINTEST_EDGE = 0.005


def lip_movement(mouths: Sequence[Mouth], times_s: Floats) -> tuple[Floats, Floats]:
    """Between neighbouring times: (steps, 14) changes in the lips, and how well they were seen, 0 to 1.

    The first eight are optical flow in crop pixels: four bands moving down, and the same four widening.
    The rest are changes in brightness and in edge strength, as the teeth and the dark of the mouth show.
    """
    taken_s = np.array([mouth.time_s for mouth in mouths])
    place = np.interp(times_s, taken_s, np.arange(len(mouths)))
    before, after = np.floor(place).astype(int), np.ceil(place).astype(int)
    crops = np.array([mouth.crop for mouth in mouths])
    share = (place - before).astype(np.float32)[:, None, None]
    crops = _BLUR_DOWN @ (crops[before] * (1 - share) + crops[after] * share) @ _BLUR_ACROSS.T

    quality, face = np.array([(mouth.quality, mouth.face) for mouth in mouths]).T
    nearby = abs(taken_s[after] - times_s) + abs(times_s - taken_s[before]) < _LONGEST_HOLE_S
    seen = np.minimum(quality[before], quality[after]) * nearby
    seen = np.minimum(seen[1:], seen[:-1]) * (face[before[:-1]] == face[after[1:]])

    change = np.diff(crops, axis=0)
    dy, dx = np.gradient((crops[1:] + crops[:-1]) / 2, axis=(1, 2))
    edges = np.sqrt(_pool(np.square(np.gradient(crops, axis=1)), _MIDDLE) + _FAINTEST_EDGE)
    columns = [
        _flow(change, dy, _MIDDLE),
        (_flow(change, dx, _RIGHT) - _flow(change, dx, _LEFT)) / 2,
        _pool(change, _MIDDLE)[:, :3],
        np.diff(np.log(edges), axis=0)[:, :3],
    ]
    return np.hstack(columns), seen


def sound_movement(samples: Floats, times_s: Floats) -> Floats:
    """(steps, 8): changes in the log energy of eight bands, at times counted from the first sample."""
    energy = power_spectra(samples) @ _BANDS
    # Each band's floor is its own background or a fixed range under its peak, so that the room, the
    # microphone and the volume all drop out.
    floor = np.percentile(energy, 20, axis=0) + energy.max(axis=0) * 10 ** (-_RANGE_DB / 10) + 1e-12
    heard_s = (np.arange(len(energy)) * SHIFT_SAMPLES + WINDOW_SAMPLES / 2) / SAMPLE_RATE
    around_s = times_s[:, None] + np.array([-3, -1, 1, 3]) * STEP_S / 8
    levels = [np.interp(around_s, heard_s, band).mean(axis=1) for band in np.log(energy + floor).T]
    return np.diff(levels).T


def _flow(change: Floats, slope: Floats, across: Floats) -> Floats:
    return -_pool(change * slope, across) / (_pool(slope * slope, across) + _FAINTEST_EDGE)


def _pool(pictures: Floats, across: Floats) -> Floats:
    return pictures @ across @ _BANDS_DOWN.T
