"""Writing files so that a kill or a power cut leaves the old one or the new one."""

import os
import secrets
import shutil
from pathlib import Path

from lipwire.errors import InputError


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path` in one step, keeping its permissions if it exists."""
    draft = path.parent / f".{secrets.token_hex(6)}.part"
    try:
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror}). Choose another place.") from error
    finally:
        if draft.exists():
            draft.unlink()


def make_folder(folder: Path, mode: int = 0o777) -> None:
    try:
        folder.mkdir(mode, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot be made ({error.strerror}). Choose another place.") from error
