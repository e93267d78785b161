"""`tune`: a model's thresholds, set again from the room that it will be in.

One false alarm is evidence enough to raise a threshold. Lowering one claims that there will be few, and only
hours can show that.
"""

from collections.abc import Mapping
from typing import Literal

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from lipwire.errors import InputError
from lipwire.inputs import Use
from lipwire.model.schema import Model
from lipwire.model.summary import Threshold, cost_and_proof, duration, threshold_of
from lipwire.model.verifier import Calibration, proven_per_h
from lipwire_export.evaluation.room import Exposure
from lipwire_export.training.thresholds import calibration_of

_LEAST_CANDIDATES = 200  # with fewer the highest scores are no tail, and extrapolating them shuts all out
_CLEARANCE = 1.0  # log odds above a score that must not fire again
_HAIR = 0.01  # the same, where a fitted tail already gives the margin
_MOST_MISS_PERCENT = 50

Change = Literal["raised", "lowered", "kept", "followed", "unheard"]


class Tuned(Struct, frozen=True):
    use: Use
    change: Change
    heard_h: float
    before: Threshold
    after: Threshold
    message: str


def tune(model: Model, exposures: Mapping[Use, Exposure], per_h: float) -> tuple[Model, list[Tuned]]:
    assert model.speech
    verifiers = model.speech.verifiers
    calibrations, account = retuned(
        {use: verifiers[use].calibration for use in model.speech.uses}, exposures, per_h
    )
    verifiers = {use: replace(verifiers[use], calibration=new) for use, new in calibrations.items()}
    return replace(model, speech=replace(model.speech, verifiers=verifiers)), account


def thresholds_of(model: Model) -> dict[Use, float]:
    """With `with_thresholds`, all that carrying a tuning over to another model needs."""
    verifiers = model.speech.verifiers if model.speech else {}
    return {use: verifier.calibration.threshold for use, verifier in verifiers.items()}


def with_thresholds(model: Model, thresholds: Mapping[Use, float]) -> Model:
    assert model.speech
    verifiers = dict(model.speech.verifiers)
    for use, threshold in thresholds.items():
        calibration = replace(verifiers[use].calibration, threshold=threshold)
        verifiers[use] = replace(verifiers[use], calibration=calibration)
    return replace(model, speech=replace(model.speech, verifiers=verifiers))


def retuned(
    calibrations: Mapping[Use, Calibration], exposures: Mapping[Use, Exposure], per_h: float
) -> tuple[dict[Use, Calibration], list[Tuned]]:
    """The sound's calibration comes before that of both streams, which may have to follow it."""
    tuned, account, rise = {}, [], 0.0
    for use, old in calibrations.items():
        change: Change
        if exposure := exposures.get(use):
            new = _recalibrated(old, exposure, per_h)
            change = "kept" if new is old else "raised" if new.threshold > old.threshold else "lowered"
        elif use is Use.BOTH and rise > 0:  # what fools the sound alone is still there when a face is in view
            new, change = replace(old, threshold=old.threshold + rise), "followed"
        else:
            new, change = old, "unheard"
        if use is Use.AUDIO:
            rise = new.threshold - old.threshold
        if new.miss_percent > max(_MOST_MISS_PERCENT, old.miss_percent):
            raise InputError(_too_costly(use, new, exposure or exposures[Use.AUDIO], per_h))
        tuned[use], hours = new, exposure.hours if exposure else 0.0
        before, after = threshold_of(old), threshold_of(new)
        message = _explain(use, change, hours, per_h, before, after)
        account.append(Tuned(use, change, round(hours, 4), before, after, message))
    return tuned, account


def _recalibrated(old: Calibration, exposure: Exposure, per_h: float) -> Calibration:
    """`old` itself, unless the recordings justify another threshold."""
    scores, hours = np.sort(exposure.scores)[::-1], exposure.hours
    over_budget = float(scores[int(per_h * hours) :].max(initial=-np.inf))  # the best that must not fire
    if len(scores) >= _LEAST_CANDIDATES:
        new = calibration_of(np.array(exposure.addressed), hours, per_h, old.held_out_scores)
        threshold = max(new.threshold, over_budget + _HAIR)
        justified = threshold > old.threshold or proven_per_h(0, hours) <= per_h
    else:
        new, threshold = replace(old, false_alarms_per_h=per_h, background_h=hours), over_budget + _CLEARANCE
        justified = over_budget >= old.threshold
    seen = int((scores >= threshold).sum())
    return replace(new, threshold=threshold, false_alarms_seen=seen) if justified else old


def _explain(
    use: Use, change: Change, hours: float, per_h: float, before: Threshold, after: Threshold
) -> str:
    moved = f"from {before.threshold:g} to {after.threshold:g}"
    misses = f"{before.miss_percent:g}% of held-out takes"
    match change:
        case "unheard":
            lack = "has no sound" if use is Use.AUDIO else "shows no face"
            return f"{use}: unchanged, since the background {lack}."
        case "followed":
            return (
                f"{use}: the background shows no face, so the threshold rose as far as the sound's, "
                f"{moved}. It missed {misses}, and now misses {after.miss_percent:g}%."
            )
        case "kept":
            return (
                f"{use}: unchanged, and misses {misses}. Nothing in these {duration(hours)} calls for a "
                f"higher threshold, and they can at best show a rate under {proven_per_h(0, hours):.3g} an "
                f"hour. Lowering it for {per_h:g} an hour takes {duration(proven_per_h(0, 1) / per_h)} or "
                "more, with plenty of talk in them."
            )
    return f"{cost_and_proof(use, after)} It was {change} {moved}, and had missed {before.miss_percent:g}%."


def _too_costly(use: Use, wanted: Calibration, exposure: Exposure, per_h: float) -> str:
    worst = max(exposure.alarms, key=lambda event: event.confidence, default=None)
    where = f" Listen to {worst.source} at {worst.start_s:.1f} s." if worst else ""
    return (
        f"{per_h:g} false alarms an hour in this background would cost {use} {wanted.miss_percent:.0f}% of "
        f"the commands, so the model is left as it was. Does the background hold real commands?{where} "
        "If not, allow more false alarms, or train again with it as --background."
    )
