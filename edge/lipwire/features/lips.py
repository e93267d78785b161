"""The lip front end: mouth crops at any rate in, features on the sound's clock out.

Each picture is reduced to a shape: its principal components, and what a pretrained network makes of it. A
frame's features come from the shapes at seven times around it, so the camera's rate does not matter.
"""

from collections import deque
from functools import lru_cache

import numpy as np
from msgspec import Struct

from lipwire.arrays import Floats
from lipwire.features.ring_buffer import RingBuffer
from lipwire.inputs import FRAME_S
from lipwire.onnx_session import open_session

SPLICE_OFFSETS_S = np.linspace(-0.12, 0.12, 7)  # about a syllable
LOOKAHEAD_FRAMES = 10  # the splice, and 80 ms for a picture to arrive
NETWORK_FEATURES = 64
_NETWORK_SHAPE = 64
_MEAN_S = 2.0  # long against a word, short against a change of pose or light
_CHANGE_S = 0.08  # one picture back at the slowest camera that is of use
_BRIDGE_S = 0.13  # pictures nearer than this stand in for a missing one, which covers a drop at 12 a second
_NEW_FACE_S = 1.0  # after so long unseen, pose and light may be anything
_MOST_PICTURES_A_FRAME = 2

shared_session = lru_cache(maxsize=4)(open_session)  # training makes a track for every take


class LipNetwork(Struct, frozen=True):
    """Two ONNX graphs, which recipes/lips trains."""

    picture: bytes  # from a crop, its departure from the mean and its change, to a shape
    motion: bytes  # from seven shapes, to a frame's features and its embedding for the synchrony check


class LipFrontEnd(Struct, frozen=True, eq=False):
    components: Floats  # (pixels, any): principal axes of the user's own crops
    network: LipNetwork | None = None

    def __post_init__(self) -> None:
        if self.components.ndim != 2:
            raise ValueError("the lips' components are not a matrix")

    @property
    def width(self) -> int:
        """Of `LipTrack.features`."""
        return len(SPLICE_OFFSETS_S) * int(self.components.shape[1]) + NETWORK_FEATURES * bool(self.network)


class LipTrack:
    """Keeps the last `keep_frames` of mouths, and answers for any frames within them."""

    def __init__(self, front_end: LipFrontEnd, keep_frames: int) -> None:
        self._components = front_end.components
        self._picture = front_end.network and shared_session(front_end.network.picture, "lip network")
        self._motion = front_end.network and shared_session(front_end.network.motion, "lip network")
        keep = _MOST_PICTURES_A_FRAME * keep_frames
        self._times_s = RingBuffer(keep, np.zeros(()))
        self._qualities = RingBuffer(keep, np.zeros((), np.float32))
        self._principal = RingBuffer(keep, np.zeros(self._components.shape[1], np.float32))
        self._learnt = RingBuffer(keep, np.zeros(_NETWORK_SHAPE * bool(front_end.network), np.float32))
        self._latest: deque[tuple[float, Floats]] = deque()
        self._mean: Floats = np.zeros((), np.float32)
        self._mean_span_s = 0.0
        self._face = 0
        self.last_seen_s = -np.inf

    def add(self, crop: Floats, time_s: float, quality: float, face: int = 0) -> None:
        elapsed_s = time_s - self.last_seen_s
        if quality <= 0 or elapsed_s < FRAME_S / _MOST_PICTURES_A_FRAME:
            return
        crop = crop.astype(np.float32)
        # The paper subtracts the utterance's mean. Online, that is the mean so far, slowly forgotten.
        if elapsed_s > _NEW_FACE_S or face != self._face:
            self._mean, self._mean_span_s, self._face = crop, FRAME_S, face
            self._latest.clear()
        else:
            self._mean_span_s = min(self._mean_span_s + elapsed_s, _MEAN_S)
            self._mean = self._mean + (crop - self._mean) * np.float32(elapsed_s / self._mean_span_s)
        departure = crop - self._mean
        self._principal.append(departure.reshape(1, -1) @ self._components)
        if self._picture:
            planes = np.array([(crop, departure, self._change(crop, time_s))])
            self._learnt.append(self._picture.run(None, {"planes": planes})[0])
        self._times_s.append(np.array([time_s]))
        self._qualities.append(np.array([quality]))
        self.last_seen_s = time_s

    def quality(self, start: int, stop: int) -> Floats:
        """(frames,): how far to trust each frame; 0 where there is no picture."""
        if not self._times_s.end:
            return np.zeros(stop - start, np.float32)
        wanted_s = _centres_s(start, stop)
        nearest = np.rint(self._position(wanted_s)).astype(int)
        seen = np.abs(self._times_s.recent()[nearest] - wanted_s) <= _BRIDGE_S
        quality: Floats = self._qualities.recent()[nearest] * seen
        return quality

    def features(self, start: int, stop: int) -> Floats:
        """(frames, width): the spliced components, then the network's. Needs one picture at least."""
        principal = self._spliced(self._principal, start, stop)
        return (
            np.hstack((principal, self._run_motion("features", start, stop))) if self._motion else principal
        )

    def embeddings(self, start: int, stop: int) -> Floats:
        """(frames, any): the lips' side of the synchrony check. Needs the network, and one picture."""
        return self._run_motion("embeddings", start, stop)

    def powers(self, start: int, stop: int) -> Floats:
        """(frames,): how much the mouth moves, which is to lips what loudness is to sound."""
        shapes = self._at(self._principal, _centres_s(start - 2, stop + 2))
        powers: Floats = np.square(shapes[4:] - shapes[:-4]).mean(axis=1) + 1e-6
        return powers

    def _change(self, crop: Floats, time_s: float) -> Floats:
        """Since `_CHANGE_S` ago, or since the face was first seen."""
        latest, wanted_s = self._latest, time_s - _CHANGE_S
        latest.append((time_s, crop))
        if wanted_s <= latest[0][0]:
            return crop - latest[0][1]
        while latest[1][0] < wanted_s:
            latest.popleft()
        (earlier_s, earlier), (later_s, later) = latest[0], latest[1]
        return crop - earlier - (later - earlier) * np.float32((wanted_s - earlier_s) / (later_s - earlier_s))

    def _run_motion(self, output: str, start: int, stop: int) -> Floats:
        assert self._motion
        result: Floats = self._motion.run([output], {"shapes": self._spliced(self._learnt, start, stop)})[0]
        return result

    def _spliced(self, shapes: RingBuffer, start: int, stop: int) -> Floats:
        return self._at(shapes, _centres_s(start, stop)[:, None] + SPLICE_OFFSETS_S).reshape(stop - start, -1)

    def _position(self, wanted_s: Floats) -> Floats:
        """Fractional indices into the recent pictures, held at both ends."""
        times_s = self._times_s.recent()
        return np.interp(wanted_s, times_s, np.arange(len(times_s)))

    def _at(self, shapes: RingBuffer, wanted_s: Floats) -> Floats:
        position, rows = self._position(wanted_s), shapes.recent()
        earlier, later = rows[position.astype(int)], rows[np.ceil(position).astype(int)]
        between: Floats = earlier + (later - earlier) * (position % 1).astype(np.float32)[..., None]
        return between


def _centres_s(start: int, stop: int) -> Floats:
    return (np.arange(start, stop) + 0.5) * FRAME_S
