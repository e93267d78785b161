"""The shape of a face whatever its pose, at an even rate, and how far that is from the face at rest."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from lipwire.arrays import Floats
from lipwire.vision.types import Mouth

STEP_S = 0.08  # between the decoder's frames, and between runs of the mesh
LONGEST_HOLE_S = 0.5  # two pictures of a very slow camera; after that the face counts as lost

_BROWS = [70, 105, 107, 336, 334, 300]
_EYELIDS = [159, 145, 386, 374]
_CHEEKS = [50, 205, 207, 280, 425, 427]
_LIPS = [61, 40, 0, 270, 291, 321, 17, 91, 81, 13, 311, 402, 14, 178]
_JAW = [150, 152, 379, 200]
_MOVING = _BROWS + _EYELIDS + _CHEEKS + _LIPS + _JAW
SHAPE_WIDTH = 2 * len(_MOVING) + 2
FACING = slice(-2, None)  # the sines of the head's yaw and pitch, which follow the points

# No expression moves the corners of the eyes, the temples or the ridge of the nose.
_RIGHT, _LEFT = [33, 133, 127, 234], [263, 362, 356, 454]
_BRIDGE, _TIP = [168, 6, 197], [4, 1, 2]

_TREMOR = 0.017  # in eye spans: the mesh strays by up to 0.014 on a still face, and faint brows move 0.02
_REST_STEPS = 40
_REST_LAG_STEPS = 15  # a gesture is over, or known to be one, before it can count as rest
_FIRST_REST_STEPS = 3


def face_shape(points: Floats) -> Floats:
    """(468, 3) mesh points to (SHAPE_WIDTH,): x and y as seen from the front, in about eye spans."""
    right, left, bridge, tip = (points[part].mean(axis=0) for part in (_RIGHT, _LEFT, _BRIDGE, _TIP))
    across, span = left - right, np.linalg.norm(left - right)
    across /= span
    # The nose slopes, so the way down is square to the line from between the temples to the nose.
    forward = (2 * bridge + tip) / 3 - (right + left) / 2
    forward -= (forward @ across) * across
    forward /= np.linalg.norm(forward)
    axes = np.stack((across, np.cross(across, forward)), axis=1)
    flat = (points[_MOVING] - (right + left + bridge) / 3) @ axes / span
    return np.concatenate((flat.ravel(), forward[:2]), dtype=np.float32)


def is_still(shapes: Sequence[Floats]) -> bool:
    """Whether these shapes of one face differ by no more than the mesh trembles. False if too few."""
    if len(shapes) < 3:
        return False
    points = np.array(shapes)[:, : FACING.start].reshape(len(shapes), -1, 2)
    departures = (points[1:] + points[:-1]) / 2 - np.median(points, axis=0)
    return bool(np.linalg.norm(departures, axis=2).max() < _TREMOR)


class Steps:
    """One face's shapes every STEP_S from `start_s`, drawn through the mesh's uneven runs."""

    def __init__(self, first: Mouth) -> None:
        self.start_s = self._time_s = first.points_time_s
        self._face = first.face
        self._shape = face_shape(first.points)
        self._count = 0

    def continues_with(self, mouth: Mouth) -> bool:
        return mouth.face == self._face and 0 <= mouth.points_time_s - self._time_s <= LONGEST_HOLE_S

    def add(self, mouth: Mouth) -> list[Floats]:
        elapsed_s = mouth.points_time_s - self._time_s
        if not elapsed_s:
            return []
        shape = face_shape(mouth.points)
        shapes: list[Floats] = []
        while (share := (self.start_s + self._count * STEP_S - self._time_s) / elapsed_s) < 1.001:
            shapes.append(self._shape + np.float32(share) * (shape - self._shape))
            self._count += 1
        self._shape, self._time_s = shape, mouth.points_time_s
        return shapes


class Rest:
    """The face at rest: the median of its recent shapes, which follows a change of seat or of light."""

    def __init__(self) -> None:
        self._waiting: deque[Floats] = deque()
        self._settled: deque[Floats] = deque(maxlen=_REST_STEPS)
        self.shape: Floats = np.zeros(SHAPE_WIDTH, np.float32)

    def add(self, shape: Floats) -> None:
        self._waiting.append(shape)
        if len(self._waiting) > _REST_LAG_STEPS or len(self._settled) < _FIRST_REST_STEPS:
            self._settled.append(self._waiting.popleft())
            self.shape = np.sort(np.array(self._settled), axis=0)[len(self._settled) // 2]

    def retract(self, steps: int) -> None:
        """The latest shapes were a gesture."""
        for _ in range(min(steps, len(self._waiting))):
            self._waiting.pop()


def with_changes(departures: Floats) -> Floats:
    """(steps, SHAPE_WIDTH) departures from rest to (steps - 1, 2·SHAPE_WIDTH): each, and its change."""
    return np.hstack((departures[1:], np.diff(departures, axis=0)))
