"""How well the camera is aimed. The monitor finds the mouth itself, so that any model will do."""

import threading
import time
from collections import Counter, deque
from enum import StrEnum
from typing import NamedTuple, cast

import cv2
import numpy as np

from lipwire.arrays import Image
from lipwire.errors import InputError
from lipwire.inputs import VideoFrame
from lipwire.parts import face_parts
from lipwire.service.control import Snapshot
from lipwire.vision.tracker import MouthTracker
from lipwire.vision.types import CROP_SHAPE

Box = tuple[int, int, int, int]  # x, y, width and height

_DARK_GREY_LEVEL = 30  # a little above the level at which the tracker starts to distrust a mouth
_STEADYING_PICTURES = 5  # a verdict that flickers cannot be read, and a screen reader would repeat it


class Framing(StrEnum):
    WELL_PLACED = "well placed"
    TOO_FAR = "too far"
    TOO_DARK = "too dark"
    CUT_OFF = "mouth out of the picture"
    NO_FACE = "no face found"
    UNKNOWN = "cannot look for a face"


_ADVICE = {
    Framing.WELL_PLACED: "The mouth is in view, lit and large enough.",
    Framing.TOO_FAR: "Move closer, or raise `width` and `height` under [camera] in board.toml.",
    Framing.TOO_DARK: "Light the face from the front, not from behind.",
    Framing.CUT_OFF: "Aim the camera at the mouth, or move back a little.",
    Framing.NO_FACE: "Face the camera from within a metre, with eyes and mouth in view.",
}


class Aim(NamedTuple):
    framing: Framing
    advice: str
    mouth_box: Box | None


def _judge(image: Image, mouth_box: Box | None, *, is_distant: bool) -> Framing:
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    if mouth_box is None:
        return Framing.TOO_DARK if grey.mean() < _DARK_GREY_LEVEL else Framing.NO_FACE
    x, y, width, height = mouth_box
    mouth = grey[max(y, 0) : max(y + height, 0), max(x, 0) : max(x + width, 0)]
    if mouth.shape != (height, width):
        return Framing.CUT_OFF
    if mouth.mean() < _DARK_GREY_LEVEL:
        return Framing.TOO_DARK
    return Framing.TOO_FAR if is_distant or width < CROP_SHAPE[1] else Framing.WELL_PLACED


class Viewfinder:
    """Shared by the server's threads. The face parts may need a download, so they load in another."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._recent = deque[Framing](maxlen=_STEADYING_PICTURES)
        self._trackers: tuple[MouthTracker, MouthTracker] | None = None
        self._obstacle = "The face parts are loading."
        threading.Thread(target=self._load, daemon=True).start()

    def aim(self, snapshot: Snapshot) -> Aim:
        with self._lock:
            image = cast(Image, cv2.imdecode(np.frombuffer(snapshot.jpeg, np.uint8), cv2.IMREAD_COLOR))
            # The daemon's box comes first, since that is the mouth being read.
            mouth_box, is_distant = (
                (snapshot.mouth_box, False) if snapshot.mouth_box else self._find_mouth(image)
            )
            self._recent.append(_judge(image, mouth_box, is_distant=is_distant))
            [(framing, _)] = Counter(self._recent).most_common(1)
        if framing is Framing.NO_FACE and not self._trackers:
            return Aim(Framing.UNKNOWN, self._obstacle, None)
        return Aim(framing, _ADVICE[framing], mouth_box)

    def close(self) -> None:
        """Keeps the lock for good: a thread that is inside OpenCV when Python exits aborts the process."""
        self._lock.acquire()

    def _load(self) -> None:
        try:
            parts = face_parts()
            with self._lock:
                self._trackers = MouthTracker(parts), MouthTracker(parts)
        except InputError as error:
            self._obstacle = f"{error} Then start the monitor again."

    def _find_mouth(self, image: Image) -> tuple[Box | None, bool]:
        """The box, and whether it took a closer look at the middle, which a daemon does not take."""
        if not self._trackers:
            return None, False
        whole, zoomed = self._trackers
        now_s = time.monotonic()
        if mouth := whole.track(VideoFrame(image=image, time_s=now_s)):
            return mouth.box, False
        top, left = image.shape[0] // 4, image.shape[1] // 4
        if mouth := zoomed.track(
            VideoFrame(image=image[top : 3 * top + 1, left : 3 * left + 1], time_s=now_s)
        ):
            x, y, width, height = mouth.box
            return (x + left, y + top, width, height), True
        return None, False
