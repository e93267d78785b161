"""A verifier's threshold, for a budget of false alarms.

The verifier comes with the threshold at which its stated cost of errors is least. Recordings with no command
in them can only raise that, and only so far: past it the model would be too deaf to use.
"""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from lipwire.arrays import Floats
from lipwire.model.verifier import Calibration

FALSE_ALARMS_PER_H = 1.0
MOST_RISE = 1.0  # log odds. Beyond it, right commands in noise are lost faster than false alarms are.
_CLEARANCE = 0.1  # log odds above a score that must not fire again
_QUANTILES = 100


def threshold_for(scores: Sequence[float], hours: float, per_h: float) -> float:
    """The lowest that no more of these scores reach than the budget allows in that time."""
    over_budget = sorted(scores, reverse=True)[int(per_h * hours) :]
    return max(over_budget, default=-np.inf) + _CLEARANCE


def recorded(
    calibration: Calibration, threshold: float, scores: Sequence[float], hours: float, per_h: float
) -> Calibration:
    """With that threshold, and what the background's `scores` show of it."""
    seen = sum(score >= threshold for score in scores)
    return replace(
        calibration, threshold=threshold, false_alarms_per_h=per_h, background_h=hours, false_alarms_seen=seen
    )


def calibrated(bundled: Calibration, scores: Sequence[float], hours: float) -> Calibration:
    wanted = threshold_for(scores, hours, FALSE_ALARMS_PER_H)
    threshold = float(np.clip(wanted, bundled.threshold, bundled.threshold + MOST_RISE))
    return recorded(bundled, threshold, scores, hours, FALSE_ALARMS_PER_H)


def quantiles(scores: Sequence[float]) -> Floats:
    """Of held-out takes' scores. One that was misheard counts as far below any threshold."""
    if not scores:
        return np.zeros(0, np.float32)
    return np.quantile(
        np.maximum(scores, -100), (np.arange(_QUANTILES) + 0.5) / _QUANTILES, method="nearest"
    ).astype(np.float32)
