"""Upright views of a picture. A point (x, y) is the complex number x + iy, with y pointing down."""

from __future__ import annotations

import math
from typing import NamedTuple, cast

import cv2
import numpy as np

from lipwire.arrays import Image


class Pose(NamedTuple):
    """Position, scale and tilt: the point p lies at origin + axis·p in the picture."""

    origin: complex
    axis: complex

    def moved(self, shift: complex, turn: complex = 1) -> Pose:
        """Shifted in its own units, then scaled and turned about the new origin."""
        return Pose(self.origin + self.axis * shift, self.axis * turn)

    def box(self, width: float, height: float) -> tuple[int, int, int, int]:
        """The x, y, width and height in the picture around a rectangle centred on the origin."""
        along, across = abs(self.axis.real), abs(self.axis.imag)
        wide, high = along * width + across * height, across * width + along * height
        return (
            round(self.origin.real - wide / 2),
            round(self.origin.imag - high / 2),
            round(wide),
            round(high),
        )


class Region:
    """Part of a picture, halved until sampling it cannot alias."""

    def __init__(self, image: Image, pose: Pose, side: float, pixels: int, *, grey: bool = False) -> None:
        """Keep a square of `side` around `pose`, with fewer than 2·`pixels` along it."""
        halvings = int(math.log2(max(1, min(abs(pose.axis) * side / pixels, *image.shape[:2]))))
        self._step = step = 2**halvings
        x, y, width, height = pose.box(side, side)
        rows, columns = _span(y, height, image.shape[0], step), _span(x, width, image.shape[1], step)
        self._corner = complex(columns.start, rows.start) + (step - 1) / 2 * (1 + 1j)
        kept = cv2.cvtColor(image[rows, columns], cv2.COLOR_BGR2GRAY) if grey else image[rows, columns]
        for _ in range(halvings):
            kept = halve(cast(Image, kept))
        self._kept = kept

    def view(self, pose: Pose, width: float, shape: tuple[int, int]) -> Image:
        """`shape` pixels that span `width`, centred on the origin of `pose`."""
        rows, columns = shape
        pixel = pose.axis * width / columns / self._step
        first = (pose.origin - self._corner) / self._step - pixel * complex(columns - 1, rows - 1) / 2
        matrix = np.array([[pixel.real, -pixel.imag, first.real], [pixel.imag, pixel.real, first.imag]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cast(
            Image, cv2.warpAffine(self._kept, matrix, (columns, rows), None, flags, cv2.BORDER_REPLICATE)
        )


def halve(image: Image) -> Image:
    return cast(Image, cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))


def _span(start: int, length: int, limit: int, step: int) -> slice:
    """Whole steps that lie inside the picture, and at least one of them."""
    last = limit // step
    first = min(max(start // step, 0), last - 1)
    return slice(first * step, min(max((start + length) // step + 1, first + 1), last) * step)
