"""What `lipwire ctl` decided, kept on disk so that a crash or a reboot does not undo it."""

import logging
import math
import os
import time
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace
from platformdirs import user_state_path

from lipwire.daemon.engine import Loaded, digest_of, load
from lipwire.errors import InputError
from lipwire.files import make_folder, write_atomically
from lipwire.model.file import load_model, save_model
from lipwire.service import endpoint

_log = logging.getLogger(__name__)


class _Mute(Struct, frozen=True):
    unix_s: float
    seconds: float | None  # None is until `unmute`


class _Choice(Struct, frozen=True):
    """A model that runs in place of the configured one. Names are bytes, since a path need not be text."""

    name: bytes
    label: str
    digest: str
    is_copy: bool  # its file has been overwritten, so it is kept here
    in_place_of: str  # the configured file's digest


class _Saved(Struct, frozen=True):
    mute: _Mute | None = None
    choice: _Choice | None = None


def state_folder(bind: str) -> Path:
    """systemd's for a service. Any other daemon's is named after its endpoint, which no two can share."""
    if own := os.environ.get("STATE_DIRECTORY"):
        return Path(own.partition(":")[0], "state")
    return user_state_path("lipwire") / endpoint.short_name(bind)


class State:
    """Nothing is written until something is decided. `configured` names the model that a start asks for."""

    def __init__(self, folder: Path, configured: str) -> None:
        self._path, self._copy, self._configured = folder / "state.json", folder / "model.lwm", configured
        try:
            self._saved = msgspec.json.decode(self._path.read_bytes(), type=_Saved)
        except (FileNotFoundError, NotADirectoryError, PermissionError):  # nothing can have been saved there
            self._saved = _Saved()
        except (OSError, ValueError) as error:
            _log.warning("%s: cannot be read (%s), and may have said to stay muted", self._path, error)
            self._saved = _Saved(_Mute(time.time(), None))

    def muted_for_s(self) -> float:
        if not (mute := self._saved.mute):
            return 0.0
        # A board with no clock of its own wakes up in the past.
        return math.inf if mute.seconds is None else mute.seconds - max(time.time() - mute.unix_s, 0)

    def save_mute(self, seconds: float | None) -> None:
        self._save(replace(self._saved, mute=_Mute(time.time(), seconds)))

    def save_unmute(self) -> None:
        self._save(replace(self._saved, mute=None))

    def chosen_model(self) -> Loaded | None:
        """What `reload` or `rollback` chose, unless the configured model has been changed since."""
        if not (choice := self._saved.choice):
            return None
        name = os.fsdecode(choice.name)
        try:
            if choice.in_place_of != digest_of(self._configured):
                self._save(replace(self._saved, choice=None))
                return None
            return (
                Loaded(name, choice.label, choice.digest, load_model(self._copy))
                if choice.is_copy
                else load(name)
            )
        except InputError as error:
            _log.warning("starting with the configured model: %s", error)
            return None

    def save_choice(self, loaded: Loaded) -> None:
        is_copy, choice = digest_of(loaded.name) != loaded.digest, None
        if is_copy:
            make_folder(self._copy.parent, 0o700)
            save_model(loaded.model, self._copy, quantise=False)
        if is_copy or loaded.name != self._configured:
            name, in_place_of = os.fsencode(loaded.name), digest_of(self._configured)
            choice = _Choice(name, loaded.label, loaded.digest, is_copy, in_place_of)
        self._save(replace(self._saved, choice=choice))

    def _save(self, saved: _Saved) -> None:
        if saved != self._saved:
            make_folder(self._path.parent, 0o700)
            write_atomically(self._path, msgspec.json.encode(saved))
            self._saved = saved
            if not (saved.choice and saved.choice.is_copy):
                self._copy.unlink(missing_ok=True)
