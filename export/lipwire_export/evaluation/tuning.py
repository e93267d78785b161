"""`tune`: a model's thresholds, set again from the room that it will be in.

One false alarm is evidence enough to raise a threshold. Lowering one claims that there will be few, and only
hours can show that.
"""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from lipwire.errors import InputError
from lipwire.inputs import Use
from lipwire.model.schema import Model
from lipwire.model.summary import Threshold, cost_and_proof, duration, misses, threshold_of
from lipwire.model.verifier import Calibration, proven_per_h
from lipwire_export.evaluation.room import Exposure
from lipwire_export.training.calibration import recorded, threshold_for

_MOST_MISS_PERCENT = 50
_HIGHEST_THRESHOLD = 4.0  # log odds: a confidence of 0.98, which few commands reach outside a quiet room
_LOWEST_THRESHOLD = -1.0  # below it, most of what is let in is a wrong command rather than a false alarm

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
        too_high = new.threshold > max(_HIGHEST_THRESHOLD, old.threshold)
        if too_high or (new.miss_percent or 0) > max(_MOST_MISS_PERCENT, old.miss_percent or 0):
            raise InputError(_too_costly(use, exposure or exposures[Use.AUDIO], per_h))
        tuned[use], hours = new, exposure.hours if exposure else 0.0
        before, after = threshold_of(old), threshold_of(new)
        message = _explain(use, change, hours, per_h, before, after)
        account.append(Tuned(use, change, round(hours, 4), before, after, message))
    return tuned, account


def _recalibrated(old: Calibration, exposure: Exposure, per_h: float) -> Calibration:
    """`old` itself, unless the recordings justify another threshold."""
    wanted = max(threshold_for(exposure.scores, exposure.hours, per_h), _LOWEST_THRESHOLD)
    fired = sum(score >= old.threshold for score in exposure.scores)
    justified = fired > per_h * exposure.hours or (
        wanted < old.threshold and proven_per_h(0, exposure.hours) <= per_h
    )
    return recorded(old, wanted, exposure.scores, exposure.hours, per_h) if justified else old


def _explain(
    use: Use, change: Change, hours: float, per_h: float, before: Threshold, after: Threshold
) -> str:
    moved = f"from {before.threshold:g} to {after.threshold:g}"
    match change:
        case "unheard":
            lack = "has no sound" if use is Use.AUDIO else "shows no face"
            return f"{use}: unchanged, since the background {lack}."
        case "followed":
            return (
                f"{use}: the background shows no face, so the threshold rose as far as the sound's, "
                f"{moved}.{misses(after)}"
            )
        case "kept":
            return (
                f"{use}: unchanged.{misses(before)} Nothing in these {duration(hours)} calls for a "
                f"higher threshold, and they can at best show a rate under {proven_per_h(0, hours):.3g} an "
                f"hour. Lowering it for {per_h:g} an hour takes {duration(proven_per_h(0, 1) / per_h)} or "
                "more, with plenty of talk in them."
            )
    return f"{cost_and_proof(use, after)} It was {change} {moved}."


def _too_costly(use: Use, exposure: Exposure, per_h: float) -> str:
    worst = max(exposure.alarms, key=lambda event: event.confidence, default=None)
    where = f" Listen to {worst.source} at {worst.start_s:.1f} s." if worst else ""
    return (
        f"{per_h:g} false alarms an hour in this background would cost {use} most of its "
        f"commands, so the model is left as it was. Does the background hold real commands?{where} "
        "If not, allow more false alarms, or add a wake phrase."
    )
