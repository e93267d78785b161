"""Fitting a verifier to what became of held-out takes and of the background."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace
from scipy import stats
from sklearn.linear_model import LogisticRegression

from lipwire.arrays import Bools, Floats, Ints
from lipwire.inputs import Use
from lipwire.model.verifier import Calibration, Logistic, Verifier
from lipwire.recognition.evidence import SETTING_CLUES, fit_clues
from lipwire.recognition.judge import Examination, odds_clues
from lipwire_export.training.trials import Kind, Outcome

FALSE_ALARMS_PER_H = 0.2
_LOOKS_PER_H = 700  # candidates in continuous talk that the second pass may be shown
_GATE_MISS_SHARE = 0.002
_FAIR_MISS_SHARE, _MOST_MISS_SHARE = 0.1, 0.45  # of the noisy takes that were recognised
_MILD_DOUBLINGS, _MOST_DOUBLINGS = 3, 10
_NEAR_MISSES_PER_H = 30
_TAIL_EVENTS = 40
_CHANCES_PER_H = 3600  # about one stretch of sound a second could be taken for a command
_UNTAUGHT_COST = 0.025  # the share of noisy commands that may be lost to keep untaught words out,
_SPOILT_COST = 0.008  # or, with too few words to spare one, to keep spoilt takes out
_AMBIGUOUS_SHARE = 0.015  # the share that may be lost as too close to call
_LEAD_RANGE_NATS = (0.5, 8.0)
_QUANTILES = np.linspace(0.0025, 0.9975, 200)
_MISSED = -1000.0
_SETTING_SCALE = 0.05  # a strong prior on the encoder's many clues, against the few that are made by design
_USUAL_LOG_ODDS = 5.0
_FAIR_FIT_QUANTILE = 0.35
_PARTS = 4


def always(log_odds: float) -> Logistic:
    return Logistic(np.zeros(0, np.float32), np.zeros(0, np.float32), log_odds)


def gate_only(gate: Logistic) -> Verifier:
    """A verifier that examines what `gate` lets through, and accepts nothing."""
    never = Calibration(1.0, 1.0, 0.0, 1.0, 0, np.zeros(1, np.float32))
    return Verifier(gate, always(0.0), always(0.0), never, 0.0, always(0.0))


def fit_logistic(clues: Floats, positive: Bools, ceilings: Floats | None = None) -> Logistic:
    if positive.all() or not positive.any():
        return always(10.0 if positive.any() else -10.0)
    ceilings = _no_ceilings(clues) if ceilings is None else ceilings
    clues = np.minimum(clues, ceilings)
    centre, scale = clues.mean(axis=0), 1 / (clues.std(axis=0) + 1e-3)
    if clues.shape[1] > SETTING_CLUES:
        scale[-SETTING_CLUES:] *= _SETTING_SCALE
    fitted = LogisticRegression(C=0.3, max_iter=500, tol=1e-3).fit((clues - centre) * scale, positive)
    weights = fitted.coef_[0] * scale
    return Logistic(weights.astype(np.float32), ceilings, float(fitted.intercept_[0] - centre @ weights))


def _no_ceilings(clues: Floats) -> Floats:
    return np.full(clues.shape[1], np.finfo(np.float32).max, np.float32)


def fit_gate(held_out: Sequence[Outcome], background: Sequence[Outcome], hours: float) -> Logistic:
    """Lets through nearly every command, as far as the CPU budget allows."""
    commands = [one.trial.glance for one in held_out if one.trial and one.nearly_right]
    others = [one.trial.glance for one in background if one.trial]
    if not commands or len(others) < _LOOKS_PER_H * hours / 4:
        return always(10.0)
    gate = fit_logistic(np.array(commands + others), np.arange(len(commands + others)) < len(commands))
    ranked = np.sort(gate(np.array(others)))[::-1]
    affordable, free = (
        ranked[min(int(_LOOKS_PER_H * hours * share), len(ranked) - 1)] for share in (1, 0.25)
    )
    threshold = np.clip(np.quantile(gate(np.array(commands)), _GATE_MISS_SHARE) - 1, affordable, free)
    return replace(gate, bias=gate.bias - float(threshold))


def tail_threshold(scores: Floats, hours: float, per_h: float) -> float:
    """The score that background passes `per_h` times an hour, extrapolated from its highest scores.

    A score is a sum of many clues, so its tail is taken as normal: a line through the top scores against
    their normal quantiles. Its slope is a median, which one true command in the background cannot tilt.
    """
    ranked = np.sort(scores)[::-1]
    if _TAIL_EVENTS <= per_h * hours < len(ranked):
        return float(ranked[int(per_h * hours)])
    top = ranked[:_TAIL_EVENTS]
    if len(top) < 5:
        return float(np.max(top, initial=-1)) + 1
    chances = max(_CHANCES_PER_H * hours, 4 * len(top))
    slope, intercept, *_ = stats.theilslopes(
        top, stats.norm.isf((np.arange(len(top)) + 0.5) / chances), method="joint"
    )
    return float(intercept + slope * stats.norm.isf(min(per_h * hours / chances, 0.5)))


def calibration_of(
    background: Floats, hours: float, per_h: float, held_out: Floats, hearings: int = 1
) -> Calibration:
    """`background` holds the scores from that many hearings of the same `hours`."""
    threshold = tail_threshold(background, hearings * hours, per_h)
    near_miss = min(tail_threshold(background, hearings * hours, _NEAR_MISSES_PER_H), threshold - 2)
    seen = -(-int((background >= threshold).sum()) // hearings)
    return Calibration(threshold, near_miss, per_h, hours, seen, held_out)


def fit_verifier(
    use: Use, gate: Logistic, outcomes: Sequence[Outcome], hours: float, hearings: int, per_h: float
) -> Verifier:
    """From the outcomes of held-out takes and of the background."""
    pairs = [(one, found) for one in outcomes if (found := _examination(one, gate))]
    examined, clues = [one for one, _ in pairs], np.array([found.clues for _, found in pairs])
    leads = np.array([found.lead for _, found in pairs])
    kinds, right = np.array([one.kind for one in examined]), np.array([one.right for one in examined])
    command, background = np.array([one.nearly_right for one in examined]), kinds == Kind.BACKGROUND

    parts = np.unique([one.source for one in examined], return_inverse=True)[1] % _PARTS
    if background.sum() >= _TAIL_EVENTS:
        # Talk says the very words too, so past a fair fit a better one must not outweigh the surroundings.
        ceilings, fits = _no_ceilings(clues), fit_clues(use)
        ceilings[fits] = np.quantile(clues[command][:, fits], _FAIR_FIT_QUANTILE, axis=0)
        addressed, scores = _fit_and_cross_validate(clues, command, command | background, parts, ceilings)
    else:  # long phrases are hardly ever proposed by mistake
        addressed = _as_good_as(clues[command])
        scores = addressed(clues)
    per_h = _bearable_budget(scores[background], scores[command], hearings * hours, per_h)
    calibration = calibration_of(scores[background], hours, per_h, np.zeros(1), hearings)
    fires = scores >= min(calibration.threshold, np.median(scores[command]))
    taught = _fit_taught(clues[~background], command[~background], kinds[~background], fires[~background])
    least_lead = float(np.clip(np.quantile(leads[command], _AMBIGUOUS_SHARE), *_LEAD_RANGE_NATS))

    passes = command & (taught(clues) >= 0) & (leads >= least_lead)
    missed = sum(one.kind is Kind.COMMAND for one in outcomes) - passes.sum()
    held_out = np.quantile(np.r_[scores[passes], np.full(missed, _MISSED)], _QUANTILES, method="nearest")
    calibration = replace(calibration, held_out_scores=held_out.astype(np.float32))
    confidence = fit_logistic(odds_clues(scores, taught(clues), leads), right)
    return Verifier(gate, addressed, taught, calibration, least_lead, confidence)


def _as_good_as(commands: Floats) -> Logistic:
    """With nothing to tell them from: whether the words fit nearly as well as the worst of the commands."""
    worst, usual = np.quantile(commands[:, 0], (0.005, 0.5))
    weights = np.zeros(commands.shape[1], np.float32)
    weights[0] = _USUAL_LOG_ODDS / max(usual - worst, 1)
    return Logistic(weights, _no_ceilings(commands), float(1 - weights[0] * worst))


def _bearable_budget(background: Floats, commands: Floats, hours: float, per_h: float) -> float:
    """The budget, doubled for as long as it would leave the model hard of hearing.

    That is the lot of short words in any voice, which talk itself says between pauses. The calibration
    records the rate that was chosen, and `train` prints it.
    """
    for doublings in range(_MOST_DOUBLINGS):
        missed = np.mean(commands < tail_threshold(background, hours, per_h))
        if missed <= (_FAIR_MISS_SHARE if doublings < _MILD_DOUBLINGS else _MOST_MISS_SHARE):
            break
        per_h *= 2
    return per_h


def _fit_taught(clues: Floats, command: Bools, kinds: np.ndarray, fires: Bools) -> Logistic:
    """As strict as helps, at the price of a small share of the commands that would otherwise fire."""
    # The encoder's clues would learn the few takes by heart.
    designed = clues[:, :-SETTING_CLUES] if clues.shape[1] > SETTING_CLUES else clues
    taught = fit_logistic(designed, command)
    log_odds = taught(clues)
    cost = _UNTAUGHT_COST if (kinds == Kind.UNTAUGHT).any() else _SPOILT_COST
    threshold = min(np.quantile(log_odds[command & fires], cost), log_odds[~command].max(initial=0))
    return replace(taught, bias=taught.bias - float(threshold))


def _examination(outcome: Outcome, gate: Logistic) -> Examination | None:
    return outcome.trial.examination if outcome.trial and gate(outcome.trial.glance) >= 0 else None


def _fit_and_cross_validate(
    clues: Floats, positive: Bools, used: Bools, parts: Ints, ceilings: Floats
) -> tuple[Logistic, Floats]:
    """The mean of classifiers fitted without each part, and each row's score by the one that missed it."""
    scores, fits = np.zeros(len(clues)), []
    for part in range(_PARTS):
        fitting = used & (parts != part)
        if len(np.unique(positive[fitting])) < 2:
            fitting = used
        fits.append(fit_logistic(clues[fitting], positive[fitting], ceilings))
        scores[parts == part] = fits[-1](clues[parts == part])
    mean = Logistic(
        np.mean([fit.weights for fit in fits], axis=0), ceilings, float(np.mean([fit.bias for fit in fits]))
    )
    return mean, scores
