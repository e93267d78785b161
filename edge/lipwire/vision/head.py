"""Where the head is, from the parts of a face that do not move with speech.

A head's pose has its origin under the nose, and the span between the outer eye corners as its unit.
"""

import math
from typing import cast

import cv2
import numpy as np

from lipwire.arrays import Floats, Image
from lipwire.vision.geometry import Pose, Region

_NOSE = [2, 94, 97, 326, 98, 327, 19, 1]
_RIGHT_SIDE = [33, 130, 226, 133, 117, 118, 46, 53]  # eye corners, cheekbone and brow
_LEFT_SIDE = [263, 359, 446, 362, 346, 347, 276, 283]
_SIDES_APART = 0.99  # in eye spans
_BROW, _UNDER_NOSE = 9, 2

_PATCH_SHAPE = (22, 32)
_PATCH_WIDTH = 1.2
_PATCH_CENTRE = -0.38j  # from the brows to the nostrils
_MOST_STEPS = 6
_SETTLED = 0.008  # after a step this small, the next one would be lost in the noise
_LEAST_LIKENESS = 0.85

_PLACES = (np.arange(32) - 15.5 + 1j * (np.arange(22) - 10.5)[:, None]).ravel() * _PATCH_WIDTH / 32
_X, _Y = _PLACES.real.astype(np.float32), _PLACES.imag.astype(np.float32)
# Eyes blink and glance about, so they get almost no say.
_WEIGHTS = np.where((abs(abs(_X) - 0.33) < 0.19) & (abs(_Y + 0.18) < 0.11), 0.05, 1).astype(np.float32)


def head_pose(points: Floats) -> Pose:
    across = points[_LEFT_SIDE].mean(axis=0) - points[_RIGHT_SIDE].mean(axis=0)
    span = math.hypot(*across) / _SIDES_APART  # with depth, so that turning does not shrink it
    tilt = math.atan2(across[1], across[0])
    return Pose(complex(*points[_NOSE, :2].mean(axis=0)), span * complex(math.cos(tilt), math.sin(tilt)))


def turn_degrees(points: Floats) -> float:
    """The angle between the camera and the way the face points."""
    across = points[_LEFT_SIDE].mean(axis=0) - points[_RIGHT_SIDE].mean(axis=0)
    down = points[_UNDER_NOSE] - points[_BROW]
    yaw, pitch = (math.atan2(line[2], math.hypot(line[0], line[1])) for line in (across, down))
    return math.degrees(math.acos(math.cos(yaw) * math.cos(pitch)))


class Template:
    """The upper face in one picture, to be found in the next few (inverse-compositional Lucas-Kanade)."""

    def __init__(self, region: Region, head: Pose) -> None:
        self.patch = patch = _patch(region, head)
        dx, dy = (
            cv2.Sobel(patch, cv2.CV_32F, *order, scale=_PATCH_SHAPE[1] / _PATCH_WIDTH / 8).ravel()
            for order in ((1, 0), (0, 1))
        )
        centred = patch.ravel() - np.float32(patch.mean())
        self._unit = centred / (np.linalg.norm(centred) + 1e-6)
        # A new patch is a mix of this one shifted, scaled and turned, and of itself under other light.
        basis = np.stack([dx, dy, dx * _X + dy * _Y, dy * _X - dx * _Y, centred, np.ones_like(dx), _X])
        weighted = basis * _WEIGHTS
        self._solver = (np.linalg.inv(weighted @ basis.T + 1e-3 * np.eye(7))[:5] @ weighted).astype(
            np.float32
        )

    def follow(self, region: Region, head: Pose) -> Pose | None:
        """The head's pose in a new picture, searching from `head`; None if it is not near."""
        for _ in range(_MOST_STEPS):
            patch = _patch(region, head).ravel().astype(np.float32)
            x, y, scale, tilt, gain = (self._solver @ patch).tolist()
            if gain < 0.2:
                return None
            shift, turn = complex(x, y) / gain, complex(scale, tilt) / gain
            head = head.moved(-shift + turn * _PATCH_CENTRE, 1 - turn)
            if abs(shift) + abs(turn) / 2 < _SETTLED:
                patch -= patch.sum() / len(patch)
                return head if patch @ self._unit > _LEAST_LIKENESS * math.sqrt(patch @ patch) else None
        return None


def _patch(region: Region, head: Pose) -> Image:
    rows, columns = _PATCH_SHAPE
    return cast(
        Image, cv2.pyrDown(region.view(head.moved(_PATCH_CENTRE), _PATCH_WIDTH, (2 * rows, 2 * columns)))
    )
