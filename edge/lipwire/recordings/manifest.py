"""DATA: a manifest with the columns `path,speaker,text`, or a folder of `<text>/<clip>` files."""

import os
import re
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Literal

from lipwire.errors import InputError
from lipwire.files import locked, write_atomically
from lipwire.recordings.paths import ClipFinder, is_media, media_under
from lipwire.recordings.sheet import COLUMNS, Row, Sheet, parse_sheet, read_sheet
from lipwire.text import normalise, quoted, text_of_file_name, tidy

Split = Literal["train", "test"]

MANIFEST_NAME = "manifest.csv"
_SPLITS = ("train", "test", "dev", "val", "valid", "validation", "skip")
_SPREADSHEET_ERROR = re.compile(r"#(NAME\?|REF!|VALUE!|DIV/0!|N/A|ERROR!)")
_MAX_PROBLEMS_SHOWN = 100


@dataclass(frozen=True, slots=True)
class Take:
    """One clip. `speaker` and `text` may be empty. `place` is for messages, such as "takes.csv row 7"."""

    path: Path
    speaker: str
    text: str
    place: str = ""


def read_takes(data: Path, split: Split) -> list[Take]:
    """The takes of `split`, or all of them where DATA has no split column. There is at least one."""
    source = _manifest_or_folder(data)
    if source.is_dir():
        return _takes_in_folder(source)
    if is_media(source):
        raise InputError(f"{source}: is a single clip. Give a manifest, or a folder of <text>/<clip> files.")
    sheet = read_sheet(source)
    _check_columns(sheet)
    return _takes_in_sheet(sheet, split)


def has_takes(manifest: Path, split: Split) -> bool:
    """Whether a manifest, which need not exist yet, has any row for `split`."""
    rows = read_sheet(manifest).rows() if manifest.exists() else ()
    return any(normalise(row.cells.get("split", split)) == split for row in rows)


def read_background(data: Path, split: Split = "train") -> list[Path]:
    """The files of a manifest (which needs only a path column) or of a folder tree, or one media file."""
    source = _manifest_or_folder(data)
    if source.is_dir():
        return _clips_in(source)
    if is_media(source):
        return [source]
    return [take.path for take in _takes_in_sheet(read_sheet(source), split)]


def append_take(manifest: Path, take: Take, split: Split = "train") -> None:
    """Add a row in the manifest's own style, or start a manifest. A kill or a second writer loses no row."""
    cells = _cells_of(take, manifest, split)
    with locked(manifest):
        is_new = not manifest.exists() or not manifest.stat().st_size
        sheet = parse_sheet(manifest, "path,speaker,text,split\n") if is_new else read_sheet(manifest)
        implied = {"speaker": "", "text": "", "split": "train"}
        for name, default in implied.items():
            if name not in sheet.header and cells[name] != default:
                raise InputError(
                    f"{manifest}: has no {name} column to record {quoted(cells[name])} in. Add one."
                )
        if sheet.ends_inside_quote():
            raise InputError(
                f"{manifest}: a quote is left open, and would swallow a new row. Close or remove it."
            )
        _write(manifest, sheet.with_row(cells))


def withdraw_take(manifest: Path, take: Take, split: Split) -> None:
    """Remove the row that `append_take` added."""
    with locked(manifest):
        sheet = read_sheet(manifest)
        before, row, after = sheet.source.rpartition(sheet.line_for(_cells_of(take, manifest, split)))
        if not row:
            raise InputError(
                f"{manifest}: has been edited meanwhile. Delete the row of {take.path} yourself."
            )
        _write(manifest, before + after)


def _cells_of(take: Take, manifest: Path, split: Split) -> dict[str, str]:
    return {
        "path": Path(os.path.relpath(take.path, manifest.parent.absolute())).as_posix(),
        "speaker": tidy(take.speaker),
        "text": normalise(take.text),
        "split": split,
    }


def _write(manifest: Path, source: str) -> None:
    # Without a byte-order mark, Excel takes UTF-8 for the local code page.
    write_atomically(manifest, source.encode("utf-8" if source.isascii() else "utf-8-sig"))


