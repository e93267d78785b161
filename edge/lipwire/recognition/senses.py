"""What a stream has lately heard and seen, as state scores weighted by how far each sense is trusted."""

from typing import NamedTuple

import numpy as np

from lipwire.arrays import Floats
from lipwire.features import cepstra, lips
from lipwire.features.activity import swing_db
from lipwire.features.cepstra import SoundTrack
from lipwire.features.encoder import SILENCE_AXIS, Encoder
from lipwire.features.lips import LipTrack
from lipwire.inputs import Use
from lipwire.model.schema import Speech
from lipwire.scoring.emissions import EmissionScorer
from lipwire.search.tokens import HISTORY_FRAMES

KEEP_FRAMES = HISTORY_FRAMES + 576  # the longest utterance, its context, and one batch of input
SWING_FRAMES = 100  # two seconds hold both a word and the noise before it
_SEEN_BEFORE_FRAMES = 12
_UNSENSED_NATS = -8.0  # a frame with neither sound nor picture may be a pause, but hardly part of a word


class Scorers:
    """The model's streams, unpacked once and shared by every `Senses`."""

    def __init__(self, speech: Speech) -> None:
        self.speech = speech
        self.sound = speech.sound and EmissionScorer(speech.sound.emissions)
        self.lips = speech.lips and EmissionScorer(speech.lips.emissions)
        self.encoder = speech.second_pass and Encoder(speech.second_pass.encoder)
        self.encoded = speech.second_pass and EmissionScorer(speech.second_pass.emissions)


class View(NamedTuple):
    features: Floats  # (frames, dimensions)
    centres: Floats  # (states, dimensions): where each state expects them


class Rescored(NamedTuple):
    """A candidate's frames, looked at again."""

    scores: Floats  # (frames, states)
    first_pass: Floats  # the same, without the encoder
    views: list[View]  # one for each sense in use
    silence: Floats | None  # (frames,): the encoder's log odds that the nearest voice is silent


class Senses:
    def __init__(self, scorers: Scorers, use: Use) -> None:
        speech = scorers.speech
        self._scorers = scorers
        hears, sees = use is not Use.LIPS, use is not Use.AUDIO
        self.sound = SoundTrack(speech.sound.settings, KEEP_FRAMES) if hears and speech.sound else None
        self.lips = LipTrack(speech.lips.components, KEEP_FRAMES) if sees and speech.lips else None
        self.now = 0  # frames; the tracks may run ahead of it, and nothing may depend on that
        self.lost = range(0)  # the frames of the latest gap in the sound
        self.audio_weight = 1.0 if self.sound else 0.0
        self._batch = range(0), np.empty((0, 0), np.float32)

    def lookahead_frames(self, face_in_view: bool) -> int:
        return lips.LOOKAHEAD_FRAMES if self.lips and face_in_view else cepstra.LOOKAHEAD_FRAMES

    def heard(self, start: int, stop: int) -> bool:
        return self.sound is not None and not (start < self.lost.stop and self.lost.start < stop)

    def use(self, start: int, stop: int) -> Use | None:
        """The senses that covered these frames."""
        heard = self.heard(start, stop)
        if not (self.lips and self.lips.quality(start, stop).mean() >= 0.5):
            return Use.AUDIO if heard else None
        if heard:
            return Use.BOTH
        # Of a face that comes into view in mid-sentence, the first words could only be guessed.
        onset = max(start - _SEEN_BEFORE_FRAMES, 0)
        return Use.LIPS if self.lips.quality(onset, onset + 1).any() else None

    def first_pass(self, start: int, stop: int, *, hushed: bool) -> Floats:
        """(frames, states), for frames that follow those of the last call or nearly so."""
        sound = None
        if self.sound and self._scorers.sound and self.heard(start, stop):
            frames, scores = self._batch
            if start < frames.start or stop > frames.stop:  # score all that has come, in one product
                frames = range(start, self.sound.ready_frames)
                self._batch = frames, (scores := self._scorers.sound(self.sound.spliced(start, frames.stop)))
            sound = scores[start - frames.start : stop - frames.start]
            if hushed:  # or a steady hiss that resembles a word's last sound would draw the word out
                sound = np.minimum(sound, 0)
        return self._fuse([sound], start, stop, range(self.now - SWING_FRAMES, self.now - 1))[0]

    def second_pass(self, start: int, stop: int, use: Use) -> Rescored:
        scorers, views = self._scorers, []
        first = second = silence = None
        if self.sound and scorers.sound and use is not Use.LIPS:
            keenest, raw = scorers.sound, self.sound.spliced(start, stop)
            first = second = keenest(raw)
            if scorers.encoder and scorers.encoded and scorers.speech.second_pass:
                encoded = scorers.encoder(self.sound.samples(start, stop + cepstra.LOOKAHEAD_FRAMES))
                keenest, raw, silence = scorers.encoded, encoded[: stop - start], encoded[:, SILENCE_AXIS]
                second = first + np.float32(scorers.speech.second_pass.share) * (keenest(raw) - first)
            views.append(View(keenest.featurise(raw), keenest.centres))
        if self.lips and scorers.lips and use is not Use.AUDIO:
            views.append(View(scorers.lips.featurise(self.lips.spliced(start, stop)), scorers.lips.centres))
        scores, first_pass = self._fuse([second, first], start, stop, range(start, stop))
        return Rescored(scores, first_pass, views, silence)

    def _fuse(self, sounds: list[Floats | None], start: int, stop: int, judged_on: range) -> list[Floats]:
        """Each of the sound's scores, blended with the lips' by the noise in `judged_on` and the picture."""
        speech = self._scorers.speech
        quality = self.lips.quality(start, stop)[:, None] if self.lips else None
        if not (self.lips and self._scorers.lips and quality is not None and quality.any()):
            self.audio_weight = float(sounds[0] is not None)
            shape = stop - start, len(speech.vocabulary.stay)
            return [np.full(shape, _UNSENSED_NATS, np.float32) if one is None else one for one in sounds]
        seen = self._scorers.lips(self.lips.spliced(start, stop))
        weight = 0.0
        if self.sound and speech.fusion and sounds[0] is not None:
            weight = speech.fusion.audio_weight(
                swing_db(self.sound.powers(max(judged_on.start, 0), judged_on.stop))
            )
        lips_weights = np.float32(1 - weight) * quality
        self.audio_weight = 1 - float(lips_weights.mean()) if weight else 0.0
        return [
            lips_weights * seen + (1 - lips_weights) * (_UNSENSED_NATS if one is None else one)
            for one in sounds
        ]
