"""Reading a text file that a user saved."""

from pathlib import Path

from lipwire.errors import InputError


def read_text(path: Path, max_mb: int) -> str:
    """The content of a UTF-8 file, with its line ends as they are and without a byte-order mark."""
    try:
        with path.open("rb") as file:
            content = file.read(max_mb * 2**20 + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from error
    if len(content) > max_mb * 2**20:
        raise InputError(f"{path}: is over the limit of {max_mb} MB. Check that it is the right file.")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path} line {line}: is not UTF-8 text. Save it as UTF-8 (in a spreadsheet, as 'CSV UTF-8')."
        ) from error
