"""The pretrained files that lipwire uses but does not ship: where they come from and are kept."""

from __future__ import annotations

import hashlib
import io
import os
import zipfile
import zlib
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from platformdirs import user_cache_path

from lipwire.errors import InputError
from lipwire.files import write_atomically

if TYPE_CHECKING:
    from lipwire.vision.types import FaceParts


class Part(StrEnum):
    FACE_DETECTOR = "face-detector"
    FACE_MESH = "face-mesh"


class _Source(NamedTuple):
    file_name: str
    sha256: str
    origin: str
    by_hand: str


_GOOGLE = "https://storage.googleapis.com/mediapipe-assets/"
_FROM_WHEEL = (
    "Run `pip download --no-deps --only-binary=:all: --python-version 3.11 "
    "--platform manylinux_2_28_x86_64 mediapipe==0.10.21` and then `lipwire parts add mediapipe-*.whl`."
)
_SOURCES = {
    Part.FACE_DETECTOR: _Source(
        "face_detection_short_range.tflite",
        "bbff11cebd1eb27a1e004cae0b0e63ec8c551cbf34a4451148b4908b8db3eca8",
        _GOOGLE + "face_detection_short_range.tflite?generation=1677044301978921",
        _FROM_WHEEL,
    ),
    Part.FACE_MESH: _Source(
        "face_landmark.tflite",
        "1055cb9d4a9ca8b8c688902a3a5194311138ba256bcc94e336d8373a5f30c814",
        _GOOGLE + "face_landmark.tflite?generation=1676316347980492",
        _FROM_WHEEL,
    ),
}
_LARGEST_BYTES = 20_000_000  # ten times the larger part
_TIMEOUT_S = 20


def location(part: Part) -> Path:
    """Where the part is kept, whether or not it is there."""
    folder = os.environ.get("LIPWIRE_PARTS") or user_cache_path("lipwire") / "parts"
    return Path(folder).expanduser() / _SOURCES[part].file_name


def is_present(part: Part) -> bool:
    """Whether the part is there and intact. Never downloads."""
    try:
        with location(part).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == _SOURCES[part].sha256
    except OSError:
        return False


def fetch(part: Part) -> Path:
    """The part's file, downloaded first if it is missing or damaged."""
    if not is_present(part):
        source = _SOURCES[part]
        if _keep(_download(part)) != part:
            raise InputError(f"{source.origin}: what arrived is not the {part}. {source.by_hand}")
    return location(part)


def face_parts() -> FaceParts:
    from lipwire.vision.types import FaceParts

    return FaceParts(fetch(Part.FACE_DETECTOR).read_bytes(), fetch(Part.FACE_MESH).read_bytes())


def add(file_or_wheel: Path) -> list[Part]:
    """Keep the parts in a file or wheel, knowing each by its hash."""
    names = {source.file_name for source in _SOURCES.values()}
    try:
        if zipfile.is_zipfile(file_or_wheel):
            with zipfile.ZipFile(file_or_wheel) as wheel:
                members = [name for name in wheel.namelist() if Path(name).name in names]
                found = [_keep(wheel.open(name).read(_LARGEST_BYTES)) for name in members]
        else:
            with file_or_wheel.open("rb") as file:
                found = [_keep(file.read(_LARGEST_BYTES))]
    except (OSError, zipfile.BadZipFile, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{file_or_wheel}: cannot be read ({reason}). Check or replace it.") from error
    if not any(found):
        raise InputError(
            f"{file_or_wheel}: holds no part, or a damaged one. Give the wheel of mediapipe 0.10.21, "
            "or one of its two face files."
        )
    return [part for part in found if part]


def _keep(content: bytes) -> Part | None:
    """Store `content` if it is a part."""
    digest = hashlib.sha256(content).hexdigest()
    part = next((part for part, source in _SOURCES.items() if source.sha256 == digest), None)
    if part:
        path = location(part)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"{path.parent}: cannot be made ({error.strerror}). Set LIPWIRE_PARTS to another folder."
            ) from error
        write_atomically(path, content)
    return part


def _download(part: Part) -> bytes:
    source = _SOURCES[part]
    try:
        import pooch

        received = io.BytesIO()
        pooch.HTTPDownloader(timeout=_TIMEOUT_S)(source.origin, received, None)
        return received.getvalue()
    except Exception as error:  # the HTTP libraries underneath share no narrower base
        raise InputError(
            f"{source.origin}: the {part} could not be downloaded ({type(error).__name__}). {source.by_hand}"
        ) from error
