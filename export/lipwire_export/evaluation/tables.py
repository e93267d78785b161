"""An evaluation's figures as tables and sentences, for the terminal and the report alike."""

from collections.abc import Sequence

from lipwire.model.summary import duration
from lipwire_export.evaluation.conditions import Condition
from lipwire_export.evaluation.figures import Figures, Results
from lipwire_export.evaluation.page import Table

_COLUMNS = {
    "commands": "Takes",
    "hit_percent": "Hits %",
    "wrong_percent": "Wrong %",
    "word_error_percent": "Word errors %",
    "median_delay_ms": "Delay ms",
    "untaught_accepted_percent": "Untaught fired %",
    "named_percent": "Named %",
    "misnamed_percent": "Misnamed %",
    "strangers_named_percent": "Strangers named %",
}


def figures_table(rows: Sequence[Figures]) -> Table:
    """Without the columns that no row could fill."""
    shown = [name for name in _COLUMNS if any(getattr(row, name) is not None for row in rows)]
    shown = shown if "hit_percent" in shown else shown[1:]
    named = any(row.speaker for row in rows)
    return Table(
        [*["Speaker"] * named, "Use", "Noise", *map(_COLUMNS.__getitem__, shown)],
        [
            [*[row.speaker] * named, row.use, Condition(row.use, row.snr_db).level]
            + [getattr(row, name) for name in shown]
            for row in rows
        ],
    )


def false_alarm_sentences(results: Results) -> list[str]:
    return [
        f"False alarms, {use}: {found.count} in {duration(found.hours)}, or {found.per_h:g} an hour. "
        f"That shows a rate under {found.proven_per_h:g} an hour (95% confidence)."
        for use, found in results.false_alarms.items()
    ] or ["False alarms were not measured. Give --background recordings with no command in them."]
