"""Mouth crops as another day's camera and light would have given them."""

import cv2
import numpy as np

from lipwire.arrays import Floats
from lipwire.vision.types import CROP_SHAPE

# Standard deviations of x and y in crop pixels, log scale, and tilt in radians.
_CLIP_SPREAD = np.array([0.7, 0.7, 0.03, 0.025])
_FRAME_SPREAD = np.array([0.08, 0.08, 0.002, 0.002])
_MOST_BLUR_PIXELS = 0.7


def jitter(crops: Floats, rng: np.random.Generator) -> Floats:
    """(frames, 32, 48) crops under one small change of pose, focus and light, with a little wobble."""
    rows, columns = CROP_SHAPE
    x, y, scale, tilt = (rng.normal(0, _CLIP_SPREAD) + rng.normal(0, _FRAME_SPREAD, (len(crops), 4))).T
    axis, centre = np.exp(scale + 1j * tilt), complex(columns - 1, rows - 1) / 2
    origin = centre * (1 - axis) + x + 1j * y
    matrices = np.array([[axis.real, -axis.imag, origin.real], [axis.imag, axis.real, origin.imag]])
    blur = rng.uniform(0.1, _MOST_BLUR_PIXELS)
    moved = np.empty(crops.shape, np.float32)
    for crop, matrix, out in zip(crops, matrices.transpose(2, 0, 1), moved, strict=True):
        warped = cv2.warpAffine(crop, matrix, (columns, rows), borderMode=cv2.BORDER_REPLICATE)
        out[:] = cv2.GaussianBlur(warped, (3, 3), blur)
    # What relighting leaves behind: a bend in the tone curve, and shading other than a side slope.
    across, down = np.linspace(-1, 1, columns), np.linspace(-1, 1, rows)[:, None]
    bend, *shades = rng.normal(0, [0.08, 0.15, 0.15, 0.1]).tolist()
    moved += bend * np.sqrt(1 + moved**2)
    moved += shades[0] * down + shades[1] * across**2 + shades[2] * across * down
    moved -= moved.mean(axis=(1, 2), keepdims=True)
    moved /= np.maximum(moved.std(axis=(1, 2), keepdims=True), 1e-3)
    return moved
