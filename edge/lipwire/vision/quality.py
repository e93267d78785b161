"""Whether a crop shows a live mouth. The mesh cannot say: it draws lips on a hand or a mask."""

import math

import cv2
import numpy as np

from lipwire.arrays import Floats, Image
from lipwire.inputs import VideoFrame

_FROZEN_AFTER_S = 0.4  # longer than any camera repeats a frame
# Mean changes that count as none. A video codec goes on refining a frozen picture, by about 0.02 grey levels.
_STILL_LEVELS = 0.07
_STILL_CROP = 0.03


def ramp(value: float, zero: float, one: float) -> float:
    """0 at `zero` and beyond it, 1 at `one` and beyond it."""
    return min(max((value - zero) / (one - zero), 0.0), 1.0)


def mouth_likeness(crop: Floats, contrast: float) -> float:
    """1 if the crop has the three marks of a mouth, open or shut, and 0 if it lacks any.

    The limits lie about half way from what mouths give to what flat, textured and striped covers give.
    """
    # A dark line across the middle, with something lighter both above and below.
    profile = crop[:, 16:32].sum(axis=1) / 16
    banks = np.minimum(np.maximum.accumulate(profile), np.maximum.accumulate(profile[::-1])[::-1])
    depth = float((banks - profile)[6:24].max())
    # The line ends inside the crop, where fingers and pleats run on.
    edges = np.square(crop[7:23] - crop[5:21]).sum(axis=0).tolist()
    run_on = math.sqrt(min(sum(edges[:3]), sum(edges[-3:])) / 3 / (sum(edges[12:36]) / 24 + 1e-6))
    # The two halves mirror each other.
    left, right = crop[4:26, 6:24].ravel(), crop[4:26, 41:23:-1].ravel()
    symmetry = cv2.compareHist(left, right, cv2.HISTCMP_CORREL)
    return min(
        ramp(depth, zero=0.5, one=1.0),
        ramp(depth * contrast, zero=0.11, one=0.17),
        ramp(run_on, zero=0.75, one=0.55),
        ramp(symmetry, zero=0.25, one=0.5),
    )


class FreezeWatch:
    """Frozen means that neither the mouth nor the sensor's noise changes."""

    def __init__(self) -> None:
        self._last: tuple[Image, Floats] | None = None
        self._changed_s = 0.0

    def is_frozen(self, frame: VideoFrame, crop: Floats) -> bool:
        rows = frame.image[:: max(1, len(frame.image) // 24)].copy()
        if (
            self._last is None
            or rows.shape != self._last[0].shape
            or cv2.norm(rows, self._last[0], cv2.NORM_L1) > _STILL_LEVELS * rows.size
            or np.abs(crop - self._last[1]).mean() > _STILL_CROP
        ):
            self._changed_s = frame.time_s
        self._last = rows, crop
        return frame.time_s - self._changed_s > _FROZEN_AFTER_S
