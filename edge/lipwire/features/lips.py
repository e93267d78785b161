"""Mouth crops at any rate in; principal components on the sound's clock out."""

import numpy as np

from lipwire.arrays import Floats
from lipwire.features.tape import Tape
from lipwire.inputs import FRAME_S

SPLICE_OFFSETS_S = np.linspace(-0.12, 0.12, 7)
LOOKAHEAD_FRAMES = 10  # the splice, and 80 ms for a picture to arrive
_MEAN_S = 2.0  # long against a word, short against a change of pose or light
_BRIDGE_S = 0.13  # pictures nearer than this stand in for a missing one, which covers a drop at 12 a second
_NEW_FACE_S = 1.0
_MOST_PICTURES_A_FRAME = 2


class LipTrack:
    """Keeps the last `keep_frames` of mouths, and answers for any frames within them."""

    def __init__(self, components: Floats, keep_frames: int) -> None:
        """`components` is (pixels, dimensions)."""
        self._components = components
        keep = _MOST_PICTURES_A_FRAME * keep_frames
        self._times_s = Tape(keep, np.zeros(()))
        self._qualities = Tape(keep, np.zeros((), np.float32))
        self._shapes = Tape(keep, np.zeros(components.shape[1], np.float32))
        self._mean: Floats = np.zeros(components.shape[1], np.float32)
        self._mean_span_s = 0.0
        self._face = 0
        self.last_seen_s = -np.inf

    def add(self, crop: Floats, time_s: float, quality: float, face: int = 0) -> None:
        elapsed_s = time_s - self.last_seen_s
        if quality <= 0 or elapsed_s < FRAME_S / _MOST_PICTURES_A_FRAME:
            return
        shape = crop.ravel() @ self._components
        # The paper subtracts the utterance's mean. Online, that is the mean so far, slowly forgotten.
        if elapsed_s > _NEW_FACE_S or face != self._face:
            self._mean, self._mean_span_s, self._face = shape, FRAME_S, face
        else:
            self._mean_span_s = min(self._mean_span_s + elapsed_s, _MEAN_S)
            self._mean = self._mean + (shape - self._mean) * np.float32(elapsed_s / self._mean_span_s)
        self._shapes.append((shape - self._mean)[None])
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

    def spliced(self, start: int, stop: int) -> Floats:
        """(frames, 7·dimensions): the mouth's shape around each frame. Needs one picture at least."""
        return self._shapes_at(_centres_s(start, stop)[:, None] + SPLICE_OFFSETS_S).reshape(stop - start, -1)

    def powers(self, start: int, stop: int) -> Floats:
        """(frames,): how much the mouth moves, which is to lips what loudness is to sound."""
        wanted_s = _centres_s(start, stop)
        change = self._shapes_at(wanted_s + 2 * FRAME_S) - self._shapes_at(wanted_s - 2 * FRAME_S)
        powers: Floats = np.square(change).mean(axis=1) + 1e-6
        return powers

    def _position(self, wanted_s: Floats) -> Floats:
        """Fractional indices into the recent pictures, held at both ends."""
        times_s = self._times_s.recent()
        return np.interp(wanted_s, times_s, np.arange(len(times_s)))

    def _shapes_at(self, wanted_s: Floats) -> Floats:
        position, shapes = self._position(wanted_s), self._shapes.recent()
        earlier, later = shapes[position.astype(int)], shapes[np.ceil(position).astype(int)]
        between: Floats = earlier + (later - earlier) * (position % 1).astype(np.float32)[..., None]
        return between


def _centres_s(start: int, stop: int) -> Floats:
    return (np.arange(start, stop) + 0.5) * FRAME_S
