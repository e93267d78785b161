"""`lipwire inspect`."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import typer

from lipwire.cli.options import ProjectModel
from lipwire.cli.project import project_model
from lipwire.text import printable

if TYPE_CHECKING:
    from lipwire.grammar.spec import Grammar
    from lipwire.model.summary import Summary

app = typer.Typer()


@app.command()
def inspect(model: ProjectModel = None) -> None:
    """Show a model's words and pronunciations, grammar, speakers, sizes, training method and calibration."""
    from rich.console import Console
    from rich.table import Table

    from lipwire.cli.output import print_json
    from lipwire.model.file import load_model
    from lipwire.model.summary import summarise

    summary = summarise(load_model(model or project_model()))
    if not sys.stdout.isatty():
        print_json(summary)
        return
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold")
    table.add_column(overflow="fold")
    for heading, lines in _sections(summary).items():
        table.add_row(heading, "\n".join(map(printable, filter(None, lines))) or "none")
    Console(markup=False, highlight=False, emoji=False).print(table)


def _sections(summary: Summary) -> dict[str, list[str]]:
    from msgspec.structs import asdict

    from lipwire.model.summary import cost_and_proof

    return {
        "Words": [f"{word}: {' | '.join(ways)}" for word, ways in summary.pronunciations.items()],
        "Grammar": list(_grammar(summary.grammar)),
        "Streams": [", ".join(summary.streams) + ", with the second pass" * summary.second_pass],
        "Speakers": [", ".join(summary.speakers)],
        "Own parameters": [_sizes(summary.sizes.own)],
        "Pretrained parts": [_sizes(summary.sizes.pretrained)],
        "Training": [", ".join(f"{name} {value}" for name, value in asdict(summary.training).items())],
        "Calibration": [cost_and_proof(use, threshold) for use, threshold in summary.calibration.items()],
    }


def _grammar(grammar: Grammar) -> Iterator[str]:
    from lipwire.grammar.spec import Intent

    if grammar.wake:
        yield f"wake: {grammar.wake} (then {grammar.wake_window_s:g} s for a command)"
    plain = [name for name, intent in grammar.intents.items() if intent == Intent(say=(name,))]
    yield " | ".join(plain)
    for name, intent in grammar.intents.items():
        conditions = [
            *([f"only {', '.join(intent.speakers)}"] if intent.speakers else []),
            *(["needs moving lips"] if intent.require_lips else []),
            *(["needs no wake word"] if grammar.wake and not intent.needs_wake else []),
        ]
        if name not in plain:
            yield f"{name}: {' | '.join(intent.say)}" + (f" ({'; '.join(conditions)})" if conditions else "")
    for name, entries in grammar.slots.items():
        yield f"{{{name}}} = {', '.join(map(str, entries)) if isinstance(entries, tuple) else entries}"
    if grammar.expressions:
        yield f"expressions: {', '.join(grammar.expressions)}"
    if grammar.intents:
        yield f"(a pause inside a command may last {grammar.pause_s:g} s)"


def _sizes(parts: Mapping[str, int]) -> str:
    listed = ", ".join(f"{name} {size / 1000:,.0f}" for name, size in parts.items() if size >= 1000)
    return f"{sum(parts.values()) / 1000:,.0f} kB ({listed})" if listed else ""
