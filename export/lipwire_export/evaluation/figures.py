"""Hearings and exposures, summed up. A figure is None where no take could show it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from typing import TypeVar

import numpy as np
from msgspec import Struct

from lipwire.inputs import Use
from lipwire.model.verifier import proven_per_h
from lipwire_export.evaluation.conditions import View
from lipwire_export.evaluation.room import Exposure
from lipwire_export.evaluation.takes import Hearing
from lipwire_export.evaluation.trials import Share
from lipwire_export.word_errors import word_errors

Key = TypeVar("Key", bound=Hashable)


class Figures(Struct, frozen=True, kw_only=True):
    use: View
    snr_db: float | None
    speaker: str | None  # None for all together
    commands: int
    hit_percent: float | None
    wrong_percent: float | None  # of commands, that fired as another
    word_error_percent: float | None
    median_delay_ms: int | None
    p95_delay_ms: int | None
    untaught: int
    untaught_accepted_percent: float | None
    named_percent: float | None  # of the answers about enrolled speakers
    misnamed_percent: float | None
    strangers_named_percent: float | None
    counts: dict[str, Share]  # behind each of those percentages, by its name without `_percent`


class FalseAlarms(Struct, frozen=True):
    hours: float
    count: int
    per_h: float
    proven_per_h: float


class Results(Struct, frozen=True):
    noise: str | None
    conditions: list[Figures]
    speakers: list[Figures]
    false_alarms: dict[Use, FalseAlarms]


def grouped(hearings: Iterable[Hearing], key: Callable[[Hearing], Key]) -> dict[Key, list[Hearing]]:
    groups = defaultdict(list)
    for hearing in hearings:
        groups[key(hearing)].append(hearing)
    return dict(groups)


def delays_ms(hearings: Iterable[Hearing]) -> list[float]:
    return [1000 * one.delay_s for one in hearings if one.hit and one.delay_s is not None]


def figures_of(hearings: Sequence[Hearing], enrolled: Collection[str], speaker: str | None = None) -> Figures:
    """Of hearings under one condition."""
    commands = [one for one in hearings if one.is_command]
    untaught = [one for one in hearings if one.said and not one.is_command]
    errors, words = (
        sum(word_errors(one.said, one.guess) for one in commands),
        sum(len(one.said) for one in commands),
    )
    delays = delays_ms(commands)
    names = {name.casefold() for name in enrolled}
    answers = [
        (one.take.speaker.casefold(), (one.named or "").casefold())
        for one in hearings
        if one.identified and one.take.speaker
    ]
    known = [(who, named) for who, named in answers if who in names]
    shares = {
        "hit": Share.of(one.hit for one in commands),
        "wrong": Share.of(bool(one.fired) and not one.hit for one in commands),
        "word_error": Share(errors, words),
        "untaught_accepted": Share.of(bool(one.fired) for one in untaught),
        "named": Share.of(named == who for who, named in known),
        "misnamed": Share.of(named not in (who, "") for who, named in known),
        "strangers_named": Share.of(bool(named) for who, named in answers if who not in names),
    }
    return Figures(
        use=hearings[0].condition.view,
        snr_db=hearings[0].condition.snr_db,
        speaker=speaker,
        commands=len(commands),
        median_delay_ms=round(float(np.median(delays))) if delays else None,
        p95_delay_ms=round(float(np.percentile(delays, 95))) if delays else None,
        untaught=len(untaught),
        counts={name: share for name, share in shares.items() if share.whole},
        **{f"{name}_percent": share.percent for name, share in shares.items()},
    )


def false_alarms_of(exposure: Exposure) -> FalseAlarms:
    count, hours = len(exposure.alarms), exposure.hours
    return FalseAlarms(round(hours, 4), count, round(count / hours, 2), round(proven_per_h(count, hours), 2))
