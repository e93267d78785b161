"""Audio-visual synchrony: whether this mouth made this sound, and how far apart the two clocks are.

Two networks embed each frame of the lips and of the sound. They are trained so that the dot product is the
log likelihood ratio of one talker against two, which falls to nothing where noise hides the voice.
"""

import math
from collections import deque

import numpy as np
from msgspec import Struct

from lipwire.arrays import Floats
from lipwire.features.lips import NETWORK_FEATURES, LipFrontEnd, LipNetwork, LipTrack, shared_session
from lipwire.features.spectrum import SHIFT_SAMPLES, WINDOW_SAMPLES, mel_filters, power_spectra
from lipwire.inputs import FRAME_S, FRAME_SAMPLES
from lipwire.vision.types import CROP_SHAPE, Mouth

MARGIN_FRAMES = 15  # of sound to give on each side of an utterance: lips move before a word and after it
_BANDS = mel_filters(24, 100, 7000)  # too coarse to show the pitch, which lips say nothing of
_FEWEST_FRAMES = 15  # less than one syllable shows no rhythm
_LEAST_SEEN = 0.5  # of an utterance, to vouch for it
_SLACK_FRAMES = 2  # talkers' own timing and a camera's jitter come to about 40 ms
_SEARCH_FRAMES = 16  # USB cameras and sound cards are up to 0.3 s apart
_CLEAR_LOG_ODDS = 2.0  # the best of so many lags is often above 0 by chance
_AGREEING_UTTERANCES = 3
_REMEMBERED_UTTERANCES = 15


class SynchronyModel(Struct, frozen=True):
    lips: LipNetwork
    sound: bytes  # an ONNX graph, from band powers to embeddings
    scale: float  # from summed dot products to log odds, as calibrated on faces that the networks never saw
    bias: float  # added for each frame in view
    threshold: float  # the log odds that `require_lips` asks for
    least_movement: float  # and the movement, since in noise a resting mouth is hard to contradict

    def __post_init__(self) -> None:
        if not math.isfinite(self.scale + self.bias + self.threshold + self.least_movement):
            raise ValueError("the synchrony check is out of range")


def band_powers(samples: Floats) -> Floats:
    """(frames, 24), for each whole frame of the samples."""
    frames = len(samples) // FRAME_SAMPLES
    spectra = power_spectra(np.pad(samples, (WINDOW_SAMPLES - SHIFT_SAMPLES) // 2, "reflect"))
    powers: Floats = (spectra[: 2 * frames] @ _BANDS).reshape(frames, 2, -1).sum(axis=1)
    return powers


class Synchrony:
    """A stream's recent mouths, on the sound's clock. Each question is of `samples` from frame `start`."""

    def __init__(
        self,
        model: SynchronyModel,
        front_end: LipFrontEnd | None,
        keep_frames: int,
        offset_s: float | None = None,
    ) -> None:
        """`lips` tracks the lipreader's `front_end`, if there is one.

        `offset_s` is how much later than its sound a picture is stamped; None to estimate it.
        """
        self._model = model
        self._sound = shared_session(model.sound, "synchrony network")
        self.lips = LipTrack(front_end, keep_frames) if front_end else None
        if self.lips and front_end and front_end.network == model.lips:  # then it runs once for both
            self._track = self.lips
        else:
            no_components = np.zeros((math.prod(CROP_SHAPE), 0), np.float32)
            self._track = LipTrack(LipFrontEnd(no_components, model.lips), keep_frames)
        self.offset_s = offset_s or 0.0
        self._estimating = offset_s is None
        self._estimates_s: deque[float] = deque(maxlen=_REMEMBERED_UTTERANCES)

    def see(self, mouth: Mouth) -> None:
        for track in {self._track, self.lips or self._track}:
            track.add(mouth.crop, mouth.time_s - self.offset_s, mouth.quality, mouth.face)

    def log_odds(self, samples: Floats, start: int) -> float:
        """That the mouth made the sound, from even odds: near 0 if nothing can be told."""
        scores = self._scores_by_lag(samples, start, _SLACK_FRAMES)
        return float(np.logaddexp.reduce(scores)) - math.log(len(scores))

    def movement(self, samples: Floats, start: int) -> float:
        """The spread of the network's features, which are trained to ignore a sensor's noise and a sway."""
        features = self._track.features(start, start + len(samples) // FRAME_SAMPLES)[:, -NETWORK_FEATURES:]
        return math.sqrt(features.var(axis=0).mean())

    def passes(self, samples: Floats, start: int) -> bool:
        """What `require_lips` asks of an utterance and its margins."""
        frames = len(samples) // FRAME_SAMPLES
        if frames < _FEWEST_FRAMES or self._track.quality(start, start + frames).mean() < _LEAST_SEEN:
            return False
        moved = self.movement(samples, start) >= self._model.least_movement
        return moved and self.log_odds(samples, start) > self._model.threshold

    def estimate_offset_s(self, samples: Floats, start: int) -> float | None:
        """From one utterance, within 0.3 s of the present offset; None if it is unclear."""
        scores = self._scores_by_lag(samples, start, _SEARCH_FRAMES)
        best = int(scores.argmax())
        if scores[best] < _CLEAR_LOG_ODDS or best in (0, len(scores) - 1):
            return None
        return self.offset_s + (best - _SEARCH_FRAMES) * FRAME_S

    def learn_offset(self, samples: Floats, start: int) -> None:
        """The offset moves only when several utterances agree on another."""
        if not self._estimating or (estimate_s := self.estimate_offset_s(samples, start)) is None:
            return
        self._estimates_s.append(estimate_s)
        middle_s, slack_s = float(np.median(self._estimates_s)), (_SLACK_FRAMES + 0.1) * FRAME_S
        agreeing = sum(abs(other_s - middle_s) < slack_s for other_s in self._estimates_s)
        sure = agreeing >= max(_AGREEING_UTTERANCES, 2 / 3 * len(self._estimates_s))
        if sure and abs(middle_s - self.offset_s) > slack_s:
            self.offset_s = middle_s

    def _scores_by_lag(self, samples: Floats, start: int, most_lag: int) -> Floats:
        """The log odds if the pictures are late by each number of frames from -most_lag to most_lag."""
        frames, lags = len(samples) // FRAME_SAMPLES, range(2 * most_lag + 1)
        first, last = start - most_lag, start + frames + most_lag
        if frames < _FEWEST_FRAMES or not (seen := self._track.quality(first, last)).any():
            return np.zeros(len(lags))
        lips = self._track.embeddings(first, last) * seen[:, None]
        sound = self._sound.run(None, {"powers": band_powers(samples)[None]})[0][0]
        sums = np.array([np.vdot(lips[lag : lag + frames], sound) for lag in lags])
        scores: Floats = self._model.scale * sums + self._model.bias * seen[most_lag:][:frames].sum()
        return scores
