"""The mouth crop: cut out, and freed from the lighting."""

import math

import cv2
import numpy as np

from lipwire.arrays import Floats, Image
from lipwire.vision.geometry import Pose, Region, halve
from lipwire.vision.types import CROP_SHAPE

_ROWS, _COLUMNS = CROP_SHAPE
_CENTRE = 0.33j  # in eye spans, from under the nose
_WIDTH = 0.9

# In logarithms, exposure is an offset, gamma a factor and light from one side a slope, so all three come off
# exactly. The 8 keeps the noise in the darkest pixels from being magnified.
_LOGS = np.log(np.arange(256, dtype=np.float32) + 8)
_SLOPE = np.tile(np.linspace(-1, 1, _COLUMNS), _ROWS)
_LIGHTING = np.stack([np.ones_like(_SLOPE) / math.sqrt(len(_SLOPE)), _SLOPE / np.linalg.norm(_SLOPE)]).astype(
    "f4"
)


def cut(region: Region, head: Pose, shape: tuple[int, int] = CROP_SHAPE) -> Image:
    """A larger `shape` takes in more of the face, at the same scale."""
    rows, columns = shape
    return halve(region.view(head.moved(_CENTRE), _WIDTH * columns / _COLUMNS, (2 * rows, 2 * columns)))


def box(head: Pose) -> tuple[int, int, int, int]:
    return head.moved(_CENTRE).box(_WIDTH, _WIDTH * _ROWS / _COLUMNS)


def relight(grey: Image) -> tuple[Floats, float]:
    """The crop at zero mean and unit variance, and the contrast that it had."""
    logs = np.asarray(cv2.LUT(grey, _LOGS), np.float32).ravel()
    logs -= (_LIGHTING @ logs) @ _LIGHTING
    contrast = math.sqrt(logs @ logs / len(logs))
    return (logs / max(contrast, 1e-3)).reshape(CROP_SHAPE), contrast
