"""An evaluation's figures as tables and sentences, for the terminal and the report alike."""

from collections.abc import Sequence
from typing import NamedTuple

from lipwire.model.summary import duration
from lipwire_export.evaluation.conditions import Condition
from lipwire_export.evaluation.figures import Figures, Results
from lipwire_export.evaluation.page import Cell, Table, Terms


class _Column(NamedTuple):
    heading: str
    meaning: str


_COLUMNS = {
    "hit": _Column("Right", "The take fired exactly its own words."),
    "wrong": _Column("Wrong", "It fired other words. Takes that are neither right nor wrong fired nothing."),
    "word_error": _Column("Word errors", "Words changed, lost or added, in rejected guesses too."),
    "delay": _Column("Delay ms", "The median wait from the end of speech to the command."),
    "untaught_accepted": _Column("Untaught fired", "Takes that say no command, but fired one."),
    "named": _Column("Named", "An enrolled speaker was given the right name."),
    "misnamed": _Column("Misnamed", "An enrolled speaker was given another's name."),
    "strangers_named": _Column("Strangers named", "Someone who is not enrolled was given a name."),
}


def figures_table(rows: Sequence[Figures]) -> Table:
    shown, named = _filled(rows), any(row.speaker for row in rows)
    return Table(
        [*["Speaker"] * named, "Use", "Noise", *(_COLUMNS[name].heading for name in shown)],
        [
            [
                *[row.speaker] * named,
                row.use,
                Condition(row.use, row.snr_db).level,
                *(_cell(row, name) for name in shown),
            ]
            for row in rows
        ],
    )


def figures_terms(rows: Sequence[Figures]) -> Terms:
    return Terms(
        {
            "Use": "What the model was given: audio, lips, both, or both with the mouth covered.",
            "Noise": "How much louder the speech is than the noise. 20 dB is a quiet room, 0 dB a loud one.",
            **dict(_COLUMNS[name] for name in _filled(rows)),
        }
    )


def false_alarm_sentences(results: Results) -> list[str]:
    return [
        f"False alarms, {use}: {found.count} in {duration(found.hours)}, or {found.per_h:g} an hour. "
        f"That shows a rate under {found.proven_per_h:g} an hour (95% confidence)."
        for use, found in results.false_alarms.items()
    ] or ["False alarms were not measured. Give --background recordings with no command in them."]


def _filled(rows: Sequence[Figures]) -> list[str]:
    return [name for name in _COLUMNS if any(_cell(row, name) is not None for row in rows)]


def _cell(row: Figures, name: str) -> Cell:
    return row.median_delay_ms if name == "delay" else row.counts.get(name)
