import numpy as np
import pytest

from lipwire_export.speakers.clustering import find_centres, mutual_relationships
from lipwire_export.speakers.methods import Clustering

# The paper's two cases: weights, means and variances.
FOUR = ([0.25] * 4, [(2.2, 1.9), (1.4, 0.9), (2.4, 1.2), (1.3, 2.0)], [(0.07, 0.02)] * 4)
THREE = ([0.1, 0.3, 0.6], [(1.4, 1.7), (1.2, 1.0), (2.5, 1.2)], [(0.04, 0.02), (0.06, 0.02), (0.09, 0.03)])


def draw(case, rng, count=2000):
    weights, means, variances = map(np.array, case)
    owners = rng.choice(len(weights), count, p=weights)
    return rng.normal(means[owners], np.sqrt(variances[owners]))


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("case", [FOUR, THREE], ids=["four", "three"])
def test_finds_the_papers_clusters(case, seed):
    rng = np.random.default_rng(seed)
    centres = find_centres(draw(case, rng), Clustering.BOUNDARY_SUBTRACTIVE, rng)
    assert len(centres) == len(case[1])
    assert np.linalg.norm(centres[:, None] - case[1], axis=2).min(axis=0).max() < 0.2


@pytest.mark.parametrize("method", Clustering)
def test_reaches_every_one_of_many_clusters_in_many_dimensions(method):
    rng = np.random.default_rng(0)
    means = rng.normal(0, 3, (12, 30))
    centres = find_centres(rng.normal(means.repeat(100, axis=0)), method, rng)
    found = set(np.linalg.norm(centres[:, None] - means, axis=2).argmin(axis=1))
    assert len(found) >= (3 if method is Clustering.INCREMENTAL else 12)  # random starts soon share a cluster


def test_only_a_centre_that_shares_a_cluster_is_related_to_it():
    points = np.random.default_rng(0).normal([[-1, 0]] * 500 + [[1, 0]] * 500, 0.1)
    psi = mutual_relationships(points, np.array([[-1, 0], [1, 0], [1.05, 0]]))
    assert psi[0] <= 0 < psi[1]


@pytest.mark.parametrize("method", Clustering)
@pytest.mark.parametrize("count", [1, 500])
def test_equal_points_are_one_cluster(method, count):
    assert find_centres(np.ones((count, 3)), method, np.random.default_rng(0)).tolist() == [[1, 1, 1]]
