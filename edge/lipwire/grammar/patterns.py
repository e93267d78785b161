r"""The language of `say`: words, `{slot}`, `{slot}+`, `[optional]`, `(this|that)`, and `\` before a sign."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass
from functools import reduce
from operator import or_

from lipwire.errors import InputError
from lipwire.text import normalise, quoted

MAX_NESTING = 8
_TOKEN = r"\{(?P<slot>[^{}]*)\}(?P<plus>\+?)|(?P<word>(?:\\\S|[^\s\\{}\[\]|%s])+)|[\])]\+|\S"
_PARTNERS = {"[": "]", "(": ")"}


@dataclass(frozen=True, slots=True)
class Slot:
    name: str
    repeats: bool


@dataclass(frozen=True, slots=True)
class Choice:
    """An optional part is a choice whose last pattern is empty."""

    patterns: tuple[Pattern, ...]


Element = str | Slot | Choice
Pattern = tuple[Element, ...]


def escape(text: str) -> str:
    """The pattern that matches `text` and nothing else."""
    return re.sub(r"[\\{}\[\]|]", r"\\\g<0>", text)


def parse_pattern(source: str) -> Pattern:
    """In a wording with no `|`, round brackets are letters like any others."""
    signs = "()" if "|" in re.sub(r"\\\S", "", source) else ""
    opened: list[str] = []
    groups: list[list[list[Element]]] = [[[]]]  # for each open bracket, its choices so far
    for token in re.finditer(_TOKEN % signs, normalise(source)):
        sign, latest = token[0], groups[-1][-1]
        if word := token["word"]:
            latest.append(re.sub(r"\\(.)", r"\1", word) if "\\" in word else word)
        elif token["slot"] is not None:
            latest.append(Slot(token["slot"].strip(), repeats=bool(token["plus"])))
        elif sign in _PARTNERS:
            if len(opened) == MAX_NESTING:
                raise InputError(f"brackets go more than {MAX_NESTING} deep. List the wordings separately.")
            opened.append(sign)
            groups.append([[]])
        elif opened and sign == _PARTNERS[opened[-1]]:
            patterns = [*map(tuple, groups.pop()), *[()] * (opened.pop() == "[")]
            groups[-1][-1].append(Choice(tuple(patterns)))
        elif sign == "|":
            if not opened:
                raise InputError("a choice needs brackets round it, as in (turn|switch).")
            groups[-1].append([])
        elif sign.endswith("+"):
            raise InputError("only a slot can repeat. Write [{slot}+].")
        else:
            raise InputError(f"{quoted(sign)} has no partner. Complete it, or put a backslash before it.")
    if opened:
        raise InputError(f"{opened[-1]!r} has no partner. Add the {_PARTNERS[opened[-1]]!r}.")
    pattern = tuple(groups[0][0])
    if _may_be_empty(pattern):
        raise InputError("it could be said by saying nothing. Put a word outside the brackets.")
    return pattern


def _may_be_empty(pattern: Pattern) -> bool:
    return all(isinstance(one, Choice) and any(map(_may_be_empty, one.patterns)) for one in pattern)


def slot_uses(pattern: Pattern) -> Counter[str]:
    """How often each slot can be filled in one phrase. One that repeats counts twice."""
    uses = Counter[str]()
    for element in pattern:
        if isinstance(element, Slot):
            uses[element.name] += 1 + element.repeats
        elif isinstance(element, Choice):
            uses += reduce(or_, map(slot_uses, element.patterns))
    return uses
