from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from lipwire_export.hmm import moves
from lipwire_export.hmm.annealing import Search, anneal_step
from lipwire_export.hmm.em import log_likelihood
from lipwire_export.hmm.jobs import TrainerOptions, WordJob, train_words
from lipwire_export.hmm.model import Segments
from lipwire_export.hmm.objective import Objective
from lipwire_export.methods import Trainer


@pytest.mark.parametrize("size", [1, 3, 50])
def test_draws_follow_the_n_dimensional_cauchy_law(rng, size):
    draws = np.array([moves.cauchy_draw(size, 2.5, 1, rng) for _ in range(4000)]) / 2.5
    # Its squared radius over n is F(n, 1), and its shadow in any direction is a standard Cauchy.
    # Independent Cauchy coordinates would fail both.
    assert stats.kstest((draws**2).mean(axis=1), stats.f(size, 1).cdf).pvalue > 0.01
    assert stats.kstest(draws.sum(axis=1) / size**0.5, "cauchy").pvalue > 0.01


def test_every_coordinate_moves_by_the_least_step(rng):
    assert min(np.abs(moves.cauchy_draw(3, 1e-10, 1, rng)).min() for _ in range(200)) >= 1e-10


def test_a_jump_stays_within_bounds(random_hmm, spoken, rng):
    hmm, floor = random_hmm(), np.full(3, 0.1)
    segments = spoken(hmm, 10)
    jumped = moves.cauchy_jump(hmm, Objective(segments, 8, floor), 1e9, 1, rng)
    assert (jumped.means >= segments.frames.min(axis=0)).all()
    assert (jumped.means <= segments.frames.max(axis=0)).all()
    assert (jumped.variances >= floor).all()
    assert (jumped.variances <= 10.001 * segments.frames.var(axis=0)).all()
    assert np.abs(np.log(jumped.stay / (1 - jumped.stay))) == pytest.approx(10)
    assert jumped.weights.sum(axis=1) == pytest.approx(1)


def test_a_loss_is_accepted_by_metropolis_rule_and_the_best_is_kept():
    search = Search(("old", 0.0), ("old", 0.0), (), step=4)  # the next temperature is 10 / 5
    objective = SimpleNamespace(least_gain=0)
    after = [anneal_step(search, objective, lambda *_: ("new", -3.0), (seed,)) for seed in range(3000)]
    assert np.mean([s.current[0] == "new" for s in after]) == pytest.approx(np.exp(-3 / 2), abs=0.025)
    assert {s.best for s in after} == {("old", 0.0)}


def test_hsa_beats_em_and_restarts_from_the_same_start(random_hmm, spoken):
    words = {word: WordJob(spoken(random_hmm(9, 4, 8), 24), 8, 3) for word in "ab"}
    em, restarts, hsa = (
        train_words(words, np.full(8, 0.1), TrainerOptions(trainer))
        for trainer in (Trainer.EM, Trainer.EM_RESTARTS, Trainer.HSA)
    )
    for word, found in hsa.items():
        curve = [record.log_likelihood for record in found.curve]
        assert found.log_likelihood > restarts[word].log_likelihood >= em[word].log_likelihood
        assert found.log_likelihood == pytest.approx(log_likelihood(found.hmm, words[word].segments))
        assert curve[0] == found.em_log_likelihood == em[word].log_likelihood
        assert curve == sorted(curve)


def test_a_large_word_is_judged_on_all_its_segments(random_hmm, spoken, monkeypatch):
    monkeypatch.setattr("lipwire_export.hmm.trainers._SAMPLE_STEP_WORK", 1)
    segments = spoken(random_hmm(6, 3, 4), 250)
    found = train_words({"a": WordJob(segments, 5, 2)}, np.full(4, 0.1), TrainerOptions(steps=3))["a"]
    assert found.log_likelihood == pytest.approx(log_likelihood(found.hmm, segments))
    assert found.log_likelihood > found.em_log_likelihood


@pytest.mark.parametrize("trainer", Trainer)
@pytest.mark.parametrize(("states", "mixtures"), [(1, 1), (1, 3), (4, 1), (4, 8)])
@pytest.mark.parametrize("spread", [0, 1])
def test_one_barely_long_enough_take_gives_a_finite_model(rng, trainer, states, mixtures, spread):
    job = WordJob(Segments.of([rng.normal(5, spread, (4, 3))]), states, mixtures)
    with np.errstate(divide="raise", invalid="raise", over="raise"):
        found = train_words({"a": job}, np.full(3, 1e-3), TrainerOptions(trainer, steps=15))["a"]
    assert all(np.isfinite(array).all() for array in found.hmm.arrays)
    assert found.log_likelihood >= found.em_log_likelihood