def _manifest_or_folder(data: Path) -> Path:
    if not os.path.exists(data):  # noqa: PTH110 (pathlib raises where there is no permission)
        raise InputError(f"{data}: does not exist. Give a manifest or a folder of recordings.")
    return data / MANIFEST_NAME if os.path.isfile(data / MANIFEST_NAME) else data  # noqa: PTH113


def _check_columns(sheet: Sheet) -> None:
    """`speaker` or `text` may be left out, but not misspelt, which would train something else unnoticed."""
    missing = [name for name in ("text", "speaker") if name not in sheet.header]
    others = [name for name in sheet.header if name and name not in COLUMNS]
    for name in missing:
        if len(missing) == 2 or (others and name == "text") or get_close_matches(name, others):
            raise InputError(
                f"{sheet.path} row {sheet.header_line + 1}: there is no {name} column. "
                "Name the columns path, speaker and text; their cells may be empty."
            )


def _takes_in_sheet(sheet: Sheet, split: Split) -> list[Take]:
    finder = ClipFinder(sheet.path.parent)
    takes, problems = [], []
    for row in sheet.rows():
        if fault := row.fault or _fault_in(row):
            problems.append(f"row {row.number}: {fault}")
        elif normalise(row.cells.get("split", split)) != split:
            continue
        elif path := finder.find(row.cells["path"]):
            speaker, text = tidy(row.cells.get("speaker", "")), normalise(row.cells.get("text", ""))
            takes.append(Take(path, speaker, text, f"{sheet.path.name} row {row.number}"))
        else:
            problems.append(
                f"row {row.number}: there is no file {quoted(row.cells['path'])}. "
                "Give its path from the manifest's folder."
            )
    _report(sheet.path, problems)
    if not takes:
        cure = (
            f"Put {split} in the split column of some rows"
            if "split" in sheet.header
            else "Add a row for each"
        )
        raise InputError(f"{sheet.path}: lists no recordings to {split} on. {cure}.")
    return takes


def _fault_in(row: Row) -> str | None:
    if not row.cells["path"]:
        return "the path is empty. Fill it in, or delete the row."
    if "\0" in row.cells["path"]:
        return "the path holds a NUL character. Type it again, and save the file as UTF-8."
    if normalise(row.cells.get("split", "train")) not in _SPLITS:
        return f"the split is {quoted(row.cells['split'])}. Write train, test or skip."
    for name in ("speaker", "text"):
        if _SPREADSHEET_ERROR.fullmatch(row.cells.get(name, "")):
            return (
                f"the {name} is the spreadsheet error {row.cells[name]}. Type it again after an apostrophe."
            )
    return None


def _clips_in(folder: Path) -> list[Path]:
    if clips := media_under(folder):
        return clips
    raise InputError(f"{folder}: has no audio or video files and no {MANIFEST_NAME}. Check the path.")


def _takes_in_folder(folder: Path) -> list[Take]:
    takes, problems = [], []
    for clip in _clips_in(folder):
        parts = clip.relative_to(folder).parts
        if len(parts) != 2:
            problems.append(
                f"{quoted('/'.join(parts))}: is not at <text>/<clip>. Move it, or give a manifest."
            )
        elif re.search("[\ud800-\udfff]", parts[0]):
            problems.append(f"{quoted(parts[0])}: the folder's name is not UTF-8. Rename it.")
        else:
            takes.append(Take(clip, "", normalise(text_of_file_name(parts[0])), str(clip)))
    _report(folder, problems)
    return takes


def _report(source: Path, problems: list[str]) -> None:
    if len(problems) == 1:
        raise InputError(f"{source} {problems[0]}")
    if problems:
        lines = [f"{source}: {len(problems)} problems.", *problems[:_MAX_PROBLEMS_SHOWN]]
        if len(problems) > _MAX_PROBLEMS_SHOWN:
            lines.append(f"and {len(problems) - _MAX_PROBLEMS_SHOWN} more.")
        raise InputError("\n  ".join(lines))
