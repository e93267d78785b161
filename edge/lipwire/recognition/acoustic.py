"""From what a stream has lately heard and seen to state scores, with each modality trusted as it deserves."""

import math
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
from lipwire.inputs import FRAME_S, FRAME_SAMPLES, HOP_SAMPLES, Use
from lipwire.model.schema import STATES_A_PHONE, Pass, Speech
from lipwire.recognition.holes import Holes
from lipwire.scoring.emissions import Emissions, EmissionScorer
from lipwire.search.tokens import HISTORY_FRAMES
from lipwire.vision.synchrony import Synchrony

KEEP_FRAMES = HISTORY_FRAMES + 576  # the longest utterance, its context, and one batch of input
_RECENT_FRAMES = 100  # the first pass weighs the lips on these, which hold a word and the noise before it
_REWEIGH_FRAMES = 8  # and does so this often: less than a syllable
# From believing no mismatch to believing it fully, by the sound's swing. A crowd is out of step too.
_MISMATCH_SWINGS_DB = (16, 24)
_LEAST_LIPS_SHARE = 0.1  # a mouth that is out of step, and would count for less than this, is left out
_SEEN_BEFORE_FRAMES = 12  # of a face that comes into view in mid-sentence, the first words would be a guess
_TAUGHT_LEAD_NATS = 2.0  # a frame; see `PassScorer`
_FLOOR_SCALE = 2.0  # the confusions are flatter than the Gaussians by about this much
_SILENT_NATS = -3.0  # a little more than that lead, so that no word is drawn out into silence
_CLEAR_VOICE_NATS = 11.0  # a frame of speech in quiet gets about 15, and one as loud as a crowd about 4
_FACE_MEMORY_S = 0.5  # a few pictures, even of a slow camera
_UNSENSED_NATS = -3.0  # a frame with neither sound nor picture may be a pause, but hardly part of a word


class Embedding(NamedTuple):
    features: Floats  # (frames, dimensions)
    centres: Floats  # (taught states, dimensions): where each expects them


class PhoneFit(NamedTuple):
    """Two measures of how well each frame fits each phone, in nats against the best."""

    goodness: Floats  # (frames, phone states), allowing for the usual confusions; 0 or less
    gaps: Floats  # (frames, phones), allowing for nothing; 0 or more


class Scores(NamedTuple):
    """Log-likelihood ratios to silence."""

    states: Floats  # (frames, states)
    loop: Floats  # (frames,): the free phone loop's, in which any state or silence may follow any other
    filler: Floats  # (frames,): that of the taught words' own filler
    embeddings: tuple[Embedding, ...] = ()
    fit: PhoneFit | None = None  # only in the second pass

    def take(self, rows: slice) -> "Scores":
        embeddings = tuple(Embedding(features[rows], centres) for features, centres in self.embeddings)
        fit = self.fit and PhoneFit(self.fit.goodness[rows], self.fit.gaps[rows])
        return Scores(self.states[rows], self.loop[rows], self.filler[rows], embeddings, fit)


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
        gaps = scores.loop[:, None] - phone_states.reshape(len(states), -1, STATES_A_PHONE).max(axis=2)
        floor = phone_states.max(axis=1, keepdims=True) + _FLOOR_SCALE * goodness
        np.maximum(phone_states, floor, out=phone_states)
        return scores._replace(states=states, fit=PhoneFit(goodness, gaps))


