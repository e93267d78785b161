"""One trainer for the taught words' HMMs, in every modality.

A word is annealed once, as a multi-stream HMM over all the modalities' features side by side. So its states
mean the same in each, and their scores can be mixed frame by frame. Each modality then takes its own part of
that model on, by EM and the refinement.
"""

import time
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lipwire.arrays import Bools, Floats
from lipwire.scoring.emissions import Emissions, Featuriser, Projection, TandemLayer
from lipwire_export.hmm.em import train_em
from lipwire_export.hmm.jobs import Trained, TrainerOptions, WordJob, train_words
from lipwire_export.hmm.model import Segments, WordHmm, to_mixtures
from lipwire_export.hmm.refine import best_iteration, refine
from lipwire_export.lips.front_end import paper_matrix
from lipwire_export.methods import LipFeatures, Refinement
from lipwire_export.training.alignment import Aligned
from lipwire_export.training.examples import Examples, Modality
from lipwire_export.training.projection import VARIANCE_FLOOR, fit_discriminants, fit_filler, standardised
from lipwire_export.workers import run_jobs

# In each state. Even one take needs two, since noise moves its features towards those of silence.
_TAKES_A_GAUSSIAN, _FEWEST_GAUSSIANS, _MOST_GAUSSIANS = 16, 2, 4
_VALIDATION_EVERY = 5  # takes of a word, which choose the refinement's iteration
_OWN_STEPS = 2  # of EM; more would move the states' borders apart between the modalities
_SCALE = 0.25  # neighbouring frames, and the dimensions of one, say much the same
_BLOCK_FRAMES = 4096

Words = dict[str, WordHmm]


class FeatureSpace(NamedTuple):
    """What one modality's Gaussians see, and the filler that its words are scored against."""

    projection: Projection
    bend: TandemLayer | None
    filler: WordHmm


class TaughtWords(NamedTuple):
    spaces: dict[Modality, FeatureSpace]
    hmms: dict[Modality, Words]
    annealed: dict[str, Trained]
    seconds: float  # of CPU, after the annealing

    def emissions(self, modality: Modality) -> Emissions:
        projection, bend, filler = self.spaces[modality]
        return Emissions(projection, to_mixtures([*self.hmms[modality].values(), filler]), bend, _SCALE)


