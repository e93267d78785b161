"""The run folder: the trained model, what it was trained from, and training's temporary files."""

import hashlib
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec import Struct

from lipwire.errors import InputError
from lipwire.files import NO_ROOM, write_atomically
from lipwire.grammar.spec import Grammar, read_grammar
from lipwire.recordings.manifest import Take, read_takes

TRAINED_MODEL = "trained.lwm"  # at full precision


class Sources(Struct, frozen=True):
    """Paths start from the run folder, so that a project can be moved."""

    commands: str | None = None
    data: str | None = None
    takes_digest: str = ""


@dataclass(frozen=True)
class Run:
    folder: Path

    @property
    def model(self) -> Path:
        return self.folder / TRAINED_MODEL

    @property
    def checkpoints(self) -> Path:
        return self.folder / "checkpoints"

    @property
    def words(self) -> Path:
        return self.folder / "words.cache"

    @property
    def _sources(self) -> Path:
        return self.folder / "trained.json"

    @property
    def _unfinished(self) -> Path:
        return self.folder / ".unfinished"

    def finished_model(self) -> Path:
        if not self.model.is_file():
            raise InputError(
                f"{self.folder}: is not a finished run. Give the folder that `lipwire train -o` wrote."
            )
        return self.model

    def begin(self) -> None:
        """From now until `finish`, a model that is there already counts as out of date."""
        if os.path.isfile(self.model):  # noqa: PTH113 (pathlib raises where there is no permission)
            write_atomically(self._unfinished, b"")
        elif os.path.exists(report := self.folder / "report.html"):  # noqa: PTH110
            raise InputError(f"{report}: is not part of a run, and would be replaced. Choose another folder.")

    def finish(self, commands: Path | None, data: Path | None, takes: Sequence[Take]) -> None:
        """`takes` are the train rows of `data`, as they were read at the start."""
        sources = Sources(self._relative(commands), self._relative(data), _digest(takes))
        write_atomically(self._sources, msgspec.json.encode(sources))
        self._unfinished.unlink(missing_ok=True)
        for path in self.checkpoints.glob("[0-9a-f]" * 32 + ".checkpoint"):
            path.unlink()
        with suppress(OSError):  # it stays if the user keeps anything else in it
            self.checkpoints.rmdir()

    def why_stale(self, trained: Grammar, commands: Path | None = None) -> str | None:
        """What has happened since the model was trained. `commands` serves if the run names none.

        Sources that cannot be found say nothing: a run may be copied without them.
        """
        if self._unfinished.exists():
            return "the last `lipwire train` did not finish"
        try:
            sources = msgspec.json.decode(self._sources.read_bytes(), type=Sources)
            commands = self._found(sources.commands)
        except (OSError, msgspec.DecodeError):
            sources = Sources()
        if commands and read_grammar(commands) != trained:
            return f"{commands} has changed since"
        if data := self._found(sources.data):
            with suppress(InputError):  # its clips may have been put away
                if _digest(read_takes(data, "train")) != sources.takes_digest:
                    return f"the takes in {data} have changed since"
        return None

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """In the run folder, since a board's /tmp is memory. A run that fails leaves only its checkpoints."""
        scratch, existed = self.folder / ".lipwire-scratch", self.folder.exists()
        try:
            shutil.rmtree(scratch, ignore_errors=True)
            scratch.mkdir(parents=True)
        except OSError as error:
            raise InputError(
                f"{self.folder}: cannot be written ({error.strerror}). Choose another folder."
            ) from error
        try:
            yield scratch
        except OSError as error:
            if error.errno not in NO_ROOM:
                raise
            raise InputError(
                f"{self.folder}: has no room for training's temporary files ({error.strerror}). "
                "Free some space, or give -o a folder on another disk."
            ) from error
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
            if not existed and not any(self.folder.iterdir()):
                self.folder.rmdir()

    def _relative(self, path: Path | None) -> str | None:
        if path is None:
            return None
        try:
            return Path(os.path.relpath(path.resolve(), self.folder.resolve())).as_posix()
        except ValueError:  # on another Windows drive
            return str(path.resolve())

    def _found(self, relative: str | None) -> Path | None:
        path = (self.folder / relative).resolve() if relative else None
        return path if path and path.exists() else None


def _digest(takes: Sequence[Take]) -> str:
    """Neither the rows' order nor the place of the folder changes it."""
    rows = sorted(
        (take.path.name, take.speaker, take.text, take.path.stat().st_size if take.path.exists() else 0)
        for take in takes
    )
    return hashlib.sha256(ascii(rows).encode()).hexdigest()
