"""From spliced frames to features: the papers' deltas, or discriminants learnt from the states."""

import warnings

import numpy as np
from scipy import linalg, sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from lipwire.arrays import Floats, Ints
from lipwire.scoring.emissions import Bend, Projection

_BLOCK_FRAMES = 16_384


def delta_matrix(steps: int, width: int, kept: int, orders: int) -> Floats:
    """(steps·width, (orders + 1)·kept): the middle step's first `kept` numbers, and their derivatives."""
    offsets = np.arange(steps) - (steps - 1) / 2
    nearness = np.exp(-((offsets / (steps / 5)) ** 2))
    taps = np.linalg.pinv(np.vander(offsets, 3, increasing=True) * nearness[:, None]) * nearness
    return np.kron(taps[: orders + 1].T, np.eye(width, kept)).astype(np.float32)


def without_gain(steps: int, width: int) -> Floats:
    """A basis for spliced cepstra that is blind to gain, which only shifts every cepstrum 0."""
    basis: Floats = linalg.null_space(np.tile(np.eye(1, width), steps))
    return basis


def discriminants(
    raw: Floats, rows: Ints, classes: Ints, dimensions: int, shrinkage: float, basis: Floats | None = None
) -> Projection:
    """LDA of `raw[rows]`, whose `classes` then have unit variance within, as far as they can be trusted.

    Noisy copies of a frame share its class, so the directions that noise moves are turned down.
    `shrinkage` adds that share of the mean variance to every direction, against learning five takes by heart.
    With a `basis` (raw, any), only its span is used.
    """
    width, count = raw.shape[1], int(classes.max()) + 1
    scatter, sums = np.zeros((width, width)), np.zeros((count, width))
    origin = raw[rows[:: len(rows) // 1000 + 1]].mean(axis=0, dtype=np.float32)
    for first in range(0, len(rows), _BLOCK_FRAMES):
        block = raw[rows[first : first + _BLOCK_FRAMES]].astype(np.float32) - origin
        members = (
            np.ones(len(block), np.float32),
            (classes[first : first + _BLOCK_FRAMES], np.arange(len(block))),
        )
        scatter += block.T @ block
        sums += sparse.csr_array(members, shape=(count, len(block))) @ block
    sizes = np.maximum(np.bincount(classes, minlength=count), 1)
    mean = sums.sum(axis=0) / len(rows)
    explained = (sums.T / sizes) @ sums / len(rows)
    basis = np.eye(width) if basis is None else basis
    within = basis.T @ (scatter / len(rows) - explained) @ basis
    between = basis.T @ (explained - np.outer(mean, mean)) @ basis
    within += (shrinkage * np.median(np.diag(within)) + 1e-8) * np.eye(len(within))
    matrix = (basis @ linalg.eigh(between, within)[1][:, ::-1][:, :dimensions]).astype(np.float16)
    return Projection(matrix, (-(origin + mean) @ matrix).astype(np.float32))


def fit_bend(features: Floats, classes: Ints, units: int, dimensions: int, epochs: int, seed: int) -> Bend:
    """Train a small network to tell the classes apart, and find discriminants in its hidden layer."""
    network = MLPClassifier(
        (units,), alpha=0.02, batch_size=256, learning_rate_init=0.002, max_iter=epochs, random_state=seed
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # it is meant to stop early
        network.fit(features, classes)
    hidden = Projection(network.coefs_[0], network.intercepts_[0])
    output = discriminants(Bend.widen(features, hidden), np.arange(len(features)), classes, dimensions, 0.05)
    return Bend(hidden, output)
