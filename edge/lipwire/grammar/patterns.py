r"""The language of `say`: words, `{slot}`, `{slot}+`, `[optional parts]`, and `\` before a literal sign."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from lipwire.errors import InputError
from lipwire.text import normalise, quoted

MAX_NESTING = 8
_TOKEN = re.compile(r"\{(?P<slot>[^{}]*)\}(?P<plus>\+?)|(?P<word>(?:\\\S|[^\s\\{}\[\]|])+)|\]\+|\S")


@dataclass(frozen=True, slots=True)
class Slot:
    name: str
    repeats: bool


@dataclass(frozen=True, slots=True)
class Maybe:
    pattern: Pattern


Element = str | Slot | Maybe
Pattern = tuple[Element, ...]


def escape(text: str) -> str:
    """The pattern that matches `text` and nothing else."""
    return re.sub(r"[\\{}\[\]|]", r"\\\g<0>", text)


def parse_pattern(source: str) -> Pattern:
    groups: list[list[Element]] = [[]]
    for token in _TOKEN.finditer(normalise(source)):
        if word := token["word"]:
            groups[-1].append(re.sub(r"\\(.)", r"\1", word) if "\\" in word else word)
        elif token["slot"] is not None:
            groups[-1].append(Slot(token["slot"].strip(), repeats=bool(token["plus"])))
        elif token[0] == "[":
            if len(groups) > MAX_NESTING:
                raise InputError(f"brackets go more than {MAX_NESTING} deep. List the wordings separately.")
            groups.append([])
        elif token[0] == "]" and len(groups) > 1:
            inner = groups.pop()
            groups[-1].append(Maybe(tuple(inner)))
        elif token[0] == "|":
            raise InputError("'|' does not give a choice. List each wording, or put the choices in a slot.")
        elif token[0] == "]+":
            raise InputError("only a slot can repeat. Write [{slot}+].")
        else:
            raise InputError(f"{quoted(token[0])} has no partner. Complete it, or put a backslash before it.")
    if len(groups) > 1:
        raise InputError("'[' has no partner. Add the ']'.")
    if all(isinstance(element, Maybe) for element in groups[0]):
        raise InputError("it could be said by saying nothing. Put a word outside the square brackets.")
    return tuple(groups[0])


def slots_in(pattern: Pattern) -> Iterator[Slot]:
    for element in pattern:
        if isinstance(element, Slot):
            yield element
        elif isinstance(element, Maybe):
            yield from slots_in(element.pattern)
