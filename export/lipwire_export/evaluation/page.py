"""The blocks that every report is made of, as one self-contained HTML file or as text on a terminal."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from lipwire.errors import InputError
from lipwire.files import write_atomically
from lipwire.text import printable

Cell = str | int | float | None
_MOST_MATRIX_WORDS = 80  # past this a matrix cannot be read, and its size grows with the square
_MOST_CONFUSIONS = 100


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    @property
    def numeric(self) -> list[bool]:
        return [
            not any(isinstance(row[place], str) for row in self.rows) for place in range(len(self.columns))
        ]

    @property
    def texts(self) -> list[list[str]]:
        return [[_text(cell) for cell in row] for row in self.rows]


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


Block = str | Table | Matrix | Chart | Bullets
Sections = dict[str, Sequence[Block]]


def confusions(counts: Counter[tuple[str, str]]) -> Matrix | Table:
    matrix = Matrix(counts)
    if len(matrix.words) <= _MOST_MATRIX_WORDS:
        return matrix
    wrong = [(said, heard or None, count) for (said, heard), count in counts.most_common() if said != heard]
    return Table(("Said", "Heard", "Times"), wrong[:_MOST_CONFUSIONS])


def check_page_path(path: Path | None) -> None:
    """Before the slow work, and so that a slip never replaces a model or a manifest."""
    if path and path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: a report is a web page. Give a name that ends in .html.")
    if path and (path.is_dir() or not path.parent.is_dir()):
        raise InputError(f"{path}: cannot be written. Give a file in a folder that exists.")


def write_page(path: Path, title: str, sections: Sections) -> None:
    templates = Environment(
        loader=PackageLoader(__package__, ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = templates.get_template("page.html").render(
        title=title, sections=sections, kind=lambda block: type(block).__name__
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
        for row in block.texts:
            shown.add_row(*map(printable, row))
        terminal.print(shown)


def _text(cell: Cell) -> str:
    """Numbers show as they were rounded."""
    return "–" if cell is None else cell if isinstance(cell, str) else f"{cell:,}"
