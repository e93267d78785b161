"""A manifest as a spreadsheet saves it: any separator, column order and letter case, under any title."""

import csv
import io
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from lipwire.errors import InputError
from lipwire.text import normalise, safe_cell, text_of_cell
from lipwire.text_file import read_text

MAX_MB = 64
COLUMNS = ("path", "speaker", "text", "split")
_SEPARATORS = ",;\t|"
_MAX_TITLE_LINES = 50


@dataclass(frozen=True, slots=True)
class Row:
    number: int  # as a spreadsheet shows it
    cells: dict[str, str]  # one for each of COLUMNS that the header has
    fault: str | None


@dataclass(frozen=True, slots=True)
class Sheet:
    path: Path
    source: str
    separator: str
    header: tuple[str, ...]
    header_line: int  # counted from 0

    def rows(self) -> Iterator[Row]:
        """The rows below the header, without empty ones, comments and repeats of the header."""
        lines = islice(io.StringIO(self.source, newline=""), self.header_line + 1, None)
        index_of = {name: self.header.index(name) for name in COLUMNS if name in self.header}
        number = self.header_line + 1
        try:
            for cells in csv.reader(lines, delimiter=self.separator, skipinitialspace=True):
                number += 1
                filled = [cell for cell in cells if cell.strip()]
                if not filled or (len(filled) == 1 and filled[0].startswith("# ")):
                    continue
                cells += [""] * (len(self.header) - len(cells))
                named = {name: text_of_cell(cells[index].strip()) for name, index in index_of.items()}
                if any(normalise(cell) != name for name, cell in named.items()):
                    yield Row(number, named, self._fault_in(cells))
        except csv.Error as error:
            raise InputError(f"{self.path} row {number + 1}: {error}. Look for a quote left open.") from error

    def with_row(self, cells: Mapping[str, str]) -> str:
        """The source with one more row, in the same style. What is there is left as it is."""
        ending = "" if self.source.endswith(("\r", "\n")) else self._line_ending
        return self.source + ending + self.line_for(cells)

    def line_for(self, cells: Mapping[str, str]) -> str:
        text = io.StringIO(newline="")
        writer = csv.writer(text, delimiter=self.separator, lineterminator=self._line_ending)
        writer.writerow(safe_cell(cells.get(name, "")) for name in self.header)
        return text.getvalue()

    @property
    def _line_ending(self) -> str:
        return "\r\n" if "\r\n" in self.source else "\n"

    def ends_inside_quote(self) -> bool:
        extended = replace(self, source=f"{self.source}\nend")
        return sum(1 for _ in extended.rows()) == sum(1 for _ in self.rows())

    def _fault_in(self, cells: list[str]) -> str | None:
        for name, cell in zip(self.header, cells, strict=False):
            if "\n" in cell and cell.count(self.separator) >= max(len(self.header) - 1, 1):
                return f"its {name or 'last'} cell runs on into the rows below. Close or remove the quote."
        width = max(index for index, name in enumerate(self.header) if name) + 1
        if any(cell.strip() for cell in cells[width:]):
            return (
                f"has more cells than the header. Put quotes around any text with {self.separator!r} in it."
            )
        return None


def read_sheet(path: Path) -> Sheet:
    return parse_sheet(path, read_text(path, MAX_MB))


def parse_sheet(path: Path, source: str) -> Sheet:
    """The header is the first line with a cell that says `path`, and shows which separator is in use."""
    for index, line in enumerate(islice(io.StringIO(source, newline=""), _MAX_TITLE_LINES)):
        for separator in _SEPARATORS:
            cells = next(
                csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True)
            )
            header = tuple(map(normalise, cells))
            if "path" not in header:
                continue
            if twice := [name for name in COLUMNS if header.count(name) > 1]:
                raise InputError(f"{path} row {index + 1}: two columns are named {twice[0]}. Rename one.")
            return Sheet(path, source, separator, header, index)
    raise InputError(f"{path}: has no header with a path column. Start it with the line: path,speaker,text")
