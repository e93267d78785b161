"""A word's hidden Markov model, and the stretches of frames that it is trained on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from lipwire.arrays import Floats, Ints
from lipwire.scoring.gaussians import Mixtures

DEAD_WEIGHT = 1e-5  # a lighter component explains no frame, and is not worth a board's time


@dataclass(frozen=True, eq=False)
class WordHmm:
    """Strictly left to right: a path enters at state 0, skips no state, and leaves from the last."""

    means: Floats  # (states, mixtures, dimensions)
    variances: Floats  # (states, mixtures, dimensions)
    weights: Floats  # (states, mixtures)
    stay: Floats  # (states,); 1 - stay is the probability of advancing, or of leaving the last state

    @property
    def states(self) -> int:
        return len(self.stay)

    @property
    def mixtures(self) -> int:
        return int(self.weights.shape[1])

    @property
    def arrays(self) -> tuple[Floats, Floats, Floats, Floats]:
        return self.means, self.variances, self.weights, self.stay

    def marginal(self, dimensions: slice) -> "WordHmm":
        """The same model of only those dimensions, which diagonal Gaussians make exact."""
        return WordHmm(self.means[..., dimensions], self.variances[..., dimensions], self.weights, self.stay)

    def take(self, states: Ints) -> "WordHmm":
        """A new model, made of copies of these states."""
        return WordHmm(*(array[states] for array in self.arrays))


@dataclass(frozen=True, eq=False)
class Segments:
    """Takes of one word, end to end. Take i is `frames[bounds[i] : bounds[i + 1]]`."""

    frames: Floats  # (frames, dimensions), float32
    bounds: Ints  # (segments + 1,)

    @classmethod
    def of(cls, takes: Sequence[Floats]) -> Self:
        """From one or more arrays of (frames, dimensions)."""
        return cls(np.concatenate(takes, dtype=np.float32), np.cumsum([0, *map(len, takes)]))

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __iter__(self) -> Iterator[Floats]:
        return (self.frames[start:end] for start, end in pairwise(self.bounds))

    @property
    def lengths(self) -> Ints:
        return np.diff(self.bounds)

    def take(self, indices: Ints) -> Self:
        return self.of([self.frames[self.bounds[index] : self.bounds[index + 1]] for index in indices])


def to_mixtures(hmms: Sequence[WordHmm]) -> Mixtures:
    """The bank that the decoder scores: one mixture for each state, in order, without dead components."""
    means, variances, log_weights, sizes = [], [], [], []
    for hmm in hmms:
        alive = hmm.weights >= DEAD_WEIGHT
        weights = hmm.weights / hmm.weights.sum(axis=1, where=alive, keepdims=True)
        means.append(hmm.means[alive])
        variances.append(hmm.variances[alive])
        log_weights.append(np.log(weights[alive]))
        sizes.append(alive.sum(axis=1))
    return Mixtures(
        np.concatenate(means, dtype=np.float32),
        np.log(np.concatenate(variances)).astype(np.float32),
        np.concatenate(log_weights, dtype=np.float32),
        np.concatenate(sizes, dtype=np.int32),
    )
