"""A word's log-likelihood as something to search, with a meter on the work spent.

Budgets are counted in work and never in seconds, so that a seed gives one model on a busy machine and an
idle one. A unit is about one multiply-add of a matrix product.
"""

from functools import cached_property

import numpy as np

from lipwire.arrays import Floats
from lipwire_export.hmm.em import MAX_STEPS, TOLERANCE, climb, converge, frames_by_state
from lipwire_export.hmm.model import Segments, WordHmm
from lipwire_export.hmm.recursions import LANES
from lipwire_export.hmm.statistics import batched, expect, maximise, segment_log_likelihoods

WORK_A_SECOND = 2e10  # on one desktop core
CALL_WORK = 1e6  # the interpreter's share of an EM step
_RACE_STEPS = 12
_BATCH_WORK = 2e5
_BAND_SHARE = 1 / 3  # of the arithmetic that whole matrices would take
_RECURSION_WORK = 20  # for each Gaussian and frame

Scored = tuple[WordHmm, float]  # a model and its log-likelihood


def step_work(segments: Segments, gaussians: int) -> float:
    """What one EM step costs."""
    batches = -(-len(segments) // LANES)
    cells = batches * LANES * len(segments.frames) / len(segments)
    width = 2 * segments.frames.shape[1] + 1
    return float(
        CALL_WORK + batches * _BATCH_WORK + cells * gaussians * (_BAND_SHARE * width + _RECURSION_WORK)
    )


class Objective:
    """The summed log-likelihood of `segments`, under models with that many Gaussians."""

    def __init__(self, segments: Segments, gaussians: int, floor: Floats) -> None:
        self.segments = segments
        self.floor = floor
        self.step_work = step_work(segments, gaussians)
        self.least_gain = TOLERANCE * len(segments.frames)
        self.work = 0.0
        self.budget = np.inf
        self._batches = list(batched(segments))

    @property
    def steps_left(self) -> int:
        """The EM steps that the budget still pays for, but at least two, so that a climb gets somewhere."""
        return int(np.clip((self.budget - self.work) / self.step_work, 2, MAX_STEPS))

    @cached_property
    def variance(self) -> Floats:
        """(dimensions,), over all the frames."""
        variance: Floats = np.maximum(self.segments.frames.var(axis=0, dtype=float), self.floor)
        return variance

    @cached_property
    def extent(self) -> tuple[Floats, Floats]:
        return self.segments.frames.min(axis=0), self.segments.frames.max(axis=0)

    def frames_by_state(self, hmm: WordHmm) -> list[Floats]:
        self.work += 2 * self.step_work
        return frames_by_state(hmm, self._batches)

    def after_steps(self, hmm: WordHmm, steps: int) -> Scored:
        """Exactly that many EM steps."""
        for _ in range(steps):
            hmm = maximise(hmm, expect(hmm, self._batches), self.floor)
        self.work += (steps + 0.5) * self.step_work
        return hmm, float(segment_log_likelihoods(hmm, self._batches, len(self.segments)).sum())

    def converged(self, hmm: WordHmm) -> Scored:
        """EM until it stops gaining or the budget is spent."""
        hmm, reached, steps = converge(hmm, self._batches, self.floor, self.steps_left)
        self.work += steps * self.step_work
        return hmm, reached

    def raced(self, hmm: WordHmm, rival: float) -> Scored:
        """EM, given up once it gains too slowly to reach the log-likelihood `rival`."""
        before, max_steps = -np.inf, min(_RACE_STEPS, self.steps_left)
        for step, scored in enumerate(climb(hmm, self._batches, self.floor)):
            self.work += self.step_work
            gain, before = scored[1] - before, scored[1]
            if step == max_steps or gain < 3 * self.least_gain or scored[1] + 3 * gain < rival:
                break
        return scored
