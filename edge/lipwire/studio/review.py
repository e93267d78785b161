"""Playing each clip that the daemon kept, and filing it where the next training finds it."""

import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct

from lipwire.arrays import Floats
from lipwire.daemon.store import LEAD_S, Kept
from lipwire.devices.media import read_audio
from lipwire.devices.writer import save_clip, wav_bytes
from lipwire.errors import InputError
from lipwire.events import Heard, Rejected
from lipwire.grammar.graph import WordGraph
from lipwire.inputs import SAMPLE_RATE
from lipwire.project import Project
from lipwire.recordings.manifest import Take, append_take
from lipwire.text import printable, quoted, safe_file_name, suggestion, words_of

_MISTAKE_SAMPLES = 63_000  # training samples long background, but studies every clip of under 4 s
_MENU = "[r]ight, [a]nother command, [n]ot a command, [p]lay again, [d]elete, [s]kip, [q]uit: "
_ANSWERS = (
    "right",
    "another",
    "another command",
    "not",
    "not a command",
    "play",
    "play again",
    "delete",
    "skip",
    "quit",
)


class Filed(Struct, frozen=True):
    verdict: Literal["right", "another", "not_a_command"]
    text: str
    path: str


class Reviewer:
    def __init__(self, project: Project, graph: WordGraph, speaker: str, player: str) -> None:
        self._project, self._graph, self._speaker, self._player = project, graph, speaker, player

    def review(self, clips: Sequence[Kept]) -> Iterator[Filed]:
        """Only sound that was played is filed. A clip stays in the store until it is filed or deleted."""
        for number, clip in enumerate(clips, 1):
            try:
                note, whole = clip.read_note(), read_audio(clip.sound)
            except InputError as error:  # the daemon may have just made room
                _tell(f"skipping {error}")
                continue
            event = note.event
            spoken = whole[max(round((event.start_s - LEAD_S - note.start_s) * SAMPLE_RATE), 0) :]
            _tell(f"{number}/{len(clips)}  {_describe(event)}")
            self._play(spoken)
            filed = None
            while not filed and (answer := _choose()) not in ("d", "s", "q"):
                if answer == "p":
                    self._play(spoken)
                elif answer == "r":
                    filed = self._file_take("right", event.text, spoken)
                elif answer == "a":
                    filed = self._file_take("another", _ask("What was said? ", at_end=""), spoken)
                elif answer == "n":
                    path = save_clip(self._project.not_commands, spoken[-_MISTAKE_SAMPLES:])
                    filed = Filed("not_a_command", "", str(path))
            if filed or answer == "d":
                _remove(clip)
            if filed:
                yield filed
            elif answer == "q":
                return

    def _file_take(self, verdict: Literal["right", "another"], said: str, sound: Floats) -> Filed | None:
        words = words_of(said)
        # A slip of the finger would otherwise be trained as a new word.
        if unknown := [word for word in words if word not in self._graph.words]:
            _tell(f"{quoted(unknown[0])} is not in the commands. {suggestion(unknown[0], self._graph.words)}")
        if unknown or not words:
            return None
        text = " ".join(words)
        path = save_clip(self._project.takes / "reviewed" / safe_file_name(text), sound)
        append_take(self._project.manifest, Take(path, self._speaker, text))
        return Filed(verdict, text, str(path))

    def _play(self, sound: Floats) -> None:
        with (
            tempfile.TemporaryDirectory() as folder
        ):  # Windows lets nobody read a temporary file that is open
            (path := Path(folder, "clip.wav")).write_bytes(wav_bytes(sound))
            command = f"{self._player} {_shell_line([str(path)])}"
            if subprocess.run(command, shell=True, stdin=subprocess.DEVNULL, stdout=sys.stderr).returncode:
                raise InputError(
                    f"`{self._player}` cannot play the clip. Name another program with --player, "
                    "or copy this folder to a computer with a loudspeaker."
                )


def default_player() -> str:
    if sys.platform == "win32":
        return _shell_line([sys.executable, "-c", "import sys, winsound; winsound.PlaySound(sys.argv[1], 0)"])
    return "afplay" if sys.platform == "darwin" else "aplay -q"


def _shell_line(words: list[str]) -> str:
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


def _choose() -> str:
    """The letter of a choice. A command typed here by mistake, such as "down", chooses nothing."""
    while True:
        answer = " ".join(_ask(_MENU, at_end="q").lower().split())
        if any(answer in (choice, choice[0]) for choice in _ANSWERS):
            return answer[0]
        if answer:
            _tell(f"{quoted(answer)} is not a choice. To type what was said, answer a first.")


def _remove(clip: Kept) -> None:
    try:
        clip.remove()
    except OSError as error:
        raise InputError(
            f"{clip.sound}: cannot be removed ({error.strerror}). Delete it yourself."
        ) from error


def _describe(event: Heard) -> str:
    when = time.strftime("%a %H:%M", time.localtime(event.unix_s))
    outcome = f"rejected ({event.reason})" if isinstance(event, Rejected) else "accepted"
    return f'{when}  "{event.text}", {outcome} at {event.confidence:.0%}'


def _tell(message: str) -> None:
    print(printable(message), file=sys.stderr)


def _ask(question: str, at_end: str) -> str:
    print(question, end="", file=sys.stderr, flush=True)
    return (sys.stdin.readline() or at_end).strip()
