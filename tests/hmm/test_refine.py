from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from scipy.special import log_softmax

from lipwire_export.hmm.criteria import ImprovedMmi, MinimumError
from lipwire_export.hmm.em import fit_mixture, flat_start, train_em
from lipwire_export.hmm.refine import best_iteration, iterate, refine
from lipwire_export.hmm.rivals import RIVALS, Rivals
from lipwire_export.hmm.statistics import batched, expect, segment_log_likelihoods
from lipwire_export.methods import Refinement

FLOOR = np.full(3, 0.01)
CRITERIA = [MinimumError(0.3), ImprovedMmi(1, 1), ImprovedMmi(0.8, 0.3)]


@pytest.fixture
def truths(random_hmm):
    return [random_hmm(4, 3, spread=0.7) for _ in range(3)]


@pytest.fixture
def takes(truths, spoken):
    return {place: spoken(truth, 60) for place, truth in enumerate(truths)}


@pytest.fixture
def models(takes, rng):
    """Too small for the data, as real models are."""
    return [train_em(flat_start(s, 2, 2, FLOOR, rng), s, FLOOR, max_steps=3) for s in takes.values()]


def scores_of(models, segments):
    return np.array([segment_log_likelihoods(hmm, batched(segments), len(segments)) for hmm in models]).T


def errors(models, takes):
    return sum((scores_of(models, s).argmax(axis=1) != place).sum() for place, s in takes.items())


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("name", ["means", "variances", "weights", "stay"])
def test_gradients_equal_finite_differences(models, takes, rng, criterion, name):
    rivals, hmm = Rivals(models, takes, 3), models[0]
    slope = criterion(rivals.first_scores, rivals.labels)
    own, competing = (expect(hmm, batched(rivals.segments), weights[:, 0]) for weights in slope[1:])
    net = own + -1 * competing
    count = net.occupancy[..., None]
    scatter = net.squares - 2 * hmm.means * net.sums + count * hmm.means**2
    gradient = {
        "means": (net.sums - count * hmm.means) / hmm.variances,
        "variances": (scatter / hmm.variances - count) / (2 * hmm.variances),
        "weights": net.occupancy / hmm.weights,
        "stay": (net.occupancy.sum(axis=1) - net.segments) / hmm.stay - net.segments / (1 - hmm.stay),
    }[name]
    nudge = 2e-3 * np.sign(gradient) * rng.uniform(0.5, 1, gradient.shape)

    def value(shift):
        moved = replace(hmm, **{name: getattr(hmm, name) + shift})
        return criterion(rivals.scores([moved, *models[1:]]), rivals.labels).value

    assert (value(nudge) - value(-nudge)) / 2 == pytest.approx((gradient * nudge).sum(), rel=0.02)


def test_immi_without_epsilon_is_baum_welch(models, takes):
    stepped = next(iterate(models, Rivals(models, takes, 3), ImprovedMmi(0, 0.3), FLOOR))
    for found, hmm, segments in zip(stepped, models, takes.values(), strict=True):
        expected = train_em(hmm, segments, FLOOR, max_steps=1)
        for array, expected_array in zip(found.arrays, expected.arrays, strict=True):
            assert array == pytest.approx(expected_array, abs=1e-6)


def test_immi_with_both_at_one_is_mmi(rng):
    scores, labels = rng.normal(-300, 2, (30, 4)), rng.integers(4, size=30)
    log_posteriors = log_softmax(scores, axis=1)
    slope = ImprovedMmi(1, 1)(scores, labels)
    assert slope.value == pytest.approx(log_posteriors[np.arange(30), labels].sum())
    assert slope.own - slope.competing == pytest.approx(np.eye(4)[labels] - np.exp(log_posteriors))


@pytest.mark.parametrize("criterion", CRITERIA)
def test_each_step_raises_the_criterion(models, takes, criterion):
    rivals = Rivals(models, takes, 3)
    steps = [models, *islice(iterate(models, rivals, criterion, FLOOR), 5)]
    assert np.diff([criterion(rivals.scores(step), rivals.labels).value for step in steps]).min() > 0


def refined_by(method, hmms, train, held_out, fixed=0):
    iterations = best_iteration(hmms, train, held_out, FLOOR, Refinement(method), fixed)
    return refine(hmms, train, FLOOR, Refinement(method), iterations, fixed)


@pytest.mark.parametrize("method", ["mce", "mmi", "immi"])
def test_refinement_is_kept_only_if_held_out_takes_agree(models, takes, method):
    hmms = dict(enumerate(models))
    refined = refined_by(method, hmms, takes, takes)
    assert errors(refined.values(), takes) < errors(models, takes)
    mislabelled = {place: takes[(place + 1) % 3] for place in takes}
    assert refined_by(method, hmms, mislabelled, takes) == hmms


@pytest.mark.parametrize("method", ["mce", "mmi", "immi"])
def test_a_lone_word_learns_to_lose_impostors_to_the_background(models, takes, rng, method):
    background = fit_mixture(rng.normal(0, 1.5, (500, 3)), 1, FLOOR, rng)
    both = {"wake": takes[0], "": takes[1]}
    refined = refined_by(method, {"wake": models[0], "": background}, both, both, fixed=1)
    assert refined[""] is background
    classes = {0: takes[0], 1: takes[1]}
    assert errors([refined["wake"], background], classes) < errors([models[0], background], classes)


def test_a_large_vocabulary_keeps_few_rivals_and_nearly_always_the_best(random_hmm, spoken):
    models = [random_hmm(3 + place % 3, 1) for place in range(60)]
    rivals = Rivals(models, {place: spoken(hmm, 20) for place, hmm in enumerate(models)}, 60)
    everyone, rows = scores_of(models, rivals.segments), np.arange(1200)
    everyone[rows, rivals.labels] = -np.inf
    assert np.isfinite(rivals.first_scores).sum(axis=1).max() == RIVALS + 1
    assert np.isfinite(rivals.first_scores[rows, everyone.argmax(axis=1)]).mean() > 0.9
