"""A model as the daemon holds it: with where it came from, and a way to tell whether that has changed."""

import hashlib
from pathlib import Path
from typing import NamedTuple

from lipwire.bundled import BUILTIN_MODEL
from lipwire.model.file import LARGEST_BYTES, load_model
from lipwire.model.schema import Model
from lipwire.service.stamp import path_as_text


class Loaded(NamedTuple):
    name: str  # what a plain `reload` reads
    label: str  # what health shows
    digest: str
    model: Model


def load(name: str) -> Loaded:
    return Loaded(name, path_as_text(name), digest_of(name), load_model(name))


def digest_of(name: str) -> str:
    """Empty where there is no file that could be a model."""
    path = BUILTIN_MODEL if name == "builtin" else Path(name)
    try:
        if not path.is_file() or path.stat().st_size > LARGEST_BYTES:
            return ""
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""
