"""The camera's side of a stream: from pictures to mouths."""

from typing import TYPE_CHECKING

from lipwire.inputs import VideoFrame
from lipwire.vision.types import FaceParts, Mouth

if TYPE_CHECKING:
    from lipwire.vision.tracker import MouthTracker

_IN_VIEW_S = 0.5  # a few pictures, even of a slow camera


class VideoFrontEnd:
    def __init__(self, face: FaceParts, mesh_interval_s: float) -> None:
        self._face = face
        self._mesh_interval_s = mesh_interval_s
        self._tracker: MouthTracker | None = None
        self._latest: Mouth | None = None

    def see(self, picture: VideoFrame | Mouth) -> Mouth | None:
        mouth = picture if isinstance(picture, Mouth) else self._track(picture)
        self._latest = mouth or self._latest
        return mouth

    def in_view(self, now_s: float) -> Mouth | None:
        return self._latest if self._latest and self._latest.time_s > now_s - _IN_VIEW_S else None

    def _track(self, picture: VideoFrame) -> Mouth | None:
        if self._tracker is None:
            from lipwire.vision.tracker import MouthTracker  # OpenCV costs memory until a picture comes

            self._tracker = MouthTracker(self._face, self._mesh_interval_s)
        return self._tracker.track(picture)
