"""The camera's side of a stream: the recent mouths, on the sound's clock."""

from collections import deque
from dataclasses import replace
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np

from lipwire.arrays import Floats
from lipwire.inputs import SAMPLE_RATE, VideoFrame
from lipwire.vision.gate import OffsetEstimator, lips_match_sound
from lipwire.vision.types import CROP_SHAPE, NO_POINTS, FaceParts, Mouth

if TYPE_CHECKING:
    from lipwire.vision.tracker import MouthTracker

_KEPT_MOUTHS = 600  # ten seconds at the highest rate
_IN_VIEW_S = 0.5


class Sight:
    def __init__(self, face: FaceParts, offset_s: float | None, mesh_interval_s: float) -> None:
        """`offset_s` is how much later than its sound a picture is stamped; None to estimate it."""
        self._face = face
        self._mesh_interval_s = mesh_interval_s
        self._tracker: MouthTracker | None = None
        self._estimating = offset_s is None
        self._offset = OffsetEstimator(offset_s or 0.0)
        self._mouths: deque[Mouth] = deque(maxlen=_KEPT_MOUTHS)
        # Arrays that each outlived a picture's large buffers would splinter the heap, by megabytes an hour.
        self._crops = cycle(np.empty((_KEPT_MOUTHS, *CROP_SHAPE), np.float32))

    def see(self, picture: VideoFrame | Mouth) -> Mouth | None:
        mouth = picture if isinstance(picture, Mouth) else self._track(picture)
        if mouth:
            crop = next(self._crops)
            crop[:] = mouth.crop
            self._mouths.append(replace(mouth, crop=crop, points=NO_POINTS))
        return mouth

    def on_sound_clock(self, mouth: Mouth) -> Mouth:
        return replace(mouth, time_s=mouth.time_s - self._offset.offset_s)

    def _track(self, picture: VideoFrame) -> Mouth | None:
        if self._tracker is None:
            from lipwire.vision.tracker import MouthTracker  # OpenCV costs memory until a picture comes

            self._tracker = MouthTracker(self._face, self._mesh_interval_s)
        return self._tracker.track(picture)

    def in_view(self, now_s: float) -> Mouth | None:
        return self._mouths[-1] if self._mouths and self._mouths[-1].time_s > now_s - _IN_VIEW_S else None

    def moved_with(self, samples: Floats, start_s: float) -> bool:
        return lips_match_sound(self._around(samples, start_s), samples, start_s, self._offset.offset_s)

    def learn_offset(self, samples: Floats, start_s: float) -> None:
        """From the sound of one utterance."""
        if self._estimating and (mouths := self._around(samples, start_s)):
            self._offset.add(mouths, samples, start_s)

    def _around(self, samples: Floats, start_s: float) -> list[Mouth]:
        return [
            mouth
            for mouth in self._mouths
            if start_s - 1 < mouth.time_s < start_s + len(samples) / SAMPLE_RATE + 1
        ]
