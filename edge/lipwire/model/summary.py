"""What a model holds, as plain data and in words."""

from collections import Counter
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import asdict

from lipwire.grammar.spec import Grammar
from lipwire.inputs import Use
from lipwire.model import codec
from lipwire.model.schema import Model, Provenance
from lipwire.model.verifier import Calibration, proven_per_h


class Sizes(Struct, frozen=True):
    """Bytes in an exported file, by part."""

    own_bytes: int
    pretrained_bytes: int
    own: dict[str, int]
    pretrained: dict[str, int]


class Threshold(Struct, frozen=True):
    threshold: float
    budget_per_h: float
    miss_percent: float
    background_h: float
    false_alarms_seen: int
    proven_per_h: float


class Summary(Struct, frozen=True):
    words: tuple[str, ...]
    streams: tuple[Use, ...]
    second_pass: bool
    grammar: Grammar
    speakers: tuple[str, ...]
    sizes: Sizes
    training: Provenance
    calibration: dict[Use, Threshold]


def summarise(model: Model) -> Summary:
    speech = model.speech
    return Summary(
        words=speech.vocabulary.words if speech else (),
        streams=speech.uses if speech else (),
        second_pass=bool(speech and speech.second_pass),
        grammar=model.grammar,
        speakers=model.voices.names if model.voices else (),
        sizes=_sizes(model),
        training=model.provenance,
        calibration={
            use: threshold_of(verifier.calibration)
            for use, verifier in (speech.verifiers if speech else {}).items()
        },
    )


def threshold_of(calibration: Calibration) -> Threshold:
    return Threshold(
        round(calibration.threshold, 2),
        calibration.false_alarms_per_h,
        round(calibration.miss_percent, 1),
        round(calibration.background_h, 3),
        calibration.false_alarms_seen,
        round(proven_per_h(calibration.false_alarms_seen, calibration.background_h), 2),
    )


def cost_and_proof(use: Use, threshold: Threshold) -> str:
    """What a threshold costs in misses, and what its background can show of false alarms."""
    cost = (
        f"{use}: set for {threshold.budget_per_h:g} false alarms an hour, the threshold misses "
        f"{threshold.miss_percent:g}% of held-out takes under training's noise. "
        f"{threshold.false_alarms_seen or 'None'} in {duration(threshold.background_h)} of background "
        f"shows {'only ' * (threshold.proven_per_h > threshold.budget_per_h)}"
        f"a rate under {threshold.proven_per_h:g} an hour (95% confidence)."
    )
    stand_in = " Training has no background video, and plays the takes' own backwards in its place."
    return cost + stand_in * (use is not Use.AUDIO)


def duration(hours: float) -> str:
    return f"{hours:.1f} hours" if hours >= 1 else f"{60 * hours:.1f} minutes"


def _sizes(model: Model) -> Sizes:
    """Pretrained parts are embedded as the bytes of their files. All else is lipwire's own."""
    own, pretrained = Counter[str](), Counter[str]()
    for path, value in _leaves(model, ()):
        if isinstance(value, bytes):
            pretrained[".".join(path)] += len(value)
        elif value is not None:
            part = path[:2] if path[0] == "speech" and len(path) > 2 else path[:1]
            own[".".join(part)] += len(codec.encode(value, quantise=True))
    return Sizes(own.total(), pretrained.total(), dict(own.most_common()), dict(pretrained.most_common()))


def _leaves(value: object, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], object]]:
    if isinstance(value, Struct):
        for name, field in asdict(value).items():
            yield from _leaves(field, (*path, name))
    else:
        yield path, value
