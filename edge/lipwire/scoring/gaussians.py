"""Diagonal Gaussian mixtures. All Gaussians of all frames are one matrix product with [x, x², 1]."""

import numpy as np
from msgspec import Struct

from lipwire.arrays import Floats, Ints

# How far below a frame's best Gaussian another may count. It keeps float32 clear of denormals,
# and stops one wild frame from vetoing a word.
SCORE_RANGE_NATS = 60.0


class Mixtures(Struct, frozen=True, eq=False):
    """A bank of mixtures. Mixture i owns the `sizes[i]` Gaussians that follow those of mixture i - 1."""

    means: Floats  # (gaussians, dimensions)
    log_variances: Floats  # (gaussians, dimensions)
    log_weights: Floats  # (gaussians,)
    sizes: Ints  # (mixtures,)

    def __post_init__(self) -> None:
        if self.means.ndim != 2 or self.means.shape != self.log_variances.shape:
            raise ValueError("means and variances differ in shape")
        if self.sizes.ndim != 1 or self.sizes.dtype.kind != "i" or self.sizes.min(initial=1) < 1:
            raise ValueError("a mixture is empty")
        if self.log_weights.shape != self.means.shape[:1] or self.sizes.sum() != len(self.means):
            raise ValueError("mixture sizes do not match the Gaussians")
        if np.abs(self.log_variances).max(initial=0) > 30:
            raise ValueError("a variance is out of range")

    @property
    def starts(self) -> Ints:
        return np.cumsum(self.sizes) - self.sizes

    def averaged(self, values: Floats) -> Floats:
        """(gaussians, any) to (mixtures, any), by the Gaussians' weights."""
        weights = np.exp(self.log_weights)[:, None]
        return np.add.reduceat(values * weights, self.starts) / np.add.reduceat(weights, self.starts)


def moments(frames: Floats) -> Floats:
    """(frames, 2·dimensions + 1): [x, x², 1]. Scores and training statistics are both linear in it."""
    return np.concatenate((frames, frames * frames, np.ones((len(frames), 1), frames.dtype)), axis=1)


def natural_parameters(means: Floats, variances: Floats, log_weights: Floats) -> Floats:
    """(2·dimensions + 1, gaussians), such that `moments(x) @ it` is log(weight · N(x; mean, variance))."""
    precisions = 1 / variances
    constants = log_weights - 0.5 * (np.log(2 * np.pi * variances) + means * means * precisions).sum(axis=1)
    return np.vstack(((means * precisions).T, -0.5 * precisions.T, constants))


class MixtureScorer:
    """Log-likelihoods of frames under every mixture of a bank."""

    def __init__(self, bank: Mixtures) -> None:
        parameters = natural_parameters(bank.means, np.exp(bank.log_variances), bank.log_weights)
        self._parameters = np.ascontiguousarray(parameters, np.float32)
        self._starts = bank.starts

    def __call__(self, frames: Floats) -> Floats:
        """(frames, dimensions) to (frames, mixtures)."""
        scores = moments(frames) @ self._parameters
        best = scores.max(axis=1, keepdims=True)
        scores -= best
        np.maximum(scores, np.float32(-SCORE_RANGE_NATS), out=scores)
        summed: Floats = np.log(np.add.reduceat(np.exp(scores, out=scores), self._starts, axis=1))
        summed += best
        return summed
