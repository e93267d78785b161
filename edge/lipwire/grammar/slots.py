"""What a slot's entries are said as, and what the event then holds."""

import re

from lipwire.errors import InputError
from lipwire.grammar.numbers import LARGEST_NUMBER, wordings_of
from lipwire.grammar.types import SlotEntries
from lipwire.text import normalise, quoted, tidy, words_of

MOST_NUMBERS = 5000  # in one range; more are better said digit by digit
_RANGE_FORM = "{ from = 1, to = 60 }"
_SYNONYM_FORM = '{ light = ["lamp", "bench light"] }'
_ATTEMPTS = {
    r"^\W*(from\W*)?-?\d+\s*(\.\.+|…|[-–:]|\W*to\W*)\s*-?\d+\W*$|^range\(": (
        f"For numbers, write {_RANGE_FORM}."
    ),
    r"\w\s*\|\s*\w": f"List each value in its own quotes, or for synonyms write {_SYNONYM_FORM}.",
}


def fillings(entries: SlotEntries) -> dict[tuple[str, ...], str | int]:
    """Each way to say a value, and that value."""
    pairs: list[tuple[str, str | int]]
    if isinstance(entries, dict) and not _is_range(entries):
        pairs = [(wording, key) for key, wordings in entries.items() for wording in _synonyms(wordings)]
    else:
        values = _numbers(entries) if isinstance(entries, dict) else entries
        pairs = [(wording, value) for value in values for wording in _wordings(value)]
    found: dict[tuple[str, ...], str | int] = {}
    for wording, value in pairs:
        if found.setdefault(words_of(wording), value) != value:
            first, second = (quoted(str(one)) for one in (found[words_of(wording)], value))
            raise InputError(f"{quoted(wording)} would mean both {first} and {second}. Keep it under one.")
    if not found:
        raise InputError("the slot is empty. List its values.")
    if () in found:
        raise InputError("one entry is empty. Remove it.")
    return found


def normalised(entries: SlotEntries) -> SlotEntries:
    """As a model stores them. Refuses what looks like a failed attempt at a range or at synonyms."""
    if isinstance(entries, tuple):
        return tuple(dict.fromkeys(_plain(one) if isinstance(one, str) else one for one in entries))
    if _is_range(entries):
        return {key.lower(): bound for key, bound in entries.items()}
    if {key.lower() for key in entries} == {"from", "to"}:
        raise InputError(f"a range's ends are whole numbers with no quotes. Write {_RANGE_FORM}.")
    return {tidy(key): tuple(map(_plain, _synonyms(wordings))) for key, wordings in entries.items()}


def _plain(value: str) -> str:
    for attempt, cure in _ATTEMPTS.items():
        if re.search(attempt, value[:200], re.IGNORECASE):
            raise InputError(f"{quoted(value)} cannot be said. {cure}")
    return normalise(value)


def _is_range(entries: dict[str, int | str | tuple[str, ...]]) -> bool:
    return any(isinstance(one, int) for one in entries.values())


def _synonyms(wordings: int | str | tuple[str, ...]) -> tuple[str, ...]:
    return (wordings or ("",)) if isinstance(wordings, tuple) else (str(wordings),)


def _numbers(entries: dict[str, int | str | tuple[str, ...]]) -> range:
    match {"step": 1} | entries:
        case {"from": int(first), "to": int(last), "step": int(step), **rest} if not rest:
            if not (step > 0 and 0 <= (last - first) // step < MOST_NUMBERS):
                raise InputError(f"a range must count upwards, and hold at most {MOST_NUMBERS} numbers.")
            return range(first, last + 1, step)
    raise InputError(f"for numbers, write {_RANGE_FORM}. For synonyms, write {_SYNONYM_FORM}.")


def _wordings(value: str | int) -> list[str]:
    if isinstance(value, str):
        return [value]
    if abs(value) > LARGEST_NUMBER:
        raise InputError(f"numbers go up to {LARGEST_NUMBER}. Have longer ones said digit by digit.")
    return wordings_of(value)
