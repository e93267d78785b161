"""Each trainer as a plan for one word: what it starts from, what it proposes, and when it stops."""

import time
from dataclasses import dataclass

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from lipwire.arrays import Floats
from lipwire_export.hmm import annealing
from lipwire_export.hmm.annealing import Search, anneal_step
from lipwire_export.hmm.em import flat_start, sample
from lipwire_export.hmm.model import Segments, WordHmm
from lipwire_export.hmm.objective import WORK_A_SECOND, Objective, Scored
from lipwire_export.methods import Trainer

_PROPOSALS = {
    Trainer.EM_RESTARTS: annealing.propose_restart,
    Trainer.HSA: annealing.propose_mixed,
    Trainer.HSA_PAPER: annealing.propose_as_published,
}
_EM_WORK = 1.2 * WORK_A_SECOND
_SEARCH_WORK = (0.8 * WORK_A_SECOND, 1.3 * WORK_A_SECOND)  # the least and the most, by the word's size
_SEARCH_EM_STEPS = 2500  # a small word needs no more, and it is a twentieth of the paper's 50,000
_PATIENCE = 0.4  # the share of its budget that `hsa` spends without a gain before it stops
_SAMPLE_STEP_WORK = 0.001 * WORK_A_SECOND
_LEAST_SAMPLE = 96  # segments


@dataclass(frozen=True, eq=False)
class WordJob:
    segments: Segments
    states: int
    mixtures: int


@dataclass(frozen=True)
class TrainerOptions:
    """`steps` fixes the number of proposals. Otherwise `hsa-paper` makes 10,000; the rest have a budget."""

    trainer: Trainer = Trainer.HSA
    seed: int = 0
    steps: int | None = None


class Progress(Struct, frozen=True, eq=False):
    """How far a word has come. This is all that a checkpoint holds."""

    em_log_likelihood: float
    search: Search
    finished: bool


def advance(
    job: WordJob,
    floor: Floats,
    options: TrainerOptions,
    word_seed: int,
    progress: Progress | None,
    work: float,
) -> Progress:
    """Train on for about `work`. The result does not depend on how training is cut into calls."""
    seed = (options.seed, word_seed)
    objective = Objective(job.segments, job.states * job.mixtures, floor)
    progress = progress or _begin(job, objective, options, seed)
    if progress.finished:
        return progress
    search, finished = _search(progress.search, objective, options, seed, work)
    return replace(progress, search=search, finished=finished)


def _begin(job: WordJob, objective: Objective, options: TrainerOptions, seed: tuple[int, ...]) -> Progress:
    """EM, the same for every trainer. A large word is explored on a sample, where ideas are cheap to try."""
    began, rng = time.thread_time(), np.random.default_rng(seed)
    hmm = flat_start(job.segments, job.states, job.mixtures, objective.floor, rng)
    count = max(int(len(job.segments) * _SAMPLE_STEP_WORK / objective.step_work), _LEAST_SAMPLE)
    scouted = None
    if len(job.segments) > 2 * count:
        scout = Objective(sample(job.segments, count, rng), hmm.weights.size, objective.floor)
        scouted = Search.starting_at(scout.converged(hmm))
        hmm = scouted.best[0]
    em = _converge_afresh(hmm, objective, _EM_WORK)
    search = Search.starting_at(em, time.thread_time() - began)

    if scouted and options.trainer in (Trainer.HSA, Trainer.EM_RESTARTS):
        scouted, _ = _search(scouted, scout, TrainerOptions(options.trainer), (*seed, 0, 1), np.inf)
        found = _converge_afresh(scouted.best[0], objective, _EM_WORK / 2)
        search = replace(search, seconds=time.thread_time() - began)
        if found[1] > em[1]:
            curve = (*search.curve, annealing.Record(0, search.seconds, found[1]))
            search = replace(search, current=found, best=found, curve=curve)
    return Progress(em[1], search, finished=options.trainer == Trainer.EM)


def _converge_afresh(hmm: WordHmm, objective: Objective, budget: float) -> Scored:
    objective.work, objective.budget = 0, budget
    return objective.converged(hmm)


def _search(
    search: Search, objective: Objective, options: TrainerOptions, seed: tuple[int, ...], work: float
) -> tuple[Search, bool]:
    """The search after about `work` more, and whether it is over."""
    steps = options.steps
    if steps is None and options.trainer == Trainer.HSA_PAPER:
        steps = annealing.PAPER_STEPS
    objective.budget = _budget(objective) if steps is None else np.inf
    patience = objective.budget * (_PATIENCE if options.trainer == Trainer.HSA else 1)
    pause = search.work + work
    while True:
        spent = search.work >= objective.budget or search.work - search.work_at_last_gain >= patience
        over = spent if steps is None else search.step >= steps
        if over or search.work >= pause:
            return search, bool(over)
        search = anneal_step(search, objective, _PROPOSALS[options.trainer], seed)


def _budget(objective: Objective) -> float:
    wanted = np.clip(500 * objective.step_work, *_SEARCH_WORK)
    return float(min(wanted, _SEARCH_EM_STEPS * objective.step_work))
