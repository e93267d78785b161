"""Which files a model was trained on, so that they are never used to measure it."""

import zlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

from lipwire.errors import InputError
from lipwire.model.schema import Model

T = TypeVar("T")


def checksums(paths: Iterable[Path]) -> tuple[int, ...]:
    """Of the content, which survives a copy to another name or machine, and gives nothing away."""
    return tuple(sorted(set(map(_checksum, paths))))


def unseen(
    model: Model, items: Sequence[T], path_of: Callable[[T], Path], what: str, warn: Callable[[str], None]
) -> list[T]:
    """The items whose files training did not read. `what` names them in the plural."""
    seen = set(model.trained_on)
    kept = [item for item in items if not seen or _checksum(path_of(item)) not in seen]
    if len(kept) < len(items):
        warn(f"{len(items) - len(kept)} of {len(items)} {what} are left out: the model was trained on them.")
    return kept


def _checksum(path: Path) -> int:
    checksum = 0
    try:
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                checksum = zlib.crc32(block, checksum)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check its permissions.") from error
    return checksum
