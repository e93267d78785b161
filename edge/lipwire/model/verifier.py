"""The calibrated part of a model: which candidates become commands, and how sure that is."""

import numpy as np
from msgspec import Struct

from lipwire.arrays import Floats


class Logistic(Struct, frozen=True, eq=False):
    """Log odds that are linear in the clues, up to a ceiling for each."""

    weights: Floats
    ceilings: Floats
    bias: float

    def __post_init__(self) -> None:
        if self.weights.ndim != 1 or self.ceilings.shape != self.weights.shape or not np.isfinite(self.bias):
            raise ValueError("a classifier is malformed")

    def __call__(self, evidence: Floats) -> Floats:
        """(..., clues) to (...). Clues past the last weight are not used."""
        log_odds: Floats = (
            np.minimum(evidence[..., : len(self.weights)], self.ceilings) @ self.weights + self.bias
        )
        return log_odds


class Calibration(Struct, frozen=True, eq=False):
    """Where the threshold against false alarms stands, and what is known about it."""

    threshold: float
    near_miss: float  # below this a candidate is not worth a `rejected` event
    false_alarms_per_h: float  # the budget, extrapolated from the tail of the background's scores
    background_h: float
    false_alarms_seen: int
    # Scores of the held-out noisy takes at even quantiles, so that `tune` can say what a threshold costs.
    held_out_scores: Floats

    def __post_init__(self) -> None:
        if not (np.isfinite([self.threshold, self.near_miss]).all() and self.background_h > 0):
            raise ValueError("a threshold is out of range")
        if self.false_alarms_seen < 0 or self.held_out_scores.ndim != 1 or not len(self.held_out_scores):
            raise ValueError("the calibration's record is malformed")

    @property
    def miss_percent(self) -> float:
        return 100 * float(np.mean(self.held_out_scores < self.threshold))


def proven_per_h(count: int, hours: float) -> float:
    """The rate that a count of false alarms rules out with 95% confidence: about 3/T for none in T hours."""
    events = count + 1  # Wilson and Hilferty's approximation to the Poisson bound, good to 1%
    return float(events * (1 - 1 / (9 * events) + 1.645 / (3 * events**0.5)) ** 3 / hours)


class Verifier(Struct, frozen=True, eq=False):
    """Three questions about a candidate, each of which must come out above 0 or its threshold."""

    worth_a_look: Logistic  # from the first pass alone
    addressed: Logistic  # a command, rather than talk or noise
    taught: Logistic  # these very words, rather than others said in the same way
    calibration: Calibration
    least_lead: float  # nats over the next phrase of the grammar, below which it is too close to call
    confidence: Logistic  # of (addressed, taught, lead)
