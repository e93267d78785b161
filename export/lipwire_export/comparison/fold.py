"""One fold: every method trained on the same segments, and tried on the same held-out ones."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from lipwire.arrays import Bools, Ints
from lipwire.errors import InputError
from lipwire_export.comparison.contest import Contest, Method
from lipwire_export.comparison.material import Material
from lipwire_export.hmm.em import log_likelihood
from lipwire_export.hmm.jobs import Trained, TrainerOptions, WordJob, train_words
from lipwire_export.hmm.model import Segments, WordHmm
from lipwire_export.hmm.refine import refine
from lipwire_export.hmm.statistics import batched, segment_log_likelihoods
from lipwire_export.methods import Refinement, Trainer
from lipwire_export.training.streams import StreamFitter
from lipwire_export.training.words import split_for_refinement, word_segments


@dataclass(frozen=True, eq=False)
class Attempt:
    """One method in one fold."""

    trained: dict[str, Trained]  # before any refinement
    log_likelihoods: dict[str, float]
    frames: dict[str, int]  # that each word was trained on
    seconds: float
    wrong: Bools  # (held-out segments,)
    takes: Ints  # (held-out segments,)
    words: list[str]  # of the same segments


class Fold:
    def __init__(self, material: Material, number: int, contest: Contest, checkpoints: Path | None) -> None:
        self._material, self._contest, self._checkpoints = material, contest, checkpoints
        corpus, vocabulary = material.corpus, material.lessons.vocabulary
        self._fitter = StreamFitter(
            corpus,
            material.sense,
            vocabulary,
            contest.seed,
            held_out=np.flatnonzero(material.folds == number).tolist(),
            lip_features=contest.lip_features,
        )
        words, starts, stops = corpus.segments.T
        self._takes = corpus.takes[starts]
        self._training = material.folds[self._takes] != number
        self._entered = np.isin(vocabulary.words, material.words)[words]
        self._segments = self._of(self._training)
        sizes = zip(vocabulary.words, vocabulary.state_counts, self._fitter.mixture_counts(), strict=True)
        self._jobs = {
            word: WordJob(self._segments[word], int(states), int(mixtures))
            for word, states, mixtures in sizes
            if word in self._segments
        }
        # A word that no training take says cannot be recognised by any method, and is not asked.
        taught = np.isin(vocabulary.words, list(self._jobs))
        tried = ~self._training & taught[words] & (stops - starts >= vocabulary.state_counts[words])
        if not tried.any():
            raise InputError(
                f"no word of fold {number + 1} is said outside it. Add takes, or use fewer --folds."
            )
        held_out = self._of(tried)
        self._held_out = Segments.of([frames for segments in held_out.values() for frames in segments])
        in_order = np.flatnonzero(tried)[np.argsort(words[tried], kind="stable")]
        self._held_out_takes = self._takes[in_order]
        self._held_out_words = [vocabulary.words[word] for word in words[in_order]]
        self._right = (np.cumsum(taught) - 1)[words[in_order]]
        self._trained: dict[Trainer, dict[str, Trained]] = {}

    def warm_up(self) -> None:
        """Load the compiled loops, or the first method would pay for that."""
        few = dict(list(self._jobs.items())[:8])
        train_words(few, self._fitter.floor, TrainerOptions(Trainer.HSA, steps=1))

    def attempt(self, method: Method) -> Attempt:
        trained = self._train(method.trainer)
        hmms = {word: result.hmm for word, result in trained.items()}
        reached = {word: result.log_likelihood for word, result in trained.items()}
        seconds = sum(result.seconds for result in trained.values())
        if method.refinement is not Refinement.NONE:
            fitting, choosing, background = self._refinement_data
            began = time.thread_time()
            hmms = refine(hmms, fitting, choosing, self._fitter.floor, method.refinement, background)
            seconds += time.thread_time() - began
            reached = {word: log_likelihood(hmm, self._segments[word]) for word, hmm in hmms.items()}
        frames = {word: len(segments.frames) for word, segments in self._segments.items()}
        return Attempt(
            trained, reached, frames, seconds, self._wrong(hmms), self._held_out_takes, self._held_out_words
        )

    def _train(self, trainer: Trainer) -> dict[str, Trained]:
        """One seed gives every trainer the same first model, and the same EM run from it."""
        if trainer not in self._trained:
            steps = self._contest.paper_steps if trainer is Trainer.HSA_PAPER else None
            options = TrainerOptions(trainer, self._contest.seed, steps)
            self._trained[trainer] = train_words(self._jobs, self._fitter.floor, options, self._checkpoints)
        return self._trained[trainer]

    @cached_property
    def _refinement_data(self) -> tuple[dict[str, Segments], dict[str, Segments], WordHmm]:
        """As in `train`, some of the training takes choose the iteration. The fold's own never do."""
        corpus, vocabulary = self._material.corpus, self._material.lessons.vocabulary
        parts = split_for_refinement(corpus, self._fitter, vocabulary, self._training & self._entered)
        return *parts, self._fitter.background()

    def _of(self, chosen: Bools) -> dict[str, Segments]:
        corpus, vocabulary = self._material.corpus, self._material.lessons.vocabulary
        return word_segments(corpus, self._fitter, vocabulary, chosen & self._entered)

    def _wrong(self, hmms: Mapping[str, WordHmm]) -> Bools:
        batches = list(batched(self._held_out))
        scores = [segment_log_likelihoods(hmm, batches, len(self._held_out)) for hmm in hmms.values()]
        wrong: Bools = np.argmax(scores, axis=0) != self._right
        return wrong
