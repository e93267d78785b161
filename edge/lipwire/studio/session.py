"""A sitting in front of the microphone: which devices it opens, what it asks for, and where that is filed."""

import math
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from lipwire.daemon.config import Config
from lipwire.devices.media import MediaInfo
from lipwire.devices.meter import is_flat
from lipwire.devices.settings import CameraSettings, MicSettings
from lipwire.devices.writer import save_clip
from lipwire.errors import InputError
from lipwire.grammar.spec import read_grammar
from lipwire.project import Project
from lipwire.recordings.manifest import Split, Take, append_take, withdraw_take
from lipwire.studio.capture import Excerpt, open_capture
from lipwire.studio.pace import Pace, sitting_s
from lipwire.studio.recorder import Recorder
from lipwire.studio.script import (
    already_recorded,
    needed_texts,
    optional_takes_note,
    remaining,
    spoken_script,
)
from lipwire.studio.speaker import speaker_in
from lipwire.studio.terminal import open_terminal
from lipwire.text import printable, quoted, safe_file_name


class Order(NamedTuple):
    speaker: str | None
    takes: int
    phrases: int
    expressions: bool
    pace: Pace | None
    split: Split
    needed_only: bool


class Saved(Struct, frozen=True):
    path: str
    speaker: str = ""
    text: str = ""


def record_background(folder: Path, config: Config, seconds: float, note: Callable[[Saved], None]) -> None:
    if _tracks(config).has_audio:  # the room is filmed only for a board that does not listen
        config = replace(config, camera=CameraSettings())

    def keep(piece: Excerpt) -> None:
        if piece.pictures or not is_flat(piece.sound):
            note(Saved(str(save_clip(folder, piece.sound, piece.pictures))))
        else:
            raise InputError(
                "the microphone gives only zeros, or one other value. Unmute it, or run `lipwire doctor`."
            )

    with open_capture(config) as capture, open_terminal() as terminal:
        terminal.tell("Let the room be as it usually is: talk, television, machines. q stops early.")
        recorder = Recorder(capture, terminal)
        recorder.warm_up()
        recorder.background(seconds, keep)


def record_takes(project: Project, config: Config, order: Order, note: Callable[[Saved], None]) -> None:
    grammar = read_grammar(project.commands)
    speaker = speaker_in(project, order.speaker)
    gestures = order.expressions or not (grammar.intents or grammar.wake)
    if gestures:
        if not grammar.expressions:
            raise InputError(f'{project.commands}: has no expressions. Add a line: expressions = ["smile"].')
        config = replace(config, mic=MicSettings("none"))
    tracks = _tracks(config)
    pace = order.pace or (Pace.VOICE if tracks.has_audio else Pace.COUNTDOWN)
    if pace is Pace.VOICE and not tracks.has_audio:
        raise InputError("--pace voice: these takes are silent. Use --pace key or --pace countdown.")
    recorded = already_recorded(project.manifest, speaker, order.split, tracks)
    if gestures:
        script = list(grammar.expressions) * order.takes
    else:
        script = spoken_script(
            grammar, order.takes, order.phrases, f"{speaker} {order.split}", recorded.elements()
        )
        if order.needed_only:
            script = needed_texts(grammar, script)
        elif tracks.has_audio and order.split == "train":
            print(printable(optional_takes_note(grammar)), file=sys.stderr)
    texts = remaining(script, recorded)

    revocable: list[Saved] = []  # saved already, but listed only once it can no longer be taken back

    def settle() -> None:
        while revocable:
            note(revocable.pop())

    def keep(text: str, excerpt: Excerpt) -> Callable[[], None]:
        folder = project.takes / safe_file_name(speaker) / safe_file_name(text)
        take = Take(save_clip(folder, excerpt.sound, excerpt.pictures), speaker, text)
        append_take(project.manifest, take, order.split)
        settle()
        revocable.append(Saved(str(take.path), speaker, text))

        def take_back() -> None:
            withdraw_take(project.manifest, take, order.split)
            take.path.unlink(missing_ok=True)
            revocable.clear()

        return take_back

    if not script:
        print("No word needs takes. Run `lipwire train`.", file=sys.stderr)
    elif not texts:
        print(f"{quoted(speaker)} has {order.takes} takes of each. For more, raise --takes.", file=sys.stderr)
    else:
        with open_capture(config) as capture, open_terminal() as terminal:
            minutes = math.ceil(sitting_s(texts, grammar.expressions, pace, grammar.pause_s) / 60)
            terminal.tell(f"{len(texts)} takes to go, in about {minutes} min. You can stop, and go on later.")
            terminal.tell("Keys: r takes the last one back, s skips, q stops.")
            recorder = Recorder(capture, terminal)
            recorder.warm_up()
            try:
                recorder.takes(texts, grammar.expressions, pace, grammar.pause_s, keep)
            finally:
                settle()
    if grammar.expressions and not gestures:
        print("The expressions are filmed apart, by `lipwire record --expressions`.", file=sys.stderr)


def _tracks(config: Config) -> MediaInfo:
    tracks = MediaInfo(config.mic.device != "none", config.camera.device != "none")
    if not (tracks.has_audio or tracks.has_video):
        raise InputError(
            "silent takes need a camera. Name one under [camera] in board.toml, or with --camera."
        )
    return tracks