class AcousticModel:
    """A model's encoders and Gaussians, unpacked once and shared by every stream."""

    def __init__(self, speech: Speech) -> None:
        first, second = speech.first_pass, speech.second_pass
        self.speech = speech
        self.streaming = StreamingEncoder(first.encoder) if first and first.encoder else None
        self.encoder = Encoder(second.encoder, second.longest_frames) if second else None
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
        synchrony: Synchrony | None = None,
    ) -> None:
        self._model, self.sound, self.lips, self._holes = model, sound, lips, holes
        self._synchrony = synchrony
        self._running_share = range(0), 1.0  # the lips' in the first pass, and the frames that it stands for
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
        if sound and self.sees_a_face(stop) and stop not in self._running_share[0]:
            share = self.lips_share(stop - _RECENT_FRAMES, stop)
            self._running_share = range(stop, stop + _REWEIGH_FRAMES), share
        fused = self.with_lips(sound, start, stop, self._running_share[1])
        self.audio_weight = 1.0 if fused is sound else 1 - self._running_share[1] if sound else 0.0
        return fused

    def lips_share(self, start: int, stop: int) -> float:
        """How much the lips count in these frames: more in noise, and less if out of step with the sound.

        The synchrony's likelihood ratio scales their odds, but only down.
        """
        fusion, start = self._model.speech.fusion, max(start, 0)
        if not (self.sound and fusion):
            return 1.0
        swing = swing_db(self.sound.powers(start, max(stop - 1, 1)))
        share = 1 - fusion.audio_weight(swing)
        belief = float(np.interp(swing, _MISMATCH_SWINGS_DB, (0, 1)))
        if not (belief and self._synchrony):
            return share
        log_odds = self._synchrony.log_odds(self.sound.samples(start, stop), start)
        if log_odds >= 0:
            return share
        odds = share * math.exp(belief * log_odds)
        share = odds / (odds + 1 - share)
        return share if share >= _LEAST_LIPS_SHARE else 0.0

    def second_pass(self, start: int, stop: int) -> Scores:
        """The sound's best scores."""
        model = self._model
        assert self.sound and model.first_pass
        if model.encoder and model.second_pass:
            detail = self.detail(start, stop) if model.streaming and model.speech.taught_states else None
            scorer, raw = model.second_pass, model.encoder(self.sound.samples(start, stop))
        else:
            scorer, raw, detail = model.first_pass, _held(self.first_pass_features, start, stop), None
        return scorer.with_goodness(scorer(raw, detail))

    def first_pass_features(self, start: int, stop: int) -> Floats:
        assert self.sound
        return self._encoded.features(start, stop) if self._encoded else self.sound.spliced(start, stop)

    def detail(self, start: int, stop: int) -> Floats:
        """What taught words hear besides the second encoder, which drops much that English does not need."""
        assert self.sound
        return np.hstack([_held(one, start, stop) for one in (self.first_pass_features, self.sound.envelope)])

    def with_lips(self, sound: Scores | None, start: int, stop: int, share: float = 1.0) -> Scores:
        """Blended with that `share` of the lips, as far as they were seen."""
        speech, scorer = self._model.speech, self._model.lips
        if sound is None:
            unsensed = np.full((stop - start, len(speech.vocabulary.stay)), _UNSENSED_NATS, np.float32)
            sound, share = Scores(unsensed, silent := np.zeros(stop - start, np.float32), silent), 1.0
        if not (share and self.lips and scorer and (quality := self.lips.quality(start, stop)).any()):
            return sound
        features = scorer.featurise(self.lips.features(start, stop))
        seen, kept = scorer.score(features), 1 - np.float32(share) * quality
        # Phones have no lips, so to the camera a word that is only spelt looks like any filler.
        states = sound.states * kept[:, None] if share < 1 else sound.states.copy()
        states[:, : seen.shape[1]] = blend(sound, seen, 1 - share, quality)
        embeddings = *sound.embeddings, Embedding(features, scorer.centres)
        return Scores(states, sound.loop * kept, sound.filler * kept, embeddings, sound.fit)


def blend(sound: Scores, seen: Floats, audio_weight: float, quality: Floats | float = 1.0) -> Floats:
    """(frames, taught states) of a multi-stream HMM, whose weights change from frame to frame.

    The sound has its whole weight only where the phone loop hears a voice clearly. Noise takes some
    syllables and leaves others, and of those that it takes, the sound says that they were silence.
    """
    has_loop = sound.states.shape[1] > seen.shape[1]
    clarity = np.minimum(sound.loop / _CLEAR_VOICE_NATS, 1) if has_loop else np.ones_like(sound.loop)
    shares = (quality * (1 - audio_weight * clarity))[:, None]
    blended: Floats = sound.states[:, : seen.shape[1]] * (1 - shares) + seen * shares
    return blended


def _held(features: Callable[[int, int], Floats], start: int, stop: int) -> Floats:
    """The last frames have no look-ahead yet, and repeat the one before them."""
    ready = features(start, stop - cepstra.LOOKAHEAD_FRAMES)
    return ready[np.minimum(np.arange(stop - start), len(ready) - 1)]
