"""The two pretrained networks: one finds faces, the other puts 468 points on a face."""

import cv2
import numpy as np
from numpy.typing import NDArray

from lipwire.arrays import Floats, Image
from lipwire.vision.geometry import Pose, Region

_DETECTOR_PIXELS = 128
_MESH_PIXELS = 192
_MARGIN = 1.5  # the mesh was trained on squares this much larger than the face
_RIGHT_EYE, _LEFT_EYE = 33, 263


class Detector:
    def __init__(self, tflite: bytes) -> None:
        self._net = cv2.dnn.readNetFromTFLite(np.frombuffer(tflite, np.uint8))
        self._anchors = np.concatenate([_anchor_grid(16, 2), _anchor_grid(8, 6)])

    def find(self, image: Image) -> list[Pose]:
        """A unit square for the mesh around each face, largest first."""
        height, width = image.shape[:2]
        whole = Pose(complex(width - 1, height - 1) / 2, max(width, height))
        small = Region(image, whole, 1, _DETECTOR_PIXELS).view(whole, 1, (_DETECTOR_PIXELS,) * 2)
        self._net.setInput(cv2.dnn.blobFromImage(small, 1 / 127.5, mean=(127.5,) * 3, swapRB=True))
        regressions, logits = self._net.forward(("regressors", "classificators"))
        likely = np.flatnonzero(logits.ravel() > 0)
        squares: list[Pose] = []
        for anchor in likely[np.argsort(-logits.ravel()[likely])]:
            centre, size, right_eye, left_eye = regressions[0, anchor, :8].view(np.complex64).tolist()
            side = _MARGIN * max(size.real, size.imag, 1) / _DETECTOR_PIXELS
            tilt = np.exp(1j * np.angle(left_eye - right_eye))
            square = whole.moved(
                complex(self._anchors[anchor] + centre / _DETECTOR_PIXELS), complex(side * tilt)
            )
            if not any(overlap(square, other) for other in squares):
                squares.append(square)
        return sorted(squares, key=lambda square: -abs(square.axis))


class Mesh:
    def __init__(self, tflite: bytes) -> None:
        self._net = cv2.dnn.readNetFromTFLite(np.frombuffer(tflite, np.uint8))

    def fit(self, image: Image, square: Pose) -> Floats | None:
        """(468, 3) points in picture pixels, or None if `square` holds no face."""
        view = Region(image, square, 1, _MESH_PIXELS).view(square, 1, (_MESH_PIXELS,) * 2)
        self._net.setInput(cv2.dnn.blobFromImage(view, 1 / 255, swapRB=True))
        raw, presence = self._net.forward(("conv2d_21", "conv2d_31"))
        if not presence.item() > 0:
            return None
        x, y, depth = raw.reshape(-1, 3).T / _MESH_PIXELS
        flat = square.origin + square.axis * (x + 1j * y - (0.5 + 0.5j))
        return np.stack([flat.real, flat.imag, depth * abs(square.axis)], axis=1, dtype=np.float32)


def square_around(points: Floats) -> Pose:
    """Where the mesh should look next for the face that has these points."""
    flat = points[:, 0] + 1j * points[:, 1]
    tilt = np.exp(1j * np.angle(flat[_LEFT_EYE] - flat[_RIGHT_EYE]))
    upright = flat / tilt
    low, high = (
        complex(upright.real.min(), upright.imag.min()),
        complex(upright.real.max(), upright.imag.max()),
    )
    side = _MARGIN * max((high - low).real, (high - low).imag)
    return Pose(complex((low + high) / 2 * tilt), complex(side * tilt))


def overlap(one: Pose, other: Pose) -> bool:
    """Whether two squares are around the same face."""
    return abs(one.origin - other.origin) < 0.35 * max(abs(one.axis), abs(other.axis))


def _anchor_grid(cells: int, per_cell: int) -> NDArray[np.complex128]:
    centres = (np.arange(cells) + 0.5) / cells - 0.5
    return np.repeat((centres + 1j * centres[:, None]).ravel(), per_cell)
