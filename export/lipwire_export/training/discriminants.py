"""Linear discriminant analysis, for more frames than fit in memory as floats."""

import numpy as np
from scipy import linalg, sparse

from lipwire.arrays import Floats, Ints
from lipwire.scoring.emissions import Projection

_BLOCK_FRAMES = 4096


def discriminants(raw: Floats, rows: Ints, classes: Ints, dimensions: int, shrinkage: float) -> Projection:
    """LDA of `raw[rows]`, whose `classes` then have unit variance within, as far as they can be trusted.

    Noisy copies of a frame share its class, so the directions that noise moves are turned down.
    `shrinkage` adds that share of the mean variance to every direction, against learning five takes by heart.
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
    within, between = scatter / len(rows) - explained, explained - np.outer(mean, mean)
    within += (shrinkage * np.median(np.diag(within)) + 1e-8) * np.eye(len(within))
    matrix = linalg.eigh(between, within)[1][:, ::-1][:, :dimensions].astype(np.float16)
    return Projection(matrix, (-(origin + mean) @ matrix).astype(np.float32))
