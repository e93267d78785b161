from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from lipwire_export.hmm.em import climb, fit_mixture, flat_start, log_likelihood, train_em
from lipwire_export.hmm.model import Segments, to_mixtures
from lipwire_export.hmm.statistics import batched


@pytest.mark.parametrize("floor", [0.01, 1.0])
def test_em_never_falls(random_hmm, spoken, rng, floor):
    segments, floor = spoken(random_hmm(6, 3), 30), np.full(3, floor)
    start = flat_start(segments, 5, 4, floor, rng)
    models, reached = zip(*islice(climb(start, list(batched(segments)), floor), 60), strict=True)
    assert np.diff(reached).min() > -1e-6 * abs(reached[0])  # float32's rounding
    assert reached[-1] > reached[0] + 10
    assert all((hmm.variances >= floor).all() for hmm in models)


def test_em_finds_the_model_that_made_the_data(random_hmm, spoken, rng):
    truth, floor = random_hmm(4, 1, 6, spread=2), np.full(6, 0.01)
    segments = spoken(truth, 400)
    found = train_em(flat_start(segments, 4, 1, floor, rng), segments, floor)
    assert found.means == pytest.approx(truth.means, abs=0.15)
    assert found.stay == pytest.approx(truth.stay, abs=0.05)
    assert log_likelihood(found, segments) > log_likelihood(truth, segments)


def test_a_dead_component_stays_finite_and_is_not_exported(random_hmm, spoken):
    hmm = random_hmm(3, 2)
    segments, means = spoken(hmm, 20), hmm.means.copy()
    means[1, 0] = 1000
    trained = train_em(replace(hmm, means=means), segments, np.full(3, 0.01))
    bank = to_mixtures([trained, hmm])
    assert all(np.isfinite(array).all() for array in trained.arrays)
    assert list(bank.sizes) == [2, 1, 2, 2, 2, 2]
    assert bank.log_weights[2] == 0
    assert bank.means.dtype == np.float32


@pytest.mark.parametrize("count", [300, 20_000])
def test_a_mixture_finds_its_clusters(rng, count):
    centres = np.array([[-8.0, 0], [0, 8], [8, 0]])
    frames = rng.normal(centres[rng.choice(3, count, p=[0.2, 0.3, 0.5])])
    mixture = fit_mixture(frames, 3, np.full(2, 0.01), rng)
    order = mixture.means[0, :, 0].argsort()
    assert mixture.means[0, order] == pytest.approx(centres, abs=0.4)
    assert mixture.weights[0, order] == pytest.approx([0.2, 0.3, 0.5], abs=0.06)


@pytest.mark.parametrize("count", [1, 3, 700])
def test_a_mixture_of_constant_frames_sits_on_the_floor(rng, count):
    frames = np.full((count, 4), 2, np.float32)
    mixture = fit_mixture(frames, 8, np.full(4, 0.1), rng)
    assert mixture.means == pytest.approx(2)
    assert mixture.variances == pytest.approx(0.1)
    assert np.isfinite(log_likelihood(mixture, Segments.of([frames])))
