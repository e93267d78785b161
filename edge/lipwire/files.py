"""Writing files so that a kill or a power cut leaves the old one or the new one."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from lipwire.errors import InputError

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def write_atomically(path: Path, content: bytes, mode: int = 0o666) -> None:
    """Replace `path` in one step. It keeps its permissions if it exists, and otherwise gets `mode`."""
    draft = path.parent / f".{secrets.token_hex(6)}.part"
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            if path.exists():
                shutil.copymode(path, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
        _sync(path.parent)
    except OSError as error:
        raise _unwritable(path, error) from error
    finally:
        if draft.exists():
            draft.unlink()


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other writers of `path` waiting. The lock is a file of its own, since `path` gets replaced."""
    from filelock import FileLock

    with ExitStack() as held:
        try:
            held.enter_context(FileLock(path.with_name(f".{path.name}.lock")))
        except OSError as error:
            raise _unwritable(path, error) from error
        yield


def make_folder(folder: Path, mode: int = 0o777) -> None:
    try:
        folder.mkdir(mode, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot be made ({error.strerror}). Choose another place.") from error


def _sync(folder: Path) -> None:
    """A new name survives a power cut only once its folder is on the disk. Windows cannot be asked."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _unwritable(path: Path, error: OSError) -> InputError:
    cure = "Free some space" if error.errno in NO_ROOM else "Choose another place"
    return InputError(f"{path}: cannot be written ({error.strerror}). {cure}.")
