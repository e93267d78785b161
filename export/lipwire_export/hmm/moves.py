"""The ways in which annealing proposes a new model."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from lipwire.arrays import Floats
from lipwire.scoring.gaussians import moments
from lipwire_export.hmm.model import WordHmm
from lipwire_export.hmm.objective import CALL_WORK, Objective
from lipwire_export.hmm.statistics import STAY_RANGE, Statistics, maximise, score_parameters

# The convergence proof needs every coordinate to move by at least σ0 · t^(-ξ / (2(n + 1))), 0 < ξ < 1.
_SIGMA_0 = 1e-10
_XI = 0.5
_LOGIT_LIMIT = 10.0
_VARIANCE_CEILING = 10.0  # times the variance of all the word's frames
_CONTEST_ROUNDS = 4
_CONTEST_STEPS = 6


def cauchy_draw(size: int, temperature: float, step: int, rng: np.random.Generator) -> Floats:
    """A draw from the density ∝ T / (‖Δ‖² + T²)^((n + 1) / 2): all n coordinates share one divisor."""
    least = _SIGMA_0 * step ** (-_XI / (2 * (size + 1)))
    while True:
        jump = temperature * rng.standard_normal(size) / abs(rng.standard_normal())
        if np.abs(jump).min() >= least:
            return jump


def cauchy_jump(
    hmm: WordHmm, objective: Objective, temperature: float, step: int, rng: np.random.Generator
) -> WordHmm:
    """Lee and Park's move, on standardised means, log variances and logits, each kept within its bounds."""
    ends = np.cumsum([array.size for array in hmm.arrays])
    parts = np.split(cauchy_draw(ends[-1], temperature, step, rng), ends[:-1])
    d_means, d_variances, d_weights, d_stay = map(np.reshape, parts, [array.shape for array in hmm.arrays])
    objective.work += 2 * CALL_WORK

    means = np.clip(hmm.means + d_means * np.sqrt(objective.variance), *objective.extent)
    log_variances = np.minimum(
        np.log(hmm.variances) + d_variances, np.log(_VARIANCE_CEILING * objective.variance)
    )
    weight_logits = np.log(np.maximum(hmm.weights, np.exp(-_LOGIT_LIMIT))) + d_weights
    weights = np.exp(np.clip(weight_logits, -_LOGIT_LIMIT, _LOGIT_LIMIT))
    stay_odds = np.exp(np.clip(np.log(hmm.stay / (1 - hmm.stay)) + d_stay, -_LOGIT_LIMIT, _LOGIT_LIMIT))
    return WordHmm(
        means,
        np.maximum(np.exp(log_variances), objective.floor),
        weights / weights.sum(axis=1, keepdims=True),
        stay_odds / (1 + stay_odds),
    )


def move_a_state(hmm: WordHmm, rng: np.random.Generator) -> WordHmm:
    """Delete one state, likeliest a brief one, and double another, likeliest a long one.

    EM cannot carry a state past its neighbours, so a word's states otherwise stay where the start put them.
    """
    durations = 1 / (1 - hmm.stay)
    brevity = durations**-2
    deleted = rng.choice(hmm.states, p=brevity / brevity.sum())
    length = np.where(np.arange(hmm.states) == deleted, 0, durations**2)
    doubled = rng.choice(hmm.states, p=length / length.sum())
    durations[doubled] /= 2
    copies = np.ones(hmm.states, int)
    copies[[deleted, doubled]] = 0, 2
    shortened = replace(hmm, stay=np.clip(1 - 1 / durations, *STAY_RANGE))
    return shortened.take(np.repeat(np.arange(hmm.states), copies))


def contest_mixtures(hmm: WordHmm, objective: Objective, rng: np.random.Generator) -> WordHmm:
    """Challenge every state's mixture a few times on the state's own frames, and keep each winner.

    With the alignment held, the states are independent and a frame meets only one state's Gaussians. So a
    round tries as many ideas as there are states, for about the price of trying one on the whole model.
    """
    aligned = _Alignment(objective.frames_by_state(hmm), objective)
    best, record = aligned.fit(hmm, 2)
    for _ in range(_CONTEST_ROUNDS):
        challenger, reached = aligned.fit(aligned.reseed(best, rng), _CONTEST_STEPS)
        won = reached > record
        for kept, found in zip(best.arrays, challenger.arrays, strict=True):
            kept[won] = found[won]
        record = np.maximum(record, reached)
        if objective.work > objective.budget:
            break
    return replace(best, stay=hmm.stay)


class _Alignment:
    """Frames that each belong to one state."""

    def __init__(self, frames: Sequence[Floats], objective: Objective) -> None:
        self._objective = objective
        self._moments = [moments(owned) for owned in frames]
        self._bounds = np.cumsum([0, *map(len, frames)])
        self._spans = [slice(*span) for span in pairwise(self._bounds)]
        totals = np.array([owned.sum(axis=0, dtype=float) / len(owned) for owned in self._moments])
        self._centres, squares = np.split(totals[:, :-1], 2, axis=1)
        self._variances = np.maximum(squares - self._centres**2, objective.floor)
        objective.work += 4 * CALL_WORK + 30 * self._bounds[-1] * totals.shape[1]

    def reseed(self, hmm: WordHmm, rng: np.random.Generator) -> WordHmm:
        """In each state, restart one component or, as often, all, near frames drawn at random."""
        states = np.arange(hmm.states)
        rows = rng.integers(np.diff(self._bounds)[:, None], size=hmm.weights.shape)
        drawn = np.array([self._moments[state][rows[state], : hmm.means.shape[2]] for state in states])
        afresh = rng.random(hmm.states) < 0.5
        restarted = np.repeat(afresh[:, None], hmm.mixtures, axis=1)
        lottery = rng.exponential(size=hmm.weights.shape) * hmm.weights  # light components lose most often
        restarted[states, lottery.argmin(axis=1)] = True
        weights = np.where(restarted, 1 / hmm.mixtures, hmm.weights)
        centres = self._centres[:, None]
        return WordHmm(
            np.where(restarted[..., None], (centres + drawn) / 2, hmm.means),
            np.where(restarted[..., None], self._variances[:, None], hmm.variances),
            weights / weights.sum(axis=1, keepdims=True),
            hmm.stay,
        )

    def fit(self, hmm: WordHmm, steps: int) -> tuple[WordHmm, Floats]:
        """The mixtures after that many EM steps, and each state's log-likelihood before the last."""
        shares = np.empty((hmm.mixtures, self._bounds[-1]), np.float32)
        for _ in range(steps):
            parameters = score_parameters(hmm).reshape(*hmm.weights.shape, -1)
            for state, span in enumerate(self._spans):
                np.matmul(parameters[state], self._moments[state].T, out=shares[:, span])
            peak = shares.max(axis=0)
            np.exp(np.maximum(shares - peak, -30), out=shares)
            mass = shares.sum(axis=0)
            shares /= mass
            sums = [shares[:, span] @ owned for span, owned in zip(self._spans, self._moments, strict=True)]
            hmm = maximise(hmm, Statistics(np.array(sums, float), 0, 0), self._objective.floor)
        self._objective.work += steps * (
            CALL_WORK * (1 + hmm.states / 10) + 2 * shares.size * parameters.shape[2]
        )
        return hmm, np.add.reduceat(peak + np.log(mass), self._bounds[:-1], dtype=float)
