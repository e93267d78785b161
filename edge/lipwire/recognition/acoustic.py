"""From what a stream has lately heard and seen to state scores, with each modality trusted as it deserves."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lipwire.arrays import Floats
from lipwire.errors import InputError
from lipwire.features import cepstra
from lipwire.features.activity import swing_db
from lipwire.features.cepstra import ENVELOPE_WIDTH, SPLICE_WINDOWS, SoundTrack
from lipwire.features.encoder import EncodedTrack, Encoder, StreamingEncoder
from lipwire.features.lips import LOOKAHEAD_FRAMES as LIPS_LOOKAHEAD_FRAMES
from lipwire.features.lips import LipTrack
from lipwire.inputs import FRAME_S, FRAME_SAMPLES, HOP_FRAMES, HOP_SAMPLES, Use
from lipwire.model.schema import Pass, Speech
from lipwire.recognition.holes import Holes
from lipwire.scoring.emissions import Emissions, EmissionScorer
from lipwire.search.tokens import HISTORY_FRAMES

KEEP_FRAMES = HISTORY_FRAMES + 576  # the longest utterance, its context, and one batch of input
_SWING_FRAMES = 100  # two seconds hold both a word and the noise before it
_SEEN_BEFORE_FRAMES = 12  # of a face that comes into view in mid-sentence, the first words would be a guess
_TAUGHT_LEAD_NATS = 2.0
_FLOOR_SCALE = 2.0  # the confusions are flatter than the Gaussians by about this much
_SILENT_NATS = -3.0  # a little more than that lead, so that no word is drawn out into silence
_FACE_MEMORY_S = 0.5
_UNSENSED_NATS = -3.0  # a frame with neither sound nor picture may be a pause, but hardly part of a word


class Embedding(NamedTuple):
    features: Floats  # (frames, dimensions)
    centres: Floats  # (taught states, dimensions): where each expects them


class Scores(NamedTuple):
    """Log-likelihood ratios to silence."""

    states: Floats  # (frames, states)
    loop: Floats  # (frames,): the free phone loop's, in which any state or silence may follow any other
    filler: Floats  # (frames,): that of the taught words' own filler
    embeddings: tuple[Embedding, ...] = ()
    goodness: Floats | None = None  # (frames, phone states): see `PassScorer.with_goodness`

    def take(self, rows: slice) -> "Scores":
        embeddings = tuple(Embedding(features[rows], centres) for features, centres in self.embeddings)
        goodness = None if self.goodness is None else self.goodness[rows]
        return Scores(self.states[rows], self.loop[rows], self.filler[rows], embeddings, goodness)


class PassScorer:
    """Puts taught words and phones on one scale.

    The phone model says whether a frame is speech at all, and the taught states share that out between them.
    However well the best of them fits its own voice, it beats the phone loop only by `_TAUGHT_LEAD_NATS`, or
    a taught word would win over any typed word that is a little like it.
    """

    def __init__(self, one: Pass) -> None:
        self._phones = one.phones and EmissionScorer(one.phones)
        self._words = one.words and EmissionScorer(one.words)
        self._confusions = None if one.confusions is None else one.confusions.astype(np.float32)

    def __call__(self, raw: Floats, detail: Floats | None = None) -> Scores:
        if self._phones:
            phones = self._phones(raw)
            speech = phones.max(axis=1)
            loop = np.maximum(speech, 0)
        if not self._words:
            return Scores(phones, loop, loop)
        features = self._words.featurise(raw if detail is None else np.hstack((raw, detail)))
        words, embeddings = self._words.score(features), (Embedding(features, self._words.centres),)
        if not self._phones:
            return Scores(words, silent := np.zeros(len(raw), np.float32), silent, embeddings)
        filler = np.maximum(speech, _SILENT_NATS) - np.maximum(words.max(axis=1) - _TAUGHT_LEAD_NATS, 0)
        return Scores(np.concatenate((words + filler[:, None], phones), axis=1), loop, filler, embeddings)

    def with_goodness(self, scores: Scores) -> Scores:
        """Goodness of pronunciation: each phone state against the best, allowing for the usual confusions.

        The Gaussians' tails are far too sure. This way JH heard as CH costs little, and HH heard as M a lot.
        It also floors the states' scores, so that one odd phone cannot sink a whole phrase.
        """
        if self._confusions is None:
            return scores
        phones = np.pad(scores.states[:, 1 - len(self._confusions) :], ((0, 0), (0, 1)))
        smoothed = np.log(np.exp(phones - scores.loop[:, None]) @ self._confusions)
        goodness = smoothed[:, :-1] - smoothed.max(axis=1, keepdims=True)
        states = scores.states.copy()
        phone_states = states[:, -goodness.shape[1] :]
        floor = phone_states.max(axis=1, keepdims=True) + _FLOOR_SCALE * goodness
        np.maximum(phone_states, floor, out=phone_states)
        return scores._replace(states=states, goodness=goodness)


class AcousticModel:
    """A model's encoders and Gaussians, unpacked once and shared by every stream."""

    def __init__(self, speech: Speech) -> None:
        first, second = speech.first_pass, speech.second_pass
        self.speech = speech
        self.streaming = StreamingEncoder(first.encoder) if first and first.encoder else None
        self.encoder = second and Encoder(second.encoder, second.longest_frames)
        self.first_pass = first and PassScorer(first)
        self.second_pass = second and PassScorer(second)
        self.lips = speech.lips and EmissionScorer(speech.lips.words)
        widths: list[tuple[Emissions | None, int]] = []
        streamed = len(self.streaming.blank) if self.streaming else 0
        if first:
            widths += [
                (bank, streamed or SPLICE_WINDOWS * first.settings.cepstra)
                for bank in (first.phones, first.words)
            ]
        if second and self.encoder:
            encoded = self.encoder(np.zeros(8 * FRAME_SAMPLES, np.float32)).shape[1]
            widths += [
                (second.phones, encoded),
                (second.words, encoded + (streamed and streamed + ENVELOPE_WIDTH)),
            ]
        if any(bank and bank.shape[0] != width for bank, width in widths):
            raise InputError("the model's Gaussians do not match its encoders. Export the model again.")

    def sound_track(self, keep_frames: int = KEEP_FRAMES) -> SoundTrack | None:
        return SoundTrack(self.speech.first_pass.settings, keep_frames) if self.speech.first_pass else None

    def decodable_of(self, samples: Floats) -> "Decodable":
        """Of a whole clip, with silence after it to fill the last hop and the look-ahead."""
        padded = np.pad(samples, (0, -len(samples) % HOP_SAMPLES + cepstra.LOOKAHEAD_FRAMES * FRAME_SAMPLES))
        track = self.sound_track(len(padded) // FRAME_SAMPLES)
        assert track
        track.add(padded)
        return Decodable(self, track, None, Holes(), len(padded) // FRAME_SAMPLES)


class Decodable:
    """One stream's recent past, as scores. The tracks may run ahead of the clock; nothing depends on that."""

    def __init__(
        self,
        model: AcousticModel,
        sound: SoundTrack | None,
        lips: LipTrack | None,
        holes: Holes,
        keep_frames: int = KEEP_FRAMES,
    ) -> None:
        self._model, self.sound, self.lips, self._holes = model, sound, lips, holes
        self._encoded = (
            self.sound and model.streaming and EncodedTrack(model.streaming, self.sound, keep_frames)
        )
        self.audio_weight = float(self.sound is not None)
        self._batch: tuple[range, Scores | None] = range(0), None

    def restart(self, frame: int) -> None:
        """After a sleep."""
        self._batch = range(0), None
        if self._encoded:
            self._encoded.restart(frame)

    def sees_a_face(self, now: int) -> bool:
        return self.lips is not None and self.lips.last_seen_s > now * FRAME_S - _FACE_MEMORY_S

    def lookahead_frames(self, now: int) -> int:
        return LIPS_LOOKAHEAD_FRAMES if self.sees_a_face(now) else cepstra.LOOKAHEAD_FRAMES

    def use(self, start: int, stop: int) -> Use | None:
        """The modalities that covered these frames."""
        heard = self.sound is not None and not self._holes.lost_within(start, stop)
        if not (self.lips and self.lips.quality(start, stop).mean() >= 0.5):
            return Use.AUDIO if heard else None
        if heard:
            return Use.BOTH
        onset = max(start - _SEEN_BEFORE_FRAMES, 0)
        return Use.LIPS if self.lips.quality(onset, onset + 1).any() else None

    def powers(self, use: Use) -> Callable[[int, int], Floats]:
        """Loudness, or for lips alone the mouth's movement."""
        track = self.lips if use is Use.LIPS else self.sound
        assert track
        return track.powers

    def first_pass(self, start: int, stop: int) -> Scores:
        """For frames that follow those of the last call, or nearly so."""
        sound, scorer = None, self._model.first_pass
        if self.sound and scorer and not self._holes.lost_within(start, stop):
            frames, scores = self._batch
            if scores is None or start < frames.start or stop > frames.stop:  # all that has come, at once
                frames = range(start, self.sound.ready_frames)
                self._batch = frames, (scores := scorer(self.first_pass_features(start, frames.stop)))
            sound = scores.take(slice(start - frames.start, stop - frames.start))
        fused, self.audio_weight = self._fuse(sound, start, stop, range(stop - _SWING_FRAMES, stop))
        return fused

    def second_pass(self, start: int, stop: int, use: Use, trust_in_lips: float = 1.0) -> Scores:
        """The best scores that there are. `trust_in_lips` is the chance that this mouth made this sound."""
        model, sound = self._model, None
        if self.sound and model.first_pass and use is not Use.LIPS:
            if model.encoder and model.second_pass:
                detail = self.detail(start, stop) if model.streaming and model.speech.taught_states else None
                scorer, raw = model.second_pass, model.encoder(self.sound.samples(start, stop))
            else:
                scorer, raw, detail = model.first_pass, _held(self.first_pass_features, start, stop), None
            sound = scorer.with_goodness(scorer(raw, detail))
            if use is Use.AUDIO:
                return sound
        return self._fuse(sound, start, stop, range(start, stop - HOP_FRAMES), trust_in_lips)[0]

    def first_pass_features(self, start: int, stop: int) -> Floats:
        assert self.sound
        return self._encoded.features(start, stop) if self._encoded else self.sound.spliced(start, stop)

    def detail(self, start: int, stop: int) -> Floats:
        """What taught words hear besides the second encoder, which drops much that English does not need."""
        assert self.sound
        return np.hstack([_held(one, start, stop) for one in (self.first_pass_features, self.sound.envelope)])

    def _fuse(
        self, sound: Scores | None, start: int, stop: int, judged_on: range, trust_in_lips: float = 1.0
    ) -> tuple[Scores, float]:
        """Blended with the lips by the noise in `judged_on` and by the picture; and the sound's weight."""
        speech, scorer, weight = self._model.speech, self._model.lips, 0.0
        if sound is None:
            unsensed = np.full((stop - start, len(speech.vocabulary.stay)), _UNSENSED_NATS, np.float32)
        heard = sound or Scores(unsensed, np.zeros_like(unsensed[:, 0]), np.zeros_like(unsensed[:, 0]))
        if not (self.lips and scorer and (quality := self.lips.quality(start, stop)).any()):
            return heard, float(sound is not None)
        if sound and self.sound and speech.fusion:
            powers = self.sound.powers(max(judged_on.start, 0), max(judged_on.stop, 1))
            weight = speech.fusion.audio_weight(swing_db(powers))
        shares = np.float32((1 - weight) * trust_in_lips) * quality
        features = scorer.featurise(self.lips.features(start, stop))
        # Phones have no lips, so to the camera a word that is only spelt looks like any filler.
        states = heard.states * (1 - shares[:, None]) if sound else heard.states
        taught = slice(speech.taught_states)
        states[:, taught] = heard.states[:, taught] * (1 - shares[:, None]) + shares[:, None] * scorer.score(
            features
        )
        embeddings = *heard.embeddings, Embedding(features, scorer.centres)
        fused = Scores(
            states, heard.loop * (1 - shares), heard.filler * (1 - shares), embeddings, heard.goodness
        )
        return fused, 1 - float(shares.mean()) if sound else 0.0


def _held(features: Callable[[int, int], Floats], start: int, stop: int) -> Floats:
    """The last frames have no look-ahead yet, and repeat the one before them."""
    ready = features(start, stop - cepstra.LOOKAHEAD_FRAMES)
    return ready[np.minimum(np.arange(stop - start), len(ready) - 1)]
