"""Speakers as voiceprints and cepstral mixtures, with thresholds that depend on the noise."""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from lipwire.arrays import Floats, Ints
from lipwire.inputs import SAMPLE_RATE
from lipwire.scoring.gaussians import Mixtures, MixtureScorer
from lipwire.speakers.bands import band_powers
from lipwire.speakers.banks import likelihood_ratios, select
from lipwire.speakers.format_1.compensation import in_noise
from lipwire.speakers.format_1.frames import CEPSTRA, SLOPES, WARPS, Utterance
from lipwire.speakers.format_1.network import Network, voiceprint
from lipwire.speakers.network import unit
from lipwire.speakers.speech import Spans

SWING_KNOTS_DB = (15.0, 25.0, 35.0)  # loud noise, some noise, quiet. What follows has a value at each.
_MIXTURE_WEIGHTS = (0.04, 0.05, 0.12)  # cosine a nat: noise hurts mixtures more than voiceprints
_NOISE_DISCOUNTS_DB = (3.0, 7.0, 15.0)  # the quietest frames hold weak speech too, and in quiet little else

_MARGIN_S = 0.1  # a word's weak start and end lie just outside its span
_SENTENCE_FRAMES = 300  # the mixtures are less sure of anything shorter, and count for less
_ATTENTION = 10  # how strongly a speaker's voiceprints that resemble the utterance outweigh the rest
_SHORTLIST = 10  # only the closest speakers have their mixtures scored, so a crowd costs little more


class Format1Gallery(Struct, frozen=True, eq=False):
    names: tuple[str, ...]
    network: Network
    prints: Floats  # (voiceprints, views · width), of unit length
    owners: Ints  # (voiceprints,): ascending indices into `names`
    mixtures: Mixtures  # one for each speaker, and last the background model
    thresholds: Floats  # the score that earns a name, at each of SWING_KNOTS_DB

    def __post_init__(self) -> None:
        count = len(self.names)
        width = len(WARPS) * len(self.network.biases[-1])
        if self.owners.dtype.kind != "i" or self.prints.shape != (*self.owners.shape, width):
            raise ValueError("the voiceprints do not fit the speaker network")
        if set(self.owners.flat) != set(range(count)) or (np.diff(self.owners) < 0).any():
            raise ValueError("the speakers do not match their voiceprints")
        if len(self.mixtures.sizes) != count + 1 or self.mixtures.means.shape[1] != CEPSTRA + SLOPES:
            raise ValueError("the speakers do not match their mixtures")
        if self.thresholds.shape != (len(SWING_KNOTS_DB),):
            raise ValueError("the speaker thresholds are incomplete")

    def without(self, name: str) -> "Format1Gallery":
        leaving = self.names.index(name)
        return replace(
            self,
            names=self.names[:leaving] + self.names[leaving + 1 :],
            prints=self.prints[self.owners != leaving],
            owners=(self.owners - (self.owners > leaving))[self.owners != leaving],
            mixtures=select(self.mixtures, np.delete(np.arange(len(self.names) + 1), leaving)),
        )

    def best(self, samples: Floats, words: Spans) -> tuple[str, float] | None:
        """The likeliest speaker and the margin by which they pass the threshold, if anyone speaks."""
        if words:
            start_s, end_s = max(words[0][0] - _MARGIN_S, 0), words[-1][1] + _MARGIN_S
            samples = samples[round(start_s * SAMPLE_RATE) : round(end_s * SAMPLE_RATE)]
        utterance = Utterance(band_powers(samples))
        if not (self.names and utterance.has_speech):
            return None
        weight, discount_db, threshold = (
            float(np.interp(utterance.swing_db, SWING_KNOTS_DB, values))
            for values in (_MIXTURE_WEIGHTS, _NOISE_DISCOUNTS_DB, self.thresholds)
        )
        weight *= min(1, len(utterance.powers) / _SENTENCE_FRAMES) ** 0.7
        cosines = self._cosines(utterance)
        speakers = np.argsort(-cosines)[:_SHORTLIST]
        bank = select(self.mixtures, np.append(speakers, len(self.names)))
        logs = MixtureScorer(in_noise(bank, utterance.noise(discount_db)))(utterance.cepstra())
        scores = cosines[speakers] + weight * likelihood_ratios(logs)
        return self.names[speakers[scores.argmax()]], float(scores.max() - threshold)

    def _cosines(self, utterance: Utterance) -> Floats:
        heard = voiceprint(self.network.embed(utterance))
        weighted = self.prints * np.exp(_ATTENTION * (self.prints @ heard))[:, None]
        first_prints = np.searchsorted(self.owners, np.arange(len(self.names)))
        cosines: Floats = unit(np.add.reduceat(weighted, first_prints)) @ heard
        return cosines
