"""Whether a crop shows a live mouth. The mesh cannot say: it draws lips on a hand or a mask."""

import cv2
import numpy as np

from lipwire.arrays import Floats, Image

_FROZEN_AFTER_S = 0.4  # longer than any camera repeats a frame


def ramp(value: float, zero: float, one: float) -> float:
    """0 at `zero` and beyond it, 1 at `one` and beyond it."""
    return min(max((value - zero) / (one - zero), 0.0), 1.0)


def mouth_likeness(crop: Floats, contrast: float) -> float:
    return 1.0


class FreezeWatch:
    """A live sensor never gives the same pixels twice, however still the face."""

    def __init__(self) -> None:
        self._pixels: Image | None = None
        self._changed_s = 0.0

    def is_frozen(self, image: Image, time_s: float) -> bool:
        pixels = image[:: max(1, len(image) // 24)].copy()
        if (
            self._pixels is None
            or pixels.shape != self._pixels.shape
            or cv2.norm(pixels, self._pixels, cv2.NORM_L1) > 0
        ):
            self._changed_s = time_s
        self._pixels = pixels
        return time_s - self._changed_s > _FROZEN_AFTER_S
