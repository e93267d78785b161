"""The opt-in store of triggers and near misses: a WAV file and an event for each, in a capped folder."""

import logging
import queue
import re
import stat
import threading
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct

from lipwire.devices.writer import wav_bytes
from lipwire.errors import InputError
from lipwire.events import Command, Event, Heard, Rejected, Wake
from lipwire.files import make_folder, write_atomically
from lipwire.recognition.stream import Stream

LEAD_S = 0.5  # kept before the words; earlier sound may be another command, or private talk
_FOLDER_MODE, _FILE_MODE = 0o770, 0o660
_MOST_WAITING = 16
# Other rejections were heard well enough, and teach nothing. Many are talk that was never meant for us.
_NEAR_MISSES = ("low_confidence", "ambiguous", "speaker")
_OWN_FILE = re.compile(r"heard-([0-9]+)\.(wav|json)")
_log = logging.getLogger(__name__)


class Note(Struct, frozen=True):
    """The clip's first sample was at `start_s` on the event's clock."""

    event: Command | Wake | Rejected
    start_s: float


class Kept(NamedTuple):
    sound: Path
    note: Path

    def read_note(self) -> Note:
        try:
            return msgspec.json.decode(self.note.read_bytes(), type=Note)
        except (OSError, ValueError, RecursionError) as error:
            raise InputError(f"{self.note}: cannot be read ({error}).") from error

    def size(self) -> int:
        return sum(path.stat().st_size for path in self if path.exists())

    def remove(self) -> None:
        for path in self:
            path.unlink(missing_ok=True)


def kept_in(folder: Path) -> dict[int, Kept]:
    """By number, oldest first: a board's wall clock jumps. No file of another name is ever touched."""
    found = (_OWN_FILE.fullmatch(path.name) for path in (folder.iterdir() if folder.is_dir() else ()))
    return {number: _files(folder, number) for number in sorted({int(name[1]) for name in found if name})}


def _files(folder: Path, number: int) -> Kept:
    return Kept(folder / f"heard-{number:06}.wav", folder / f"heard-{number:06}.json")


class Store:
    """An observer of the daemon. A thread does the writing, since an SD card can stall for seconds."""

    def __init__(self, folder: Path, max_mb: float) -> None:
        _make_private(folder)
        self._folder, self._max_bytes = folder, max_mb * 1e6
        self._number = 0
        self._waiting: queue.Queue[tuple[bytes, bytes] | None] = queue.Queue(_MOST_WAITING)
        self._thread = threading.Thread(target=self._run, name="store", daemon=True)
        self._thread.start()

    def __call__(self, event: Event, stream: Stream) -> None:
        if not isinstance(event, Command | Wake | Rejected) or not _is_worth_keeping(event):
            return
        start_s = max(event.start_s - LEAD_S, 0)
        if (sound := stream.recent_sound(start_s, event.decided_s)).any():
            with suppress(queue.Full):
                self._waiting.put_nowait((wav_bytes(sound), msgspec.json.encode(Note(event, start_s))))

    def close(self) -> None:
        with suppress(queue.Full):
            self._waiting.put_nowait(None)
        self._thread.join(0.4)

    def _run(self) -> None:
        while contents := self._waiting.get():
            try:
                self._write(*contents)
            except (InputError, OSError) as error:
                _log.warning("a clip is not kept for review: %s", error)

    def _write(self, sound: bytes, note: bytes) -> None:
        _make_private(self._folder)  # deleting it is a fair way to empty it
        kept = kept_in(self._folder)
        self._number = max([self._number, *kept]) + 1
        if (room := self._max_bytes - len(sound) - len(note)) < 0:
            return
        for older in reversed(kept.values()):
            if (room := room - older.size()) < 0:
                older.remove()
        files = _files(self._folder, self._number)
        write_atomically(files.note, note, _FILE_MODE)
        write_atomically(files.sound, sound, _FILE_MODE)  # last: `review` offers only clips that have it


def _make_private(folder: Path) -> None:
    """A folder that is shared by design, as /tmp is, stays open. The clips in it are still closed."""
    make_folder(folder, _FOLDER_MODE)
    mode = stat.S_IMODE(folder.stat().st_mode)
    if mode & stat.S_IRWXO and not mode & stat.S_ISVTX:
        with suppress(OSError):  # it may be another user's
            folder.chmod(mode & ~stat.S_IRWXO)


def _is_worth_keeping(event: Heard) -> bool:
    return "audio" in event.streams and (not isinstance(event, Rejected) or event.reason in _NEAR_MISSES)
