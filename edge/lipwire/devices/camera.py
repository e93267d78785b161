"""A camera that is opened again for ever, and never blocks its reader."""

import threading
import time
from collections import deque
from contextlib import closing

import cv2

from lipwire.devices.child import DeviceError
from lipwire.devices.pictures import open_pictures
from lipwire.devices.settings import CameraSettings
from lipwire.devices.watch import Watch
from lipwire.inputs import VideoFrame

_QUEUED_FRAMES = 8


class Camera:
    """A thread takes each picture as it comes, so that no queue of old ones builds up in a driver.

    Frames carry their arrival time on `time.monotonic`, since streams invent their own timestamps.
    `arrived` counts the frames up to the last `read`, and `watch` has the state.
    """

    def __init__(self, settings: CameraSettings) -> None:
        self.watch = Watch(time.monotonic())
        self.arrived = self._captured = 0
        self._settings = settings
        self._frames: deque[VideoFrame] = deque(maxlen=_QUEUED_FRAMES)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="camera", daemon=True)
        self._thread.start()

    def read(self) -> list[VideoFrame]:
        """The frames that have arrived since the last call; after a long wait, only the latest."""
        self.arrived = self._captured
        return [self._frames.popleft() for _ in range(len(self._frames))]

    def close(self) -> None:
        self._closing.set()
        self._thread.join(0.4)  # enough to end a child; a read inside OpenCV cannot be interrupted

    def _run(self) -> None:
        while not self._closing.wait(max(0, self.watch.retry_at_s - time.monotonic())):
            self.watch.opened(time.monotonic())
            try:
                self._capture()
            except (DeviceError, OSError, cv2.error) as error:
                self.watch.failed(str(error), time.monotonic())

    def _capture(self) -> None:
        with closing(open_pictures(self._settings)) as pictures:
            for image in pictures:
                now_s = time.monotonic()
                if self._closing.is_set():
                    return
                if image is not None:
                    self._frames.append(VideoFrame(image, now_s))
                    self._captured += 1
                    # Zeros are black as BGR and pure green as YUV: either way, no blue and no red.
                    self.watch.delivered(now_s, blank=not image[::32, ::32, ::2].any())
                elif now_s > self.watch.give_up_at_s():
                    raise DeviceError("nothing arrives")
