"""One face, followed from picture to picture."""

import math

import cv2
import numpy as np

from lipwire.arrays import Floats
from lipwire.inputs import VideoFrame
from lipwire.vision import crop
from lipwire.vision.geometry import Pose, Region
from lipwire.vision.head import Template, head_pose, turn_degrees
from lipwire.vision.networks import Mesh, square_around
from lipwire.vision.quality import mouth_likeness, ramp
from lipwire.vision.types import Mouth

_REGION_SIDE = 2.0  # in eye spans: the brows to the chin, with room to move
_REGION_PIXELS = 140
_SMALLEST_SPAN_PIXELS = 12
_SETTLING_S = 0.6  # how slowly the mesh pulls the tracked pose to its own
_ASTRAY = 0.12  # in eye spans: past this the tracking is wrong, not the mesh noisy
_ACTIVITY_S = 0.4
_SAME = Pose(0, 1)


class Face:
    """The template carries the pose smoothly but drifts; the mesh does not drift but trembles.

    So the template moves the pose, and the mesh's disagreement is paid off a little in each picture.
    """

    def __init__(self, mesh: Mesh, number: int, square: Pose, time_s: float) -> None:
        self._mesh = mesh
        self._number = number
        self._head = square
        self._square = _SAME  # where the mesh looks, relative to the head
        self._template: Template | None = None
        self._wanted = self._offset = _SAME  # the mesh's pose and the crop's, relative to the head
        self._time_s = self._settled_from_s = self._points_time_s = time_s
        self._points: Floats = np.empty((0, 3), np.float32)
        self._facing = 0.0
        self._recent: Floats | None = None
        self.activity = 0.0  # how much the mouth has moved lately

    @property
    def square(self) -> Pose:
        return self._head.moved(*self._square)

    def follow(self, frame: VideoFrame, mesh_interval_s: float) -> Mouth | None:
        """The mouth in the next picture, or None once the face is lost."""
        elapsed_s, self._time_s = frame.time_s - self._time_s, frame.time_s
        followed = None
        if self._template:
            region = self._region(frame)
            followed = self._template.follow(region, self._head)
        if followed:
            self._head = followed
        # Half a frame early, or an interval of whole frames would often wait for one more.
        if not followed or frame.time_s + elapsed_s / 2 - self._points_time_s >= mesh_interval_s:
            if not self._run_mesh(frame, start_over=not followed):
                return None
            region = self._region(frame)
            self._template = Template(region, self._head)
        self._settle(elapsed_s)
        return self._mouth(region, frame, elapsed_s)

    def _region(self, frame: VideoFrame) -> Region:
        return Region(frame.image, self._head.moved(-0.1j), _REGION_SIDE, _REGION_PIXELS, grey=True)

    def _run_mesh(self, frame: VideoFrame, *, start_over: bool) -> bool:
        points = self._mesh.fit(frame.image, self.square)
        if points is not None and _apart(self.square, square_around(points)) > 0.06:
            points = self._mesh.fit(frame.image, square_around(points))  # it is accurate only when centred
        if points is None or abs((head := head_pose(points)).axis) < _SMALLEST_SPAN_PIXELS:
            return False
        self._head, self._offset = self._head.moved(*self._offset), _SAME
        if start_over or _apart(self._head, head) > _ASTRAY:
            self._head, self._settled_from_s = head, frame.time_s
        self._wanted = _relative(self._head, head)
        self._square = _relative(self._head, square_around(points))
        self._points, self._points_time_s = points, frame.time_s
        self._facing = ramp(turn_degrees(points), zero=45, one=32)
        return True

    def _settle(self, elapsed_s: float) -> None:
        # Quick at first, which makes the pose about the mean of the mesh runs so far.
        settling_s = min(self._time_s - self._settled_from_s + 0.05, _SETTLING_S)
        share = -math.expm1(-elapsed_s / settling_s)
        self._offset = Pose(
            *(now + share * (wanted - now) for now, wanted in zip(self._offset, self._wanted, strict=True))
        )

    def _mouth(self, region: Region, frame: VideoFrame, elapsed_s: float) -> Mouth:
        head = self._head.moved(*self._offset)
        grey = crop.cut(region, head)
        pixels, contrast = crop.relight(grey)
        x, y, width, height = box = crop.box(head)
        rows, columns = frame.image.shape[:2]
        outside = max(-x / width, -y / height, (x + width - columns) / width, (y + height - rows) / height)
        quality = min(
            self._facing,
            ramp(outside, zero=0.3, one=0.15),
            ramp(cv2.mean(grey)[0], zero=12, one=24),
            mouth_likeness(pixels, contrast),
        )
        self._note_activity(pixels, quality, elapsed_s)
        points, points_time_s = self._points, self._points_time_s
        return Mouth(frame.time_s, pixels, box, points, points_time_s, quality, self._number, head=head)

    def _note_activity(self, pixels: Floats, quality: float, elapsed_s: float) -> None:
        coarse = np.asarray(cv2.resize(pixels, (12, 8), interpolation=cv2.INTER_AREA), np.float32).ravel()
        change = coarse - (coarse if self._recent is None else self._recent)
        self._recent = coarse - change * math.exp(-elapsed_s / 0.15)
        movement = quality * math.sqrt(change @ change / len(change))
        self.activity += (movement - self.activity) * -math.expm1(-elapsed_s / _ACTIVITY_S)


def _relative(base: Pose, pose: Pose) -> Pose:
    return Pose((pose.origin - base.origin) / base.axis, pose.axis / base.axis)


def _apart(one: Pose, other: Pose) -> float:
    shift, turn = _relative(one, other)
    return abs(shift) + abs(turn - 1) / 2
