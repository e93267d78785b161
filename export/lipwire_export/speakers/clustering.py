"""Starting centres for a speaker's mixture, and how many there should be (Lee, Choi, Seo and Hahn, 2007).

Each method proposes centres one at a time, and all stop by the same mutual-relationship rule.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from lipwire.arrays import Floats
from lipwire_export.speakers.methods import Clustering

# In units of rho, the mean squared distance of the points to their mean.
ALPHA = 0.1  # reach of a point's contribution to the density
BETA = 0.6  # reach of what a centre subtracts; any less leaves a big cluster's flanks above a small cluster
GAMMA = 0.15  # reach of the soft assignment to centres
BOUNDARY = 2.0  # points further apart than this ignore each other

MAX_POINTS = 2000  # density is quadratic in the points, so more are subsampled
MAX_CLUSTERS = 32  # bounds a speaker's bytes and scoring time
POINTS_A_CLUSTER = 100  # with fewer, a mixture fits its takes better and new speech worse
_BLOCK = 256
_K_MEANS_STEPS = 4


def find_centres(points: Floats, method: Clustering, rng: np.random.Generator) -> Floats:
    """(clusters, dimensions) for (points, dimensions)."""
    most = max(1, min(MAX_CLUSTERS, len(points) // POINTS_A_CLUSTER))
    if len(points) > MAX_POINTS:
        points = points[rng.choice(len(points), MAX_POINTS, replace=False)]
    mean, root_rho = points.mean(axis=0), np.sqrt(points.var(axis=0).sum()) + 1e-12
    scaled = ((points - mean) / root_rho).astype(np.float32)
    proposals = _PROPOSERS[method](scaled, rng)
    accepted = next(proposals)
    for centres in islice(proposals, most - 1):
        if (mutual_relationships(scaled, centres) >= 0).any():
            break
        accepted = centres
    found: Floats = k_means(scaled, accepted) * root_rho + mean
    return found


def mutual_relationships(points: Floats, centres: Floats) -> Floats:
    """ψ(i, k) of the last centre k with each other one. It is positive if the two claim the same points."""
    distances = squared_distances(points, centres).astype(float)
    # GAMMA suits the paper's two dimensions. Rho is a sum over dimensions, so in thirty the same reach
    # would blur all the centres together and stop at three or four. The reach per dimension is kept instead.
    reach = GAMMA * 2 / points.shape[1]
    shares = np.exp((distances.min(axis=1, keepdims=True) - distances) / reach)
    shares /= shares.sum(axis=1, keepdims=True)
    alone = shares.mean(axis=0)
    together = shares[:, -1] @ shares[:, :-1] / len(points) + 1e-300
    psi: Floats = together * np.log(together / (alone[:-1] * alone[-1] + 1e-300))
    return psi


def squared_distances(points: Floats, others: Floats) -> Floats:
    distances: Floats = points @ (-2 * others.T)
    distances += np.einsum("ij,ij->i", others, others)
    distances += np.einsum("ij,ij->i", points, points)[:, None]
    return distances


def _boundary_subtractive(points: Floats, _: np.random.Generator) -> Iterator[Floats]:
    heights = np.concatenate(
        [(np.exp(block / -ALPHA) * (block <= BOUNDARY)).sum(axis=1) for block in _distance_blocks(points)]
    )
    # Distances bunch together as the root of the dimensions. Unless the reach shrinks to match, the first
    # few centres flatten every peak, and only outliers are left to choose from.
    reach = BETA * (2 / points.shape[1]) ** 0.5
    peaks = []
    while True:
        peak = heights.argmax()
        heights -= heights[peak] * np.exp(squared_distances(points, points[[peak]])[:, 0] / -reach)
        peaks.append(peak)
        yield points[peaks]


def _incremental(points: Floats, rng: np.random.Generator) -> Iterator[Floats]:
    """Each new centre starts at a random point."""
    centres = points[:0]
    while True:
        centres = k_means(points, np.vstack((centres, points[rng.integers(len(points))])))
        yield centres


def _fast_global(points: Floats, _: np.random.Generator) -> Iterator[Floats]:
    """Each new centre starts at the point that is sure to cut the squared error most."""
    centres = points.mean(axis=0, keepdims=True)
    while True:
        yield centres
        nearest = squared_distances(points, centres).min(axis=1)
        cuts = np.concatenate(
            [np.maximum(nearest - block, 0).sum(axis=1) for block in _distance_blocks(points)]
        )
        centres = k_means(points, np.vstack((centres, points[cuts.argmax()])))


def _distance_blocks(points: Floats) -> Iterator[Floats]:
    for first in range(0, len(points), _BLOCK):
        yield squared_distances(points[first : first + _BLOCK], points)


def k_means(points: Floats, centres: Floats) -> Floats:
    """The centres after a few steps."""
    for _ in range(_K_MEANS_STEPS):
        owned = np.eye(len(centres), dtype=np.float32)[squared_distances(points, centres).argmin(axis=1)]
        counts = owned.sum(axis=0)[:, None]
        centres = np.where(counts > 0, owned.T @ points / np.maximum(counts, 1), centres)
    return centres


_PROPOSERS = {
    Clustering.BOUNDARY_SUBTRACTIVE: _boundary_subtractive,
    Clustering.INCREMENTAL: _incremental,
    Clustering.FAST_GLOBAL: _fast_global,
}