class WordTrainer:
    """Learns from the examples of all takes but the `held_out` ones. A word that only they say keeps them.

    `earlier` words stay as they are, and the others are learnt in their feature spaces.
    """

    def __init__(
        self,
        aligned: Aligned,
        examples: Examples,
        lip_features: LipFeatures,
        held_out: Collection[int] = (),
        earlier: TaughtWords | None = None,
    ) -> None:
        self._examples, self._shapes, self._earlier = examples, aligned.vocabulary, earlier
        self._words, starts, stops = examples.segments.T
        self.takes = examples.takes[starts]  # of each segment
        self._filmed: Bools = examples.filmed[starts] & examples.filmed[stops - 1]
        self._kept = self._leaving_no_word_out(~np.isin(self.takes, list(held_out)))
        learnt = ~np.isin(examples.takes, np.setdiff1d(list(held_out), self.takes[self._kept]))
        self._spaces, self._features = {}, {}
        for modality, raw in examples.features.items():
            rows = np.flatnonzero(learnt & examples.filmed if modality is Modality.LIPS else learnt)
            if earlier:
                projection, bend, _ = earlier.spaces[modality]
            elif modality is Modality.LIPS and aligned.lip_front_end and lip_features is LipFeatures.PAPER:
                projection, bend = standardised(paper_matrix(aligned.lip_front_end), raw, rows), None
            else:
                takes = list(self._takes_of_words.values())
                projection, bend = fit_discriminants(modality, raw, rows, examples.states[rows], takes)
            project = Featuriser(projection, bend)
            self._features[modality] = features = np.concatenate(
                [project(raw[first : first + _BLOCK_FRAMES]) for first in range(0, len(raw), _BLOCK_FRAMES)]
            )
            self._spaces[modality] = (
                earlier.spaces[modality]
                if earlier
                else FeatureSpace(
                    projection, bend, fit_filler(modality, features, rows[examples.states[rows] < 0])
                )
            )

    def anneal(
        self,
        options: TrainerOptions,
        checkpoints: Path | None = None,
        on_done: Callable[[str], None] = lambda word: None,
        *,
        words: Collection[str] | None = None,
        most_gaussians: int = _MOST_GAUSSIANS,
    ) -> dict[str, Trained]:
        """All the words or those given, without the takes that will choose the refinement's iteration."""
        segments, jobs = self.segments(list(self._features), self._fitting), {}
        for word, states in zip(self._shapes.words, self._shapes.state_counts.tolist(), strict=True):
            if words is None or word in words:
                gaussians = max(self._takes_of_words[word] // _TAKES_A_GAUSSIAN, _FEWEST_GAUSSIANS)
                jobs[word] = WordJob(segments[word], states, min(gaussians, most_gaussians))
        width = sum(features.shape[1] for features in self._features.values())
        return train_words(jobs, np.full(width, VARIANCE_FLOOR), options, checkpoints, on_done)

    def refined(
        self, annealed: dict[str, Trained], refinement: Refinement, modalities: Collection[Modality] = ()
    ) -> TaughtWords:
        """For all the modalities, or those given."""
        wanted = [one for one in self._features if one in modalities or not modalities]
        borders = pairwise(np.cumsum([0, *(features.shape[1] for features in self._features.values())]))
        jobs = (
            (
                {word: one.hmm.marginal(slice(*own)) for word, one in annealed.items()},
                self.segments([modality], self._fitting),
                self.segments([modality], self._kept & ~self._fitting, every_word=False),
                self.segments([modality], self._kept),
                refinement,
            )
            for modality, own in zip(self._features, borders, strict=True)
            if modality in wanted
        )
        models, seconds = zip(*run_jobs(_take_on, jobs), strict=True)
        hmms = dict(zip(wanted, map(self._widened, models), strict=True))
        if self._earlier:
            hmms = {one: self._earlier.hmms[one] | words for one, words in hmms.items()}
            annealed = self._earlier.annealed | annealed
        return TaughtWords(self._spaces, hmms, annealed, sum(seconds))

    def _widened(self, hmms: Words) -> Words:
        """A mean of n takes misses the next one by 1 + 1/n of the variance, so rare words get more room."""
        spreads = {word: 1 + 1 / self._takes_of_words[word] for word in hmms}
        usual = float(np.median(list(spreads.values())))
        return {
            word: replace(hmm, variances=hmm.variances * spreads[word] / usual) for word, hmm in hmms.items()
        }

    def segments(
        self, modalities: Collection[Modality], chosen: Bools, *, every_word: bool = True
    ) -> dict[str, Segments]:
        """Those modalities' features side by side, for the `chosen` among the examples' segments."""
        _, starts, stops = self._examples.segments.T
        usable = chosen & np.all([self.covers(one) for one in modalities], axis=0)
        usable = self._leaving_no_word_out(usable) if every_word else usable
        found = {}
        for place, word in enumerate(self._shapes.words):
            own = np.flatnonzero(usable & (self._words == place))
            if len(own):
                # A word said faster than its states allow is drawn out, rather than lost.
                lengths = np.maximum((stops - starts)[own], self._shapes.state_counts[place])
                spans = zip(starts[own], stops[own], lengths, strict=True)
                rows = np.concatenate(
                    [start + np.arange(count) * (stop - start) // count for start, stop, count in spans]
                )
                frames = np.hstack([self._features[one][rows] for one in modalities], dtype=np.float32)
                found[word] = Segments(frames, np.r_[0, np.cumsum(lengths)])
        return found

    def covers(self, modality: Modality) -> Bools:
        """Which segments have that modality."""
        return self._filmed if modality is Modality.LIPS else np.ones_like(self._filmed)

    @cached_property
    def _fitting(self) -> Bools:
        """The kept segments, less those of every fifth take of each text."""
        firsts = np.unique(self.takes, return_index=True)[1]
        order = self.takes[firsts[np.argsort(self._words[firsts], kind="stable")]]
        validating = order[np.isin(order, self.takes[self._kept])][::_VALIDATION_EVERY]
        return self._leaving_no_word_out(self._kept & ~np.isin(self.takes, validating))

    def _leaving_no_word_out(self, chosen: Bools) -> Bools:
        return chosen | ~np.isin(self._words, self._words[chosen])

    @cached_property
    def _takes_of_words(self) -> Counter[str]:
        """Copies say little that is new, so it is takes that count."""
        pairs = np.unique(np.c_[self._words, self.takes][self._kept], axis=0)
        return Counter(self._shapes.words[place] for place in pairs[:, 0])


def _take_on(
    hmms: Words,
    fitting: Mapping[str, Segments],
    validating: Mapping[str, Segments],
    every: Mapping[str, Segments],
    refinement: Refinement,
) -> tuple[Words, float]:
    """The refinement's iteration is chosen on takes that the models have not seen. Then they learn all."""
    began = time.thread_time()
    floor: Floats = np.full(next(iter(hmms.values())).means.shape[2], VARIANCE_FLOOR)
    iterations = best_iteration(hmms, fitting, validating, floor, refinement)
    hmms = {word: train_em(hmm, every[word], floor, _OWN_STEPS) for word, hmm in hmms.items()}
    return refine(hmms, every, floor, refinement, iterations), time.thread_time() - began
