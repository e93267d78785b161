import numpy as np
import pytest

from lipwire_export.hmm.model import Segments, WordHmm


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture
def random_hmm(rng):
    def make(states=4, mixtures=2, dimensions=3, spread=1.5):
        shape = (states, mixtures, dimensions)
        weights = rng.dirichlet(np.full(mixtures, 5), states)
        stay = rng.uniform(0.5, 0.85, states)
        return WordHmm(rng.normal(0, spread, shape), rng.uniform(0.5, 1.5, shape), weights, stay)

    return make


@pytest.fixture
def spoken(rng):
    """Segments drawn from a model."""

    def draw(hmm, count):
        takes = []
        for _ in range(count):
            states = np.repeat(np.arange(hmm.states), rng.geometric(1 - hmm.stay))
            components = (rng.random((len(states), 1)) > hmm.weights[states].cumsum(axis=1)).sum(axis=1)
            takes.append(rng.normal(hmm.means[states, components], hmm.variances[states, components] ** 0.5))
        return Segments.of(takes)

    return draw
