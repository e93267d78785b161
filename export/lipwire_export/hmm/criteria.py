"""What discriminative training maximises, as functions of each segment's score under each model."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from lipwire.arrays import Bools, Floats, Ints


class Slope(NamedTuple):
    """A criterion's value. Its derivative by the scores is `own - competing`; neither is negative."""

    value: float
    own: Floats  # (segments, models), zero but for each segment's right model
    competing: Floats  # (segments, models)


def soft_maximum(scores: Floats, eta: float) -> tuple[Floats, Floats]:
    """(1/η) · ln Σ exp(η · score) along each row, and its derivative φ."""
    peak = scores.max(axis=1, keepdims=True)
    powers = np.exp(eta * (scores - peak))
    total = powers.sum(axis=1, keepdims=True)
    return (peak + np.log(total) / eta)[:, 0], powers / total


def right_models(scores: Floats, labels: Ints) -> Bools:
    right: Bools = labels[:, None] == np.arange(scores.shape[1])
    return right


@dataclass(frozen=True)
class ImprovedMmi:
    """Σ ln P(O|right) - (ε/η) · ln Σ P(O|any)^η (Yang et al.). ε = 0 is Baum-Welch and ε = η = 1 is MMI."""

    epsilon: float
    eta: float
    inertia: ClassVar[float] = 0.0

    def __call__(self, scores: Floats, labels: Ints) -> Slope:
        right = right_models(scores, labels)
        everyone, phi = soft_maximum(scores, self.eta)
        return Slope(float((scores[right] - self.epsilon * everyone).sum()), 1.0 * right, self.epsilon * phi)


@dataclass(frozen=True)
class MinimumError:
    """MCE: minus a sigmoid of the gap by which the soft maximum of the other models beats the right one.

    It is scaled so that a segment on the border weighs as much as one does in Baum-Welch.
    """

    eta: float
    # Only the few segments near a border count, so each model is also held by this share of its own data.
    inertia: ClassVar[float] = 0.25

    def __call__(self, scores: Floats, labels: Ints) -> Slope:
        right = right_models(scores, labels)
        # A segment that no other model can produce has an immense margin, and so no weight.
        others, phi = soft_maximum(np.where(right, -1e30, scores), self.eta)
        loss = (1 + np.tanh(self.eta * (others - scores[right]) / 2)) / 2
        weights = (4 * loss * (1 - loss))[:, None]
        return Slope(float(-4 / self.eta * loss.sum()), weights * right, weights * phi)


Criterion = ImprovedMmi | MinimumError
