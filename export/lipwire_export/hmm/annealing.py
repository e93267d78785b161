"""Hybrid simulated annealing (Lee and Park, 2007): jump, climb by EM, and accept by Metropolis's rule."""

import time
from collections.abc import Callable

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from lipwire_export.hmm.em import flat_start
from lipwire_export.hmm.moves import cauchy_jump, contest_mixtures, move_a_state
from lipwire_export.hmm.objective import Objective, Scored

FIRST_TEMPERATURE = 10.0
PAPER_STEPS = 10_000
_PAPER_EM_STEPS = 5
_START_COST_STEPS = 12  # what a flat start costs, in EM steps
_CAUCHY_SHARE = 0.05
_NEAR_MISS = 0.12  # nats a frame
_CONTEST_EVERY = 6  # steps; a contest costs about as much as five other moves


class Record(Struct, frozen=True):
    """A point on an annealing curve: the best log-likelihood so far, and the CPU time spent."""

    step: int
    seconds: float
    log_likelihood: float


class Search(Struct, frozen=True, eq=False):
    """All there is to know of a search between two steps. Each step seeds its own generator."""

    current: Scored
    best: Scored
    curve: tuple[Record, ...]
    step: int = 0
    work: float = 0.0
    work_at_last_gain: float = 0.0
    seconds: float = 0.0

    @classmethod
    def starting_at(cls, start: Scored, seconds: float = 0.0) -> "Search":
        return cls(start, start, (Record(0, seconds, start[1]),), seconds=seconds)


# From the current model, the objective, the step's number and its generator, to a candidate.
Proposal = Callable[[Scored, Objective, int, np.random.Generator], Scored]


def temperature(step: int) -> float:
    return FIRST_TEMPERATURE / step


def anneal_step(search: Search, objective: Objective, propose: Proposal, seed: tuple[int, ...]) -> Search:
    began, step = time.thread_time(), search.step + 1
    rng = np.random.default_rng((*seed, step))
    objective.work = search.work  # a resumed search has a new meter
    candidate = propose(search.current, objective, step, rng)
    # A loss is accepted with probability exp(-loss / T), which is that of an exponential draw above loss / T.
    if search.current[1] - candidate[1] <= temperature(step) * rng.exponential():
        search = replace(search, current=candidate)
    search = replace(
        search, step=step, work=float(objective.work), seconds=search.seconds + time.thread_time() - began
    )
    gain = candidate[1] - search.best[1]
    if gain > 10 * objective.least_gain:
        search = replace(search, work_at_last_gain=search.work)
    if gain > 0:
        search = replace(
            search, best=candidate, curve=(*search.curve, Record(step, search.seconds, candidate[1]))
        )
    return search


def propose_as_published(
    current: Scored, objective: Objective, step: int, rng: np.random.Generator
) -> Scored:
    jumped = cauchy_jump(current[0], objective, temperature(step), step, rng)
    return objective.after_steps(jumped, _PAPER_EM_STEPS)


def propose_mixed(current: Scored, objective: Objective, step: int, rng: np.random.Generator) -> Scored:
    """Mostly moves that mend one part of the model and keep the rest; the paper's, to reach everywhere."""
    hmm, rival = current
    if hmm.mixtures > 1 and step % _CONTEST_EVERY == 1:
        return objective.raced(contest_mixtures(hmm, objective, rng), rival)
    if hmm.states > 1 and rng.random() > _CAUCHY_SHARE:
        hmm = move_a_state(hmm, rng)
    else:
        hmm = cauchy_jump(hmm, objective, temperature(step), step, rng)
    hmm, reached = objective.raced(hmm, rival)
    # The current model's mixtures have won many contests, so a newcomer that only just loses may be better.
    shortfall = rival - reached
    if hmm.mixtures > 1 and 10 * objective.least_gain < shortfall < _NEAR_MISS * len(
        objective.segments.frames
    ):
        return objective.raced(contest_mixtures(hmm, objective, rng), rival)
    return hmm, reached


def propose_restart(current: Scored, objective: Objective, step: int, rng: np.random.Generator) -> Scored:
    """The baseline that annealing must beat: EM from a new start."""
    hmm = current[0]
    objective.work += _START_COST_STEPS * objective.step_work
    return objective.converged(flat_start(objective.segments, hmm.states, hmm.mixtures, objective.floor, rng))
