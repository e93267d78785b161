"""What goes into the mouth tracker and what comes out. Importing this does not load OpenCV."""

from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from lipwire.arrays import Floats

CROP_SHAPE = (32, 48)
NO_POINTS = np.zeros((0, 3), np.float32)  # for a mouth that is kept for its crop alone
MESH_INTERVAL_S = 0.4  # the template carries the crop between runs, and the mesh is most of the cost


class FaceParts(Struct, frozen=True):
    """The two pretrained TFLite files, as a model file embeds them."""

    detector: bytes
    mesh: bytes


@dataclass(frozen=True, slots=True, eq=False)
class Mouth:
    """The mouth in one picture."""

    time_s: float
    crop: Floats  # CROP_SHAPE, float32, upright, with zero mean and unit variance
    box: tuple[int, int, int, int]  # x, y, width and height around the crop, in picture pixels
    points: Floats  # (468, 3), from the latest mesh run, in picture pixels
    points_time_s: float
    quality: float  # 1 for a live mouth in plain view, 0 if covered, dark, frozen or turned away
    face: int = 0  # changes when the tracker loses the face or turns to another
    frozen: bool = False  # the camera is repeating one picture
    head: tuple[complex, complex] = (0, 1)  # as x + iy: the point under the nose, and the span of the eyes
