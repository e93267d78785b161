"""Finding clips: in folders with stray files, and by paths that were written on another system."""

import os
import re
from contextlib import suppress
from pathlib import Path, PureWindowsPath

from lipwire.errors import InputError
from lipwire.text import tidy

_MEDIA_SUFFIX = re.compile(
    r"\.(3g2|3gp|aac|ac3|aif|aifc|aiff|amr|ape|asf|au|avi|caf|flac|flv|h264|m2ts|m4a|m4b|m4v|mka|mkv|mov|mp2"
    r"|mp3|mp4|mpeg|mpg|mts|oga|ogg|ogv|opus|rf64|sph|ts|w64|wav|wave|weba|webm|wma|wmv|wv)",
    re.IGNORECASE,
)
_SYSTEM_FOLDERS = ("__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found")


def is_media(path: Path) -> bool:
    return bool(_MEDIA_SUFFIX.fullmatch(path.suffix))


def media_under(folder: Path) -> list[Path]:
    """Audio and video at any depth, sorted. Hidden files, such as the `._x.wav` of macOS, are left out."""
    found = []
    pending: list[tuple[Path, frozenset[Path]]] = [(folder, frozenset())]
    while pending:
        current, ancestors = pending.pop()
        if (real := current.resolve()) in ancestors:  # a link back up the tree
            continue
        try:
            for path in current.iterdir():
                if path.name.startswith(".") or path.name in _SYSTEM_FOLDERS:
                    continue
                if path.is_dir():
                    pending.append((path, ancestors | {real}))
                elif is_media(path):
                    found.append(path)
        except OSError as error:
            raise InputError(
                f"{current}: cannot be read ({error.strerror}). Check its permissions."
            ) from error
    return sorted(found)


def _folded(name: str) -> str:
    return tidy(name.lower())


class ClipFinder:
    """Finds what a manifest in `folder` refers to, as Windows or macOS would, listing each folder once."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._folder_name = _folded(folder.resolve().name)
        self._listings: dict[Path, dict[str, list[str]]] = {}

    def find(self, written: str) -> Path | None:
        # os.path, because pathlib raises on a name that is too long.
        if os.path.isfile(exact := self._folder / written):  # noqa: PTH113
            return exact
        for parts in self._readings(written):
            if (path := self._follow(parts)) and os.path.isfile(path):  # noqa: PTH113
                return path
        return None

    def _readings(self, written: str) -> list[tuple[str, ...]]:
        windows = PureWindowsPath(written)
        if not windows.drive:
            return [Path(os.path.expanduser(windows.as_posix())).parts]  # noqa: PTH111
        # The folder was copied here from that drive, so what follows its name is still right.
        parts = windows.parts
        return [parts[index + 1 :] for index, part in enumerate(parts) if _folded(part) == self._folder_name]

    def _follow(self, parts: tuple[str, ...]) -> Path | None:
        """Ignores letter case and Unicode normal form, wherever that leaves just one candidate."""
        path = self._folder
        for part in parts:
            if not os.path.exists(path / part):  # noqa: PTH110
                alike = self._listing(path).get(_folded(part), [])
                if len(alike) != 1:
                    return None
                part = alike[0]
            path /= part
        return path

    def _listing(self, folder: Path) -> dict[str, list[str]]:
        if folder not in self._listings:
            listing = self._listings[folder] = {}
            with suppress(OSError):
                for entry in folder.iterdir():
                    listing.setdefault(_folded(entry.name), []).append(entry.name)
        return self._listings[folder]
