"""One trainer for the taught words' HMMs, in every modality.

A word is annealed once, as a multi-stream HMM over all the modalities' features side by side. So its states
mean the same in each, and their scores can be mixed frame by frame. Each modality then takes its own part of
that model on, by EM and the refinement.
"""

import time
from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lipwire.arrays import Bools, Floats, Ints
from lipwire.scoring.emissions import Emissions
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
_BLOCK_FRAMES = 16_384

Words = dict[str, WordHmm]


class TaughtWords(NamedTuple):
    hmms: dict[Modality, Words]
    emissions: dict[Modality, Emissions]
    annealed: dict[str, Trained]
    iterations: dict[Modality, int]  # of the refinement
    seconds: float  # of CPU, after the annealing


class WordTrainer:
    """Learns from the examples of all takes but the `held_out` ones. A word that only they say keeps them."""

    def __init__(
        self, aligned: Aligned, examples: Examples, lip_features: LipFeatures, held_out: Collection[int] = ()
    ) -> None:
        self._examples, self._shapes = examples, aligned.vocabulary
        self._words, starts, stops = examples.segments.T
        self.takes = examples.takes[starts]  # of each segment
        self._filmed: Bools = examples.filmed[starts] & examples.filmed[stops - 1]
        self._kept = self._leaving_no_word_out(~np.isin(self.takes, list(held_out)))
        takes_a_word = float(np.median(self._takes_of_words))
        learnt = ~np.isin(examples.takes, np.setdiff1d(list(held_out), self.takes[self._kept]))
        self._projections, self._features, self._fillers = {}, {}, {}
        for modality, raw in examples.features.items():
            rows = np.flatnonzero(learnt & examples.filmed if modality is Modality.LIPS else learnt)
            if modality is Modality.LIPS and aligned.lip_front_end and lip_features is LipFeatures.PAPER:
                projection = standardised(paper_matrix(aligned.lip_front_end), raw, rows)
            else:
                projection = fit_discriminants(modality, raw, rows, examples.states[rows], takes_a_word)
            project = projection.unpacked()
            features = np.concatenate(
                [project(raw[first : first + _BLOCK_FRAMES]) for first in range(0, len(raw), _BLOCK_FRAMES)]
            )
            self._projections[modality], self._features[modality] = projection, features
            self._fillers[modality] = fit_filler(modality, features, rows[examples.states[rows] < 0])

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
        for place, word in enumerate(self._shapes.words):
            gaussians = int(
                np.clip(self._takes_of_words[place] // _TAKES_A_GAUSSIAN, _FEWEST_GAUSSIANS, most_gaussians)
            )
            jobs[word] = WordJob(segments[word], int(self._shapes.state_counts[place]), gaussians)
        jobs = {word: job for word, job in jobs.items() if words is None or word in words}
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
        models, iterations, seconds = zip(*run_jobs(_take_on, jobs), strict=True)
        hmms = dict(zip(wanted, models, strict=True))
        emissions = {
            one: Emissions(
                self._projections[one], to_mixtures([*hmms[one].values(), self._fillers[one]]), scale=_SCALE
            )
            for one in wanted
        }
        return TaughtWords(hmms, emissions, annealed, dict(zip(hmms, iterations, strict=True)), sum(seconds))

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
        firsts = np.flatnonzero(np.diff(self.takes, prepend=-1))
        order = self.takes[firsts[np.argsort(self._words[firsts], kind="stable")]]
        validating = order[np.isin(order, self.takes[self._kept])][::_VALIDATION_EVERY]
        return self._leaving_no_word_out(self._kept & ~np.isin(self.takes, validating))

    def _leaving_no_word_out(self, chosen: Bools) -> Bools:
        return chosen | ~np.isin(self._words, self._words[chosen])

    @cached_property
    def _takes_of_words(self) -> Ints:
        """(words,). Copies say little that is new, so it is takes that count."""
        pairs = np.unique(np.c_[self._words, self.takes][self._kept], axis=0)
        return np.bincount(pairs[:, 0], minlength=len(self._shapes.words))


def _take_on(
    hmms: Words,
    fitting: Mapping[str, Segments],
    validating: Mapping[str, Segments],
    every: Mapping[str, Segments],
    refinement: Refinement,
) -> tuple[Words, int, float]:
    """The refinement's iteration is chosen on takes that the models have not seen. Then they learn all."""
    began = time.thread_time()
    floor: Floats = np.full(next(iter(hmms.values())).means.shape[2], VARIANCE_FLOOR)
    iterations = best_iteration(hmms, fitting, validating, floor, refinement)
    hmms = {word: train_em(hmm, every[word], floor, _OWN_STEPS) for word, hmm in hmms.items()}
    return refine(hmms, every, floor, refinement, iterations), iterations, time.thread_time() - began
