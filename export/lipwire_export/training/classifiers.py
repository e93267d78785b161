"""Logistic classifiers on a candidate's clues."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from lipwire.arrays import Bools, Floats, Ints
from lipwire.model.verifier import Logistic

_LOOSENESS = 0.3  # scikit-learn's C. Any looser, and a handful of false candidates would decide the weights.
_USUAL_LOG_ODDS = 5.0
PARTS = 4


def always(log_odds: float) -> Logistic:
    return Logistic(np.zeros(0, np.float32), np.zeros(0, np.float32), log_odds)


def fit_logistic(clues: Floats, positive: Bools, ceilings: Floats | None = None) -> Logistic:
    if positive.all() or not positive.any():
        return always(10.0 if positive.any() else -10.0)
    ceilings = no_ceilings(clues) if ceilings is None else ceilings
    clues = np.minimum(clues, ceilings)
    centre, scale = clues.mean(axis=0), 1 / (clues.std(axis=0) + 1e-3)
    fitted = LogisticRegression(C=_LOOSENESS, max_iter=500, tol=1e-3).fit((clues - centre) * scale, positive)
    weights = fitted.coef_[0] * scale
    return Logistic(weights.astype(np.float32), ceilings, float(fitted.intercept_[0] - centre @ weights))


def no_ceilings(clues: Floats) -> Floats:
    return np.full(clues.shape[1], np.finfo(np.float32).max, np.float32)


def fit_and_cross_validate(
    clues: Floats, positive: Bools, used: Bools, parts: Ints, ceilings: Floats
) -> tuple[Logistic, Floats]:
    """The mean of classifiers fitted without each part, and each row's score by the one that missed it."""
    scores, fits = np.zeros(len(clues)), []
    for part in range(PARTS):
        fitting = used & (parts != part)
        if len(np.unique(positive[fitting])) < 2:
            fitting = used
        fits.append(fit_logistic(clues[fitting], positive[fitting], ceilings))
        scores[parts == part] = fits[-1](clues[parts == part])
    mean = Logistic(
        np.mean([fit.weights for fit in fits], axis=0), ceilings, float(np.mean([fit.bias for fit in fits]))
    )
    return mean, scores


def as_good_as(commands: Floats) -> Logistic:
    """With nothing to tell them from: whether the words fit nearly as well as the worst of the commands."""
    worst, usual = np.quantile(commands[:, 0], (0.005, 0.5))
    weights = np.zeros(commands.shape[1], np.float32)
    weights[0] = _USUAL_LOG_ODDS / max(usual - worst, 1)
    return Logistic(weights, no_ceilings(commands), float(1 - weights[0] * worst))
