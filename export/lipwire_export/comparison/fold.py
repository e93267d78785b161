"""One fold: every method trained on the same segments, and tried on the same held-out ones."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lipwire.arrays import Bools, Ints
from lipwire.errors import InputError
from lipwire_export.comparison.contest import Contest, Method
from lipwire_export.comparison.material import Material
from lipwire_export.hmm.jobs import Trained, TrainerOptions
from lipwire_export.hmm.model import Segments, WordHmm
from lipwire_export.hmm.statistics import batched, segment_log_likelihoods
from lipwire_export.methods import Trainer
from lipwire_export.training.acoustic import WordTrainer


@dataclass(frozen=True, eq=False)
class Attempt:
    """One method in one fold."""

    trained: dict[str, Trained]  # before any refinement
    log_likelihoods: dict[str, float]  # the same
    frames: dict[str, int]  # that each word was trained on
    seconds: float
    wrong: Bools  # (held-out segments,)
    takes: Ints  # (held-out segments,)
    words: list[str]  # of the same segments


class Fold:
    """The models are those that `train` makes, and the modality that decides is the one that is tried."""

    def __init__(self, material: Material, number: int, contest: Contest, checkpoints: Path | None) -> None:
        self._modality, self._contest, self._checkpoints = material.modality, contest, checkpoints
        words, held_out = material.aligned.vocabulary.words, np.flatnonzero(material.folds == number).tolist()
        self._trainer = WordTrainer(material.aligned, material.examples, contest.lip_features, held_out)
        said, in_fold = material.examples.segments[:, 0], np.isin(self._trainer.takes, held_out)
        entered = np.isin(words, material.words)[said]
        # A word that no training take says cannot be recognised by any method, and is not asked.
        tried = in_fold & entered & np.isin(said, said[~in_fold]) & self._trainer.covers(self._modality)
        if not tried.any():
            raise InputError(
                f"no word of fold {number + 1} is said outside it. Add takes, or use fewer --folds."
            )
        self._segments = self._trainer.segments([self._modality], ~in_fold & entered, every_word=False)
        trials = self._trainer.segments([self._modality], tried, every_word=False)
        self._held_out = Segments.of([frames for segments in trials.values() for frames in segments])
        self._held_out_words = [word for word, segments in trials.items() for _ in range(len(segments))]
        self._held_out_takes = self._trainer.takes[tried][np.argsort(said[tried], kind="stable")]
        self._trained: dict[Trainer, dict[str, Trained]] = {}

    def warm_up(self) -> None:
        """Load the compiled loops, or the first method would pay for that."""
        self._trainer.anneal(TrainerOptions(Trainer.HSA, steps=1), words=list(self._segments)[:8])

    def attempt(self, method: Method) -> Attempt:
        trained = self._train(method.trainer)
        taught = self._trainer.refined(trained, method.refinement, [self._modality])
        hmms = taught.hmms[self._modality]
        reached = {word: result.log_likelihood for word, result in trained.items()}
        seconds = sum(result.seconds for result in trained.values()) + taught.seconds
        frames = {word: len(segments.frames) for word, segments in self._segments.items()}
        return Attempt(
            trained, reached, frames, seconds, self._wrong(hmms), self._held_out_takes, self._held_out_words
        )

    def _train(self, trainer: Trainer) -> dict[str, Trained]:
        """One seed gives every trainer the same first model, and the same EM run from it."""
        if trainer not in self._trained:
            steps = self._contest.paper_steps if trainer is Trainer.HSA_PAPER else None
            options = TrainerOptions(trainer, self._contest.seed, steps)
            self._trained[trainer] = self._trainer.anneal(options, self._checkpoints, words=self._segments)
        return self._trained[trainer]

    def _wrong(self, hmms: Mapping[str, WordHmm]) -> Bools:
        batches = list(batched(self._held_out))
        scores = [segment_log_likelihoods(hmm, batches, len(self._held_out)) for hmm in hmms.values()]
        wrong: Bools = np.array(list(hmms))[np.argmax(scores, axis=0)] != self._held_out_words
        return wrong
