"""The blocks that every report is made of, as one self-contained HTML file or as text on a terminal."""

import base64
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from lipwire.errors import InputError
from lipwire.files import write_atomically
from lipwire.text import printable
from lipwire_export.evaluation.trials import Share

Cell = str | int | float | Share | None
_MOST_MATRIX_WORDS = 80  # past this a matrix cannot be read, and its size grows with the square
_MOST_CONFUSIONS = 100


class Grade(IntEnum):
    """The worst is the greatest."""

    GOOD = auto()
    UNTESTED = auto()
    FAIR = auto()
    POOR = auto()

    @staticmethod
    def of(*, fair: bool, poor: bool = False) -> "Grade":
        return Grade.POOR if poor else Grade.FAIR if fair else Grade.GOOD


@dataclass(frozen=True)
class Verdict:
    """What every report opens with."""

    grade: Grade
    headline: str
    facts: Sequence[str]
    next_step: str  # with commands between backticks

    def __str__(self) -> str:
        return "\n".join(
            map(printable, [self.headline, *(f"  {line}" for line in (*self.facts, self.next_step))])
        )


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    @property
    def numeric(self) -> list[bool]:
        return [
            not any(isinstance(row[place], str) for row in self.rows) for place in range(len(self.columns))
        ]


@dataclass(frozen=True)
class Matrix:
    """How often each word was heard as each, or as "" for none. Rows are what was said."""

    counts: Counter[tuple[str, str]]

    @property
    def words(self) -> list[str]:
        return sorted({word for pair in self.counts for word in pair} - {""})

    @property
    def totals(self) -> Counter[str]:
        return Counter(said for said, _ in self.counts.elements())


@dataclass(frozen=True)
class Chart:
    address: str  # a data URI
    caption: str


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Terms:
    meanings: Mapping[str, str]  # with commands between backticks


@dataclass(frozen=True)
class Recording:
    title: str
    caption: str
    address: str | None  # a data URI; None if it has no sound
    remedies: Terms


Block = str | Table | Matrix | Chart | Bullets | Terms | Recording
Sections = dict[str, Sequence[Block]]


def confusions(counts: Counter[tuple[str, str]]) -> list[Block]:
    matrix = Matrix(counts)
    if len(matrix.words) <= _MOST_MATRIX_WORDS:
        legend = (
            "Each row is a word that was said, and counts the model's guesses at it. Orange ones are errors."
        )
        return [legend, matrix] if counts else []
    wrong = [
        (said or None, heard or None, count) for (said, heard), count in counts.most_common() if said != heard
    ]
    return ["The commonest errors.", Table(("Said", "Guess", "Times"), wrong[:_MOST_CONFUSIONS])]


def data_uri(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def check_page_path(path: Path | None) -> None:
    """Before the slow work, and so that a slip never replaces a model or a manifest."""
    if path and path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: a report is a web page. Give a name that ends in .html.")
    if path and (path.is_dir() or not path.parent.is_dir()):
        raise InputError(f"{path}: cannot be written. Give a file in a folder that exists.")


def write_page(path: Path, title: str, verdict: Verdict, plain: Sections, technical: Sections) -> None:
    """`plain` is for everyone, and follows the verdict."""
    templates = Environment(
        loader=PackageLoader(__package__, ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals |= {"kind": lambda block: type(block).__name__, "text_of": _text}
    page = templates.get_template("page.html").render(
        title=title, verdict=verdict, plain=plain, technical=technical
    )
    write_atomically(path, page.encode(errors="replace"))


def print_blocks(blocks: Sequence[str | Table]) -> None:
    """For a person, on standard output."""
    from rich import box, console, table

    terminal = console.Console(markup=False, highlight=False, emoji=False)
    for block in blocks:
        if isinstance(block, str):
            terminal.print(printable(block))
            continue
        shown = table.Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
        for name, numeric in zip(block.columns, block.numeric, strict=True):
            shown.add_column(printable(name), justify="right" if numeric else "left", overflow="fold")
        for row in block.rows:
            shown.add_row(*map(_terminal_text, row))
        terminal.print(shown)


def _terminal_text(cell: Cell) -> str:
    """A count goes under its percentage, or a table would not fit 80 columns."""
    return str(cell).replace(" ", "\n", 1) if isinstance(cell, Share) else printable(_text(cell))


def _text(cell: Cell) -> str:
    """Numbers show as they were rounded."""
    return "–" if cell is None else str(cell) if isinstance(cell, str | Share) else f"{cell:,}"
