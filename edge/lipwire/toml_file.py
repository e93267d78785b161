"""TOML files as typed Structs, with messages that name the key and the cure."""

import re
import tomllib
from collections.abc import Container
from enum import Enum, EnumType
from functools import cache
from pathlib import Path
from types import UnionType
from typing import Any, Literal, TypeVar, get_args, get_origin

import msgspec
from msgspec import Struct

from lipwire.errors import InputError
from lipwire.text import quoted, suggestion
from lipwire.text_file import read_text

MAX_MB = 2
# tomllib takes time and memory in the square of a dotted key's length.
_DEEP_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){32}""")
_CURE_OF_TYPE = {
    "`array": 'Write a list in square brackets, such as ["one", "two"].',
    "`str": 'Write text in quotes, such as "one".',
    "`bool": "Write true or false, with no quotes.",
    "`int": "Write a whole number, with no quotes.",
    "`float": "Write a number such as 0.5, with no quotes.",
    "`object": "Make it a [table], with its keys on the lines below.",
}

Kind = TypeVar("Kind", bound=Struct)


def read_toml(path: Path, kind: type[Kind]) -> Kind:
    """Read `path` as a `kind`, whose fields may be Paths. An unknown key is an error at any depth."""
    table = _parse(path, read_text(path, MAX_MB))
    try:
        _check(table, kind, (), _fields_of(kind))
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    return msgspec.convert(table, kind, dec_hook=_to_path)


def _parse(path: Path, source: str) -> dict[str, Any]:
    too_deep = InputError(f"{path}: is nested too deeply. Check that it is the right file.")
    if _DEEP_KEY.search(source):
        raise too_deep
    try:
        return tomllib.loads(source)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise InputError(f"{path}: is not valid TOML: {error}. {_syntax_cure(source, str(error))}") from error


def _syntax_cure(source: str, complaint: str) -> str:
    place = re.search(r"at line (\d+)", complaint)
    line = source.split("\n")[int(place[1]) - 1] if place else ""
    if re.search("[“”„‘’]", line):
        return 'Use straight quotes (") in place of curly ones.'
    if re.search("[\u00a0\u3000]", line):
        return "Retype the spaces on that line: one is not an ordinary space."
    if "\\" in line:
        return "Put text that has a backslash in 'single quotes'."
    if re.search("twice|overwrite", complaint):
        return "Give each name once."
    return "Check the commas and brackets, and put quotes around text and around names beyond A-Z and 0-9."


def _check(value: object, kind: Any, keys: tuple[str, ...], top_keys: Container[str]) -> None:
    """Find the innermost fault. msgspec alone would not say which entry of a table has it."""
    place = f"in {quoted('.'.join(keys))}" if keys else "at the top"
    if isinstance(value, dict):
        for key, inner_kind in _kinds_inside(value, kind, place, top_keys).items():
            _check(value[key], inner_kind, (*keys, key), top_keys)
    elif isinstance(value, list) and get_origin(kind) in (list, tuple):
        for number, entry in enumerate(value, start=1):
            if isinstance(entry, dict):  # an [[array of tables]]
                _check(entry, get_args(kind)[0], (*keys, str(number)), top_keys)
    try:
        msgspec.convert(value, kind, dec_hook=_to_path)
    except msgspec.ValidationError as error:
        complaint = str(error).partition(" - at ")[0].rstrip(".")
        expected = re.match(r"Expected (`\w+)[^,]*`, got", complaint)
        cure = _CURE_OF_TYPE.get(expected[1]) if expected else None
        if "missing required" in complaint:
            cure = "Add it."
        elif "enum" in complaint:
            cure = suggestion(str(value), _choices_of(kind))
        raise InputError(f"{place}: {complaint}. {cure or 'Change the value.'}") from error


def _choices_of(kind: Any) -> list[str]:
    """The values of the Literals and Enums in a type."""
    if isinstance(kind, EnumType):
        return [str(member.value) for member in list[Enum](kind)]
    if get_origin(kind) is Literal:
        return [str(choice) for choice in get_args(kind)]
    return [choice for inner in get_args(kind) for choice in _choices_of(inner)]


def _kinds_inside(
    table: dict[str, object], kind: Any, place: str, top_keys: Container[str]
) -> dict[str, Any]:
    for option in get_args(kind) if isinstance(kind, UnionType) else (kind,):
        if get_origin(option) is dict:
            return dict.fromkeys(table, get_args(option)[1])
        if isinstance(option, type) and issubclass(option, Struct):
            fields = _fields_of(option)
            if unknown := [key for key in table if key not in fields]:
                slipped = unknown[0] in top_keys  # TOML gives a key to the table above it
                cure = "Move it above the first [table]." if slipped else suggestion(unknown[0], fields)
                raise InputError(f"{place}: unknown key {quoted(unknown[0])}. {cure}")
            return {key: fields[key] for key in table}
    return {}


@cache
def _fields_of(kind: type[Struct]) -> dict[str, Any]:
    return {field.encode_name: field.type for field in msgspec.structs.fields(kind)}


def _to_path(kind: type, value: object) -> Path:
    if kind is not Path or not isinstance(value, str):
        raise TypeError(f"Expected `str`, got `{type(value).__name__}`")
    return Path(value)
