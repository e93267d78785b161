"""Taught expressions, as a model file keeps them."""

import math

from msgspec import Struct

from lipwire.arrays import Floats
from lipwire.expressions.shape import SHAPE_WIDTH
from lipwire.scoring.emissions import Emissions
from lipwire.search.vocabulary import Vocabulary

LEAD_STATES = 3  # at rest, and on the way; the states after them hold the expression


class Expressions(Struct, frozen=True, eq=False):
    """HMMs of how gestures begin. Feature i is the level of expression i: 0 at rest, and 1 as taught."""

    vocabulary: Vocabulary
    emissions: Emissions
    thresholds: Floats  # (expressions,): the evidence that makes an event, in nats a step
    odds: tuple[float, float]  # the log odds of being right at the threshold, and their gain by the nat

    def __post_init__(self) -> None:
        counts = self.vocabulary.state_counts
        if (
            self.emissions.shape != (2 * SHAPE_WIDTH, counts.sum())
            or len(self.emissions.projection.offset) < len(counts)
            or counts.min() <= LEAD_STATES
            or self.thresholds.shape != counts.shape
            or not math.isfinite(sum(self.odds))
        ):
            raise ValueError("the expressions do not match their models")

    def confidence(self, index: int, evidence: float) -> float:
        log_odds = self.odds[0] + self.odds[1] * (evidence - float(self.thresholds[index]))
        return (1 + math.tanh(log_odds / 2)) / 2
