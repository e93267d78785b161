"""Making a `Grammar`, from commands.toml or from the texts of the recordings."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from lipwire.errors import InputError
from lipwire.grammar import slots
from lipwire.grammar.graph import compile_grammar
from lipwire.grammar.patterns import escape
from lipwire.grammar.types import Grammar, Intent, SlotEntries
from lipwire.text import normalise, quoted, suggestion, tidy
from lipwire.toml_file import read_toml

__all__ = ["Grammar", "Intent", "grammar_of_texts", "read_grammar"]

MAX_NAME_CHARACTERS = 200

Value = TypeVar("Value")


def read_grammar(path: Path) -> Grammar:
    """The grammar in a commands.toml, normalised and known to compile."""
    written = read_toml(path, Grammar)
    try:
        grammar = _normalised(written)
        _check_nothing_slipped_into_slots(grammar)
        if not (grammar.intents or grammar.wake or grammar.expressions):
            raise InputError('has no commands. Add one: [intents.stop], and below it say = ["stop"].')
        words = compile_grammar(grammar).words
        if unused := grammar.pronounce.keys() - words:
            word = min(unused)
            raise InputError(
                f"in 'pronounce': no command has the word {quoted(word)}. {suggestion(word, words)}"
            )
        if clashes := set(grammar.expressions).intersection(words):
            raise InputError(
                f"{quoted(min(clashes))} is both an expression and a word. Rename the expression."
            )
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    return grammar


def grammar_of_texts(texts: Iterable[str]) -> Grammar:
    """Each distinct text as a command, word for word, and as its own intent. Empty texts are left out."""
    commands = sorted({normalise(text) for text in texts} - {""})
    return Grammar(intents={text: Intent(say=(escape(text),)) for text in commands})


def _normalised(grammar: Grammar) -> Grammar:
    return replace(
        grammar,
        wake=normalise(grammar.wake or "") or None,
        expressions=_distinct(grammar.expressions, normalise, "expressions"),
        slots={name: _slot(name, one) for name, one in _with_tidy_names(grammar.slots, "slots").items()},
        pronounce={
            normalise(word): _distinct([ways] if isinstance(ways, str) else ways, tidy, f"pronounce.{word}")
            for word, ways in _with_tidy_names(grammar.pronounce, "pronounce").items()
        },
        intents={
            name: replace(
                intent,
                say=_distinct(intent.say, normalise, f"intents.{name}.say"),
                speakers=_distinct(intent.speakers, tidy, f"intents.{name}.speakers"),
            )
            for name, intent in _with_tidy_names(grammar.intents, "intents").items()
        },
    )


def _slot(name: str, entries: SlotEntries) -> SlotEntries:
    try:
        return slots.normalised(entries)
    except InputError as error:
        raise InputError(f"in {quoted(f'slots.{name}')}: {error}") from error


def _check_nothing_slipped_into_slots(grammar: Grammar) -> None:
    """TOML gives a key to the table above it, and `expressions` would pass for a slot."""
    wordings = (wording for intent in grammar.intents.values() for wording in intent.say)
    if "expressions" in grammar.slots and not any("{expressions}" in wording for wording in wordings):
        raise InputError("in 'slots': no wording uses 'expressions'. Move it above the first [table].")


def _distinct(texts: Iterable[str], spell: Callable[[str], str], place: str) -> tuple[str, ...]:
    distinct = tuple(dict.fromkeys(map(spell, texts)))
    if "" in distinct:
        raise InputError(f"in {quoted(place)}: one entry is empty. Remove it.")
    return distinct


def _with_tidy_names(table: Mapping[str, Value], place: str) -> dict[str, Value]:
    """Names keep their case, since programs match on them, but may not differ by case alone."""
    seen = set()
    for name in table:
        if not 0 < len(tidy(name)) <= MAX_NAME_CHARACTERS:
            raise InputError(
                f"in {place!r}: give {quoted(name)} a name of 1 to {MAX_NAME_CHARACTERS} characters."
            )
        if normalise(name) in seen:
            raise InputError(
                f"in {place!r}: {quoted(name)} is there twice, spelt alike. Merge or rename them."
            )
        seen.add(normalise(name))
    return {tidy(name): value for name, value in table.items()}
