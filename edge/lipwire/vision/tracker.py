"""Pictures in, mouths out: when to look for faces, and which of them to read."""

import math
from dataclasses import replace

from lipwire.inputs import VideoFrame
from lipwire.vision.face import Face
from lipwire.vision.networks import Detector, Mesh, overlap
from lipwire.vision.quality import FreezeWatch
from lipwire.vision.types import MESH_INTERVAL_S, FaceParts, Mouth

_MOST_FACES = 3
_EAGER_FOR_S = 1.0  # a face that was just lost is likely to be back
_EAGER_SEARCH_S = 0.07
_EMPTY_SEARCH_S = 0.5
_NEWCOMER_SEARCH_S = 2.0
_BYSTANDER_MESH_S = 1.0
_SPEAKING = 0.1  # Face.activity above which a mouth is taken to be speaking
_LONGEST_GAP_S = 1.0


class MouthTracker:
    """Follows the mouth through the pictures of one camera or clip, given in order."""

    def __init__(self, parts: FaceParts, mesh_interval_s: float = MESH_INTERVAL_S) -> None:
        self._detector = Detector(parts.detector)
        self._mesh = Mesh(parts.mesh)
        self._mesh_interval_s = mesh_interval_s
        self.reset()

    def reset(self) -> None:
        """Forget everything but the networks, to start on another clip."""
        self._faces: list[Face] = []  # the first is the one being read
        self._faces_found = 0
        self._freeze = FreezeWatch()
        self._time_s = self._searched_s = self._seen_s = -math.inf

    def track(self, frame: VideoFrame) -> Mouth | None:
        """The mouth in this picture, or None if no face is in view."""
        if not 0 <= frame.time_s - self._time_s <= _LONGEST_GAP_S:
            self._faces, self._searched_s, self._seen_s = [], -math.inf, frame.time_s
        self._time_s = frame.time_s
        mouths: dict[Face, Mouth] = {}
        for face in self._faces:
            self._follow(face, frame, mouths)
        if self._search_is_due(mouths):
            self._search(frame, mouths)
        self._faces = list(mouths)
        if not mouths:
            return None
        self._seen_s = frame.time_s
        liveliest = max(self._faces, key=lambda face: face.activity)
        if liveliest.activity > _SPEAKING > 1.5 * self._faces[0].activity:
            self._faces.sort(key=lambda face: face is not liveliest)
        mouth = mouths[self._faces[0]]
        frozen = self._freeze.is_frozen(frame, mouth.crop)
        return replace(mouth, quality=0.0, frozen=True) if frozen else mouth

    def _follow(self, face: Face, frame: VideoFrame, mouths: dict[Face, Mouth]) -> None:
        mouth = face.follow(frame, _BYSTANDER_MESH_S if mouths else self._mesh_interval_s)
        if mouth and not any(overlap(face.square, other.square) for other in mouths):
            mouths[face] = mouth

    def _search_is_due(self, mouths: dict[Face, Mouth]) -> bool:
        waited_s = self._time_s - self._searched_s
        if mouths:
            return waited_s >= _NEWCOMER_SEARCH_S and next(iter(mouths)).activity < _SPEAKING
        eager = self._time_s - self._seen_s < _EAGER_FOR_S
        return bool(self._faces) or waited_s >= (_EAGER_SEARCH_S if eager else _EMPTY_SEARCH_S)

    def _search(self, frame: VideoFrame, mouths: dict[Face, Mouth]) -> None:
        self._searched_s = frame.time_s
        for square in self._detector.find(frame.image)[:_MOST_FACES]:
            if len(mouths) < _MOST_FACES and not any(overlap(square, face.square) for face in mouths):
                self._follow(Face(self._mesh, self._faces_found, square, frame.time_s), frame, mouths)
                self._faces_found += 1
