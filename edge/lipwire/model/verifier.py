"""The part of a model that says which candidates become commands, and how sure that is."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from lipwire.arrays import Floats


class WordFeatures(NamedTuple):
    """What is known of one word.

    Its LLRs are in nats a frame. A taught word's are to its filler. A spelt word's are its goodness of
    pronunciation, less what that usually costs.
    """

    mean_llr: float
    worst_llr: float  # over its worst 60 ms, since "heater" is mostly "meter"
    mismatch: float  # the root of the nats that it lost in the frames where it lost any
    missing_phone: float  # log(1 + nats) by which its weakest phone trails the loop at its best, if spelt
    margin_nats: float  # by which it beats the best word that would change the meaning
    clarity: float  # log(1 + nats a frame) by which the phone loop beats silence
    haste: float  # the log of its usual length over its length, if it was shorter
    slowness: float  # the same, if it was longer
    log_frames: float
    log_words: float  # of the phrase, whose other words vouch for it
    lone: float  # 1 if it is the whole phrase
    # Only a taught word has these.
    shortfall: float = 0.0  # nats a frame from the best state of any word
    similarity: float = 0.0  # the cosine between its frames and its states' means
    distance: float = 0.0  # the log of the mean square between the same


class ContextFeatures(NamedTuple):
    """What else was said. Levels are amplitudes above the noise, from 0 to 1 for the words' own peak."""

    speech_before: float  # log(1 + frames of speech)
    speech_between: float
    speech_after: float
    voice_before: (
        float  # the same with each frame weighed by its level, so that a television counts for little
    )
    voice_after: float
    level_before: float  # of the loudest moment, speech or not
    level_after: float


class Logistic(Struct, frozen=True, eq=False):
    """Log odds that are linear in named features."""

    weights: dict[str, float]
    bias: float

    def __post_init__(self) -> None:
        if not math.isfinite(sum(self.weights.values(), self.bias)):
            raise ValueError("a weight of the verifier is not finite")

    def __call__(self, features: Mapping[str, float]) -> float:
        return sum((weight * features[name] for name, weight in self.weights.items()), self.bias)


class Calibration(Struct, frozen=True, eq=False):
    """Where the threshold on a candidate's log odds stands, and what is known about it."""

    threshold: float
    false_alarms_per_h: float  # the budget
    background_h: float
    false_alarms_seen: int
    # Scores of the held-out noisy takes at even quantiles, so that `tune` can say what a threshold costs.
    held_out_scores: Floats

    def __post_init__(self) -> None:
        if not (math.isfinite(self.threshold) and 0 <= self.background_h < math.inf):
            raise ValueError("a threshold is out of range")
        if self.false_alarms_seen < 0 or self.held_out_scores.ndim != 1:
            raise ValueError("the calibration's record is malformed")

    @property
    def miss_percent(self) -> float | None:
        """None for a model with no takes."""
        scores = self.held_out_scores
        return 100 * float(np.mean(scores < self.threshold)) if len(scores) else None


def proven_per_h(count: int, hours: float) -> float:
    """The rate that a count of false alarms rules out with 95% confidence: about 3/T for none in T hours."""
    events = count + 1  # Wilson and Hilferty's approximation to the Poisson bound, good to 1%
    return float(events * (1 - 1 / (9 * events) + 1.645 / (3 * events**0.5)) ** 3 / hours)


class Verifier(Struct, frozen=True, eq=False):
    """A phrase is right if each of its words is, and if it is all that was said."""

    spelt: Logistic  # that a word made of phones was said
    taught: Logistic  # that a word made from takes was said
    unrivalled: Logistic  # that it was not another word of the grammar
    alone: Logistic  # that the voice said nothing else
    calibration: Calibration

    def __post_init__(self) -> None:
        known = (
            (self.spelt, WordFeatures),
            (self.taught, WordFeatures),
            (self.unrivalled, WordFeatures),
            (self.alone, ContextFeatures),
        )
        if not all(one.weights.keys() <= set(features._fields) for one, features in known):
            raise ValueError("the verifier weighs a feature that this lipwire does not know")
