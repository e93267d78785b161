"""From the background's scores to a threshold for a budget of false alarms."""

import numpy as np
from scipy import stats

from lipwire.arrays import Floats
from lipwire.model.verifier import Calibration

FALSE_ALARMS_PER_H = 0.2
_FAIR_MISS_SHARE, _MOST_MISS_SHARE = 0.1, 0.45  # of the noisy takes that were recognised
_MILD_DOUBLINGS, _MOST_DOUBLINGS = 3, 10
_NEAR_MISSES_PER_H = 30
TAIL_EVENTS = 40
_CHANCES_PER_H = 3600  # about one stretch of sound a second could be taken for a command


def tail_threshold(scores: Floats, hours: float, per_h: float) -> float:
    """The score that background passes `per_h` times an hour, extrapolated from its highest scores.

    A score is a sum of many clues, so its tail is taken as normal: a line through the top scores against
    their normal quantiles. Its slope is a median, which one true command in the background cannot tilt.
    """
    ranked = np.sort(scores)[::-1]
    if TAIL_EVENTS <= per_h * hours < len(ranked):
        return float(ranked[int(per_h * hours)])
    top = ranked[:TAIL_EVENTS]
    if len(top) < 5:
        return float(np.max(top, initial=-1)) + 1
    chances = max(_CHANCES_PER_H * hours, 4 * len(top))
    slope, intercept, *_ = stats.theilslopes(
        top, stats.norm.isf((np.arange(len(top)) + 0.5) / chances), method="joint"
    )
    return float(intercept + slope * stats.norm.isf(min(per_h * hours / chances, 0.5)))


def calibration_of(
    background: Floats,
    hours: float,
    per_h: float,
    held_out: Floats,
    hearings: int = 1,
    least: float = -np.inf,
) -> Calibration:
    """`background` holds the scores from that many hearings of the same `hours`."""
    threshold = max(tail_threshold(background, hearings * hours, per_h), least)
    frequent = tail_threshold(background, hearings * hours, _NEAR_MISSES_PER_H)
    near_miss = float(np.clip(frequent, threshold - 3, threshold - 2))
    seen = -(-int((background >= threshold).sum()) // hearings)
    return Calibration(threshold, near_miss, per_h, hours, seen, held_out)


def bearable_budget(background: Floats, commands: Floats, hours: float, per_h: float) -> float:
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
