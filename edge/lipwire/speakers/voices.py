"""The enrolled speakers, and the naming of whoever spoke."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from lipwire.arrays import Floats, Ints
from lipwire.errors import InputError
from lipwire.inputs import SAMPLE_RATE
from lipwire.scoring.gaussians import Mixtures, MixtureScorer
from lipwire.speakers.compensation import in_noise, select
from lipwire.speakers.frames import CEPSTRA, SLOPES, WARPS, Utterance, band_powers, loudest, pieces
from lipwire.speakers.network import Network, unit, voiceprint

SWING_KNOTS_DB = (15.0, 25.0, 35.0)  # loud noise, some noise, quiet. What follows has a value at each.
_MIXTURE_WEIGHTS = (0.04, 0.05, 0.12)  # cosine a nat: noise hurts mixtures more than voiceprints
_NOISE_DISCOUNTS_DB = (3.0, 7.0, 15.0)  # the quietest frames hold weak speech too, and in quiet little else

_MARGIN_S = 0.1  # a word's weak start and end lie just outside its span
_SENTENCE_FRAMES = 300  # the mixtures are less sure of anything shorter, and count for less
_ATTENTION = 10  # how strongly a speaker's voiceprints that resemble the utterance outweigh the rest
_SHORTLIST = 10  # only the closest speakers have their mixtures scored, so a crowd costs little more
_ANYONE_WEIGHT = 3  # the background model counts as this many rivals
_FRAME_NATS = (-3.0, 6.0)  # the most that one frame can say against a speaker, and for one


class Voices(Struct, frozen=True, eq=False):
    names: tuple[str, ...]
    network: Network
    prints: Floats  # (voiceprints, views · width), of unit length
    owners: Ints  # (voiceprints,): ascending indices into `names`
    mixtures: Mixtures  # one for each speaker, and last the background model
    thresholds: Floats  # the score that earns a name, at each of SWING_KNOTS_DB

    def __post_init__(self) -> None:
        count = len(self.names)
        if len(set(self.names)) != count or not all(self.names):
            raise ValueError("a speaker's name is empty or repeated")
        width = len(WARPS) * len(self.network.biases[-1])
        if self.owners.dtype.kind != "i" or self.prints.shape != (*self.owners.shape, width):
            raise ValueError("the voiceprints do not fit the speaker network")
        if set(self.owners.flat) != set(range(count)) or (np.diff(self.owners) < 0).any():
            raise ValueError("the speakers do not match their voiceprints")
        if len(self.mixtures.sizes) != count + 1 or self.mixtures.means.shape[1] != CEPSTRA + SLOPES:
            raise ValueError("the speakers do not match their mixtures")
        if self.thresholds.shape != (len(SWING_KNOTS_DB),):
            raise ValueError("the speaker thresholds are incomplete")

    def without(self, name: str) -> "Voices":
        if name not in self.names:
            raise InputError(f"nobody called {name!r} is enrolled. Choose from: {', '.join(self.names)}.")
        leaving = self.names.index(name)
        return replace(
            self,
            names=self.names[:leaving] + self.names[leaving + 1 :],
            prints=self.prints[self.owners != leaving],
            owners=(self.owners - (self.owners > leaving))[self.owners != leaving],
            mixtures=select(self.mixtures, np.delete(np.arange(len(self.names) + 1), leaving)),
        )


class Naming(NamedTuple):
    """`nearest` is the best enrolled speaker; `speaker` is the same, or None for someone unknown."""

    nearest: str | None
    speaker: str | None


class SpeakerNamer:
    """Holds no state between calls, so streams can share one."""

    def __init__(self, voices: Voices) -> None:
        self._voices = voices
        self._first_prints = np.searchsorted(voices.owners, np.arange(len(voices.names)))

    def name(self, samples: Floats, words: Sequence[tuple[float, float]] = ()) -> Naming:
        """Who speaks in this 16 kHz sound. Nobody is nearest to silence or to steady noise.

        `words` are the starts and ends, in seconds and in order, of the words that a recognizer found in it.
        """
        if words:
            start_s, end_s = max(words[0][0] - _MARGIN_S, 0), words[-1][1] + _MARGIN_S
            samples = samples[round(start_s * SAMPLE_RATE) : round(end_s * SAMPLE_RATE)]
        utterance = Utterance(band_powers(loudest(pieces(samples))))
        if not (self._voices.names and utterance.has_speech):
            return Naming(None, None)
        index, score = self.best(utterance)
        nearest = self._voices.names[index]
        threshold = np.interp(utterance.swing_db, SWING_KNOTS_DB, self._voices.thresholds)
        return Naming(nearest, nearest if score >= threshold else None)

    def best(self, utterance: Utterance, absent: int | None = None) -> tuple[int, float]:
        """The likeliest speaker and their score, as if speaker `absent` had never enrolled."""
        cosines = self._cosines(utterance)
        ranking = np.argsort(-cosines)
        shortlist = ranking[ranking != absent][:_SHORTLIST]
        weight = np.interp(utterance.swing_db, SWING_KNOTS_DB, _MIXTURE_WEIGHTS)
        weight *= min(1, len(utterance.powers) / _SENTENCE_FRAMES) ** 0.7
        scores = cosines[shortlist] + weight * self._likelihood_ratios(utterance, shortlist)
        return int(shortlist[scores.argmax()]), float(scores.max())

    def _cosines(self, utterance: Utterance) -> Floats:
        """With a blend of each speaker's voiceprints: for a command, mostly their takes of that word."""
        heard, prints = voiceprint(self._voices.network.embed(utterance)), self._voices.prints
        weighted = prints * np.exp(_ATTENTION * (prints @ heard))[:, None]
        cosines: Floats = unit(np.add.reduceat(weighted, self._first_prints)) @ heard
        return cosines

    def _likelihood_ratios(self, utterance: Utterance, speakers: Ints) -> Floats:
        """Nats a frame by which each speaker's mixture beats a blend of the others and the background."""
        bank = select(self._voices.mixtures, np.append(speakers, len(self._voices.names)))
        noise = utterance.noise(float(np.interp(utterance.swing_db, SWING_KNOTS_DB, _NOISE_DISCOUNTS_DB)))
        logs = MixtureScorer(in_noise(bank, noise))(utterance.cepstra())
        likelihoods = np.exp(logs - logs.max(axis=1, keepdims=True), dtype=float)
        own, anyone = likelihoods[:, :-1], _ANYONE_WEIGHT * likelihoods[:, -1:]
        rivals = (own @ (1 - np.eye(len(speakers))) + anyone) / (len(speakers) - 1 + _ANYONE_WEIGHT)
        ratios: Floats = np.clip(np.log(own / rivals), *_FRAME_NATS).mean(axis=0)
        return ratios
