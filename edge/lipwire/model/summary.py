"""What a model holds, as plain data and in words."""

from collections import Counter, defaultdict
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
    miss_percent: float | None  # None for a model with no takes
    background_h: float
    false_alarms_seen: int
    proven_per_h: float | None  # None if no background was heard


class Summary(Struct, frozen=True):
    words: tuple[str, ...]
    pronunciations: dict[str, list[str]]  # of each word: its phones, or "taught" for a model made from takes
    streams: tuple[Use, ...]
    second_pass: bool
    grammar: Grammar
    speakers: tuple[str, ...]
    sizes: Sizes
    training: Provenance
    calibration: dict[Use, Threshold]


def summarise(model: Model) -> Summary:
    speech, pronunciations = model.speech, defaultdict(list)
    for word, phones in zip(speech.vocabulary.words, speech.pronunciations(), strict=True) if speech else ():
        pronunciations[word].append(" ".join(phones) or "taught")
    return Summary(
        words=tuple(sorted(pronunciations)),
        pronunciations=dict(sorted(pronunciations.items())),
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
    missed, hours = calibration.miss_percent, calibration.background_h
    return Threshold(
        round(calibration.threshold, 2),
        calibration.false_alarms_per_h,
        missed and round(missed, 1),
        round(hours, 3),
        calibration.false_alarms_seen,
        round(proven_per_h(calibration.false_alarms_seen, hours), 2) if hours else None,
    )


def cost_and_proof(use: Use, threshold: Threshold) -> str:
    """What a threshold costs in misses, and what its background can show of false alarms."""
    cost = f"{use}: the threshold is {threshold.threshold:g}.{misses(threshold)}"
    if threshold.proven_per_h is None:
        return f"{cost} Its false alarms have not been measured; `lipwire tune` does that."
    return (
        f"{cost} The budget of false alarms is {threshold.budget_per_h:g} an hour. "
        f"{threshold.false_alarms_seen or 'None'} in {duration(threshold.background_h)} of background "
        f"shows {'only ' * (threshold.proven_per_h > threshold.budget_per_h)}"
        f"a rate under {threshold.proven_per_h:g} an hour (95% confidence)."
    )


def misses(threshold: Threshold) -> str:
    """A sentence after a space, or nothing."""
    missed = threshold.miss_percent
    return "" if missed is None else f" It misses {missed:g}% of held-out takes under training's noise."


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
