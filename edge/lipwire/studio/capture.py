"""The daemon's own feed, with its last half minute kept so that a take can be cut from it."""

import math
import select
import time
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

import numpy as np

from lipwire.arrays import Floats
from lipwire.daemon.config import Config
from lipwire.daemon.feeds import Feed, LiveFeed
from lipwire.devices.microphone import Microphone
from lipwire.devices.writer import Jpeg
from lipwire.errors import InputError
from lipwire.expressions.shape import STEP_S, face_shape, is_still
from lipwire.features.ring_buffer import RingBuffer
from lipwire.inputs import SAMPLE_RATE, Gap, VideoFrame
from lipwire.vision.types import FaceParts

KEPT_S = 32
_PATIENCE_S = 5.0  # `auto` tries each card in turn, and a device that was unplugged may come back
_JPEG_QUALITY = 85
_LOOK_S = 0.2  # often enough to know that a face stays in view


class Excerpt(NamedTuple):
    sound: Floats  # empty with no microphone
    pictures: list[Jpeg]  # timed from the excerpt's start
    lost_sound: bool
    face_share: float  # of the time, with a mouth in plain view
    still_face: bool = False  # in a silent take, which has nothing else to teach


class Capture:
    """Call `turn` again and again. Times are on the stream's clock, of which `now_s` is the latest."""

    def __init__(self, feed: Feed, face: FaceParts | None, video_offset_s: float = 0.0) -> None:
        self.has_sound, self.has_video = feed.has_sound, face is not None
        self.face_in_view = False
        self._feed = feed
        self._video_offset_s = video_offset_s
        self._sample_count = 0
        self._sound = RingBuffer(KEPT_S * SAMPLE_RATE, np.zeros((), np.float32))
        self._pictures: deque[Jpeg] = deque()
        self._look_s = _LOOK_S if self.has_sound else STEP_S  # a mouthed word could pass between slow looks
        self._faces_s: deque[float] = deque(maxlen=round(KEPT_S / self._look_s))
        self._shapes: deque[tuple[float, Floats]] = deque(maxlen=self._faces_s.maxlen)
        self._looked_s = self._lost_s = -math.inf
        self._working_s = time.monotonic()
        self._tracker = None
        if face:
            from lipwire.vision.tracker import MouthTracker

            self._tracker = MouthTracker(face, mesh_interval_s=0)

    @property
    def now_s(self) -> float:
        return self._sample_count / SAMPLE_RATE

    @property
    def ready(self) -> bool:
        return not {"starting", "down"}.intersection(self._feed.states(time.monotonic()))

    def turn(self) -> None:
        """Wait for a hop at most, and take in what has come. Raises InputError if a device stays down."""
        descriptor, wake_s = self._feed.wait_for(time.monotonic())
        select.select([] if descriptor is None else [descriptor], [], [], max(0, wake_s - time.monotonic()))
        now_s = time.monotonic()
        for item in self._feed.take(now_s):
            if isinstance(item, VideoFrame):
                self._see(item)
            elif isinstance(item, Gap):
                self._hear(np.zeros(round(item.duration_s * SAMPLE_RATE), np.float32))
                self._lost_s = self.now_s
            else:
                self._hear(item)
        self._check_devices(now_s)

    def sound(self, start_s: float, end_s: float) -> Floats:
        start, stop = (min(round(time_s * SAMPLE_RATE), self._sound.end) for time_s in (start_s, end_s))
        return self._sound.read(max(start, 0), max(stop, 0)).copy()

    def excerpt(self, start_s: float, end_s: float) -> Excerpt:
        start_s = max(start_s, 0)
        pictures = [
            picture._replace(time_s=picture.time_s - start_s)
            for picture in self._pictures
            if start_s <= picture.time_s < end_s
        ]
        # A look stands for the time until the next, which comes a frame late.
        faces_s = [time_s for time_s in self._faces_s if start_s <= time_s < end_s]
        seen_s = np.minimum(np.diff([*faces_s, end_s]), 2 * _LOOK_S).sum()
        lost_sound = self.has_sound and self._lost_s > start_s
        face_share = float(seen_s / (end_s - start_s))
        still = is_still([shape for time_s, shape in self._shapes if start_s <= time_s < end_s])
        return Excerpt(self.sound(start_s, end_s), pictures, lost_sound, face_share, still)

    def _hear(self, samples: Floats) -> None:
        self._sample_count += len(samples)
        for first in range(0, len(samples) if self.has_sound else 0, SAMPLE_RATE):
            self._sound.append(samples[first : first + SAMPLE_RATE])

    def _see(self, frame: VideoFrame) -> None:
        import cv2

        if not self.has_sound:
            self._sample_count = round(frame.time_s * SAMPLE_RATE)
        time_s = frame.time_s - self._video_offset_s
        jpeg = cv2.imencode(".jpg", frame.image, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1]
        self._pictures.append(Jpeg(jpeg.tobytes(), time_s, frame.image.shape[1], frame.image.shape[0]))
        while self._pictures[0].time_s < time_s - KEPT_S:
            self._pictures.popleft()
        if self._tracker and time_s - self._looked_s >= self._look_s:
            mouth, self._looked_s = self._tracker.track(frame), time_s
            self.face_in_view = mouth is not None and mouth.quality > 0
            if self.face_in_view:
                self._faces_s.append(time_s)
            if mouth and not self.has_sound:
                self._shapes.append((time_s, face_shape(mouth.points)))

    def _check_devices(self, now_s: float) -> None:
        if "down" not in self._feed.states(now_s):
            self._working_s = now_s
        elif now_s - self._working_s > _PATIENCE_S:
            mic, camera = self._feed.health(now_s)
            name, device = ("microphone", mic) if mic.state == "down" else ("camera", camera)
            raise InputError(
                f"the {name} is down ({device.problem}). Stop any lipwire daemon that holds it, "
                "or run `lipwire doctor`."
            )


@contextmanager
def open_capture(config: Config) -> Iterator[Capture]:
    camera = face = None
    if config.camera.device != "none":
        from lipwire.devices.camera import Camera
        from lipwire.parts import face_parts

        face, camera = face_parts(), Camera(config.camera)
    mic = None if config.mic.device == "none" else Microphone(config.mic, time.monotonic())
    with closing(LiveFeed(mic, camera, 0.9, time.monotonic)) as feed:  # nothing else needs the time
        yield Capture(feed, face, (config.camera.offset_s or 0.0) if mic else 0.0)
