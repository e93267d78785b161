from itertools import combinations

import numpy as np
import pytest
from hmmlearn.hmm import GMMHMM
from scipy.special import logsumexp
from scipy.stats import norm

from lipwire.scoring.gaussians import MixtureScorer, moments
from lipwire_export.hmm.em import log_likelihood
from lipwire_export.hmm.model import Segments, to_mixtures
from lipwire_export.hmm.statistics import batched, expect, segment_log_likelihoods


def over_every_path(hmm, frames):
    """A segment's log-likelihood and statistics, by listing its paths."""
    densities = norm.logpdf(frames[:, None, None], hmm.means, hmm.variances**0.5).sum(axis=3)
    components = densities + np.log(hmm.weights)
    emissions, times = logsumexp(components, axis=2), np.arange(len(frames))
    paths = [np.searchsorted(cuts, times, "right") for cuts in combinations(times[1:], hmm.states - 1)]
    leaving = np.log(1 - hmm.stay).sum()
    scores = [emissions[times, p].sum() + (np.bincount(p) - 1) @ np.log(hmm.stay) + leaving for p in paths]
    total, gamma = logsumexp(scores), np.zeros(emissions.shape)
    for path, score in zip(paths, scores, strict=True):
        gamma[times, path] += np.exp(score - total)
    occupancy = gamma[..., None] * np.exp(components - emissions[..., None])
    return total, np.einsum("tsm,tk->smk", occupancy, moments(frames))


@pytest.mark.parametrize(
    ("states", "mixtures", "dimensions", "spread"),
    [(1, 13, 3, 1), (2, 1, 8, 1), (4, 5, 20, 0.5), (5, 3, 3, 20)],
)
def test_forward_backward_equals_brute_force(random_hmm, rng, states, mixtures, dimensions, spread):
    hmm = random_hmm(states, mixtures, dimensions, spread)
    segments = Segments.of(
        [rng.normal(size=(n, dimensions)) for n in [states, *rng.integers(states, 11, 20)]]
    )
    weights = rng.random(len(segments))
    totals, sums = map(np.array, zip(*(over_every_path(hmm, take) for take in segments), strict=True))

    found = expect(hmm, batched(segments), weights)

    assert segment_log_likelihoods(hmm, batched(segments), 21) == pytest.approx(totals, rel=1e-5)
    assert found.log_likelihood == pytest.approx(weights @ totals, rel=1e-5)
    assert found.moments == pytest.approx(np.tensordot(weights, sums, 1), abs=2e-3)
    assert found.segments == pytest.approx(weights.sum())


def test_scores_equal_hmmlearn(random_hmm, spoken):
    hmm = random_hmm(6, 3, 8, spread=0.7)
    (take,) = segments = spoken(hmm, 1)
    peer = GMMHMM(6, 3)
    peer.means_, peer.covars_, peer.weights_ = hmm.means, hmm.variances, hmm.weights
    peer.startprob_, peer.transmat_ = np.eye(6)[0], np.diag(hmm.stay) + np.diag(1 - hmm.stay[:-1], 1)
    peer.transmat_[-1, -1] = 1
    emissions = peer._compute_log_likelihood(take.astype(float))
    assert MixtureScorer(to_mixtures([hmm]))(take) == pytest.approx(emissions, rel=1e-4)

    # hmmlearn's paths end anywhere and never leave. Charge its last state for staying, and end there.
    emissions[:, -1] += np.log(hmm.stay[-1])
    emissions[-1, :-1] = -np.inf
    peer._compute_log_likelihood = lambda _: emissions
    expected = peer.score(take) + np.log((1 - hmm.stay[-1]) / hmm.stay[-1])
    assert log_likelihood(hmm, segments) == pytest.approx(expected, rel=1e-5)


def test_statistics_add(random_hmm, spoken):
    hmm = random_hmm()
    segments = spoken(hmm, 40)
    first, second = (expect(hmm, batched(segments, part)) for part in np.split(np.arange(40), [7]))
    whole = expect(hmm, batched(segments))
    assert (first + second).moments == pytest.approx(whole.moments, abs=1e-3)
    assert (first + second).log_likelihood == pytest.approx(whole.log_likelihood)
    assert whole.occupancy.sum() == pytest.approx(len(segments.frames))


def test_a_segment_that_is_too_short_is_impossible(random_hmm, rng):
    segments = Segments.of([rng.normal(size=(n, 3)) for n in (2, 9)])
    short, long = segment_log_likelihoods(random_hmm(states=4), batched(segments), 2)
    assert short == -np.inf < long
    assert log_likelihood(random_hmm(states=30), segments) == -np.inf
    with pytest.raises(ValueError, match="2 frames cannot visit 4 states"):
        expect(random_hmm(states=4), batched(segments))
