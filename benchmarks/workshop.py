"""The models and recordings that the benchmarks run on. Each is made once, and then kept."""

import argparse
import csv
import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

from lipwire.devices.media import read_audio
from lipwire.inputs import SAMPLE_RATE
from lipwire.recordings.manifest import Take, read_takes
from lipwire_export.data.levels import speech_power

LIPWIRE = [sys.executable, "-m", "lipwire"]
PEER = [sys.executable, Path(__file__).with_name("peer.py")]
COMMANDS = {"yes", "no", "up", "down", "left", "right", "on", "off", "stop", "go"}
ROOM_TONES = {"quiet": "running_tap.opus", "rumbling": "boiler.opus"}  # a steady hiss; an uneven rumble
MINUTES = 10
ARABIC_SPEAKERS = ("ar16", "ar17", "ar18")  # the development sets have the first fifteen
TAUGHT = ARABIC_SPEAKERS[0]


def cpu_s(command: Iterable[object]) -> float:
    """User and system time of a whole process, with all its threads and children."""
    process = subprocess.Popen([*map(str, command)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    messages = process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(messages.decode())
    return usage.ru_utime + usage.ru_stime


@dataclass(frozen=True)
class Target:
    name: str
    measured: float
    least: float = -math.inf
    most: float = math.inf

    @property
    def missed(self) -> bool:
        return not self.least <= self.measured <= self.most


def report(targets: list[Target]) -> bool:
    """Whether any was missed."""
    for one in targets:
        bound = f"at most {one.most}" if one.most < math.inf else f"at least {one.least}"
        print(f"{'MISS' if one.missed else 'ok  '} {one.name}: {one.measured:.3g} ({bound})")
    return any(one.missed for one in targets)


@dataclass(frozen=True)
class Workshop:
    data: Path
    folder: Path

    @classmethod
    def from_arguments(cls, description: str, *parents: argparse.ArgumentParser) -> "Workshop":
        parser = argparse.ArgumentParser(description=description, parents=parents)
        parser.add_argument("data", type=Path, help="the folder of data sets")
        parser.add_argument("--work", type=Path, default=Path("build/bench"), help="delete it to train anew")
        arguments = parser.parse_args()
        arguments.work.mkdir(parents=True, exist_ok=True)
        return cls(arguments.data.resolve(), arguments.work.resolve())

    def takes(self, name: str, split: str = "train") -> list[Take]:
        return read_takes(self.data / name, split)

    def manifest(self, name: str, takes: Iterable[Take]) -> Path:
        path = self.folder / f"{name}.csv"
        with path.open("w", newline="", encoding="utf-8") as file:
            rows = ((take.path, take.speaker, take.text) for take in takes)
            csv.writer(file).writerows([("path", "speaker", "text"), *rows])
        return path

    def model(self, name: str) -> Path:
        path = self.folder / f"{name}.lwm"
        if not path.exists():
            self.build(name)
        return path

    def lessons(self, name: str) -> list[object]:
        """What `train` is given.

        An Arabic speaker's name stands for their 16 words, `alexa` for that word's takes, and `grid` for its
        filmed sentences. Any other model is typed, in benchmarks/grammars.
        """
        grammar = ["--commands", Path(__file__).with_name("grammars") / f"{name}.toml"]
        if name == "grid":
            return [self.data / "grid", *grammar]
        if name == "alexa":
            return [self.manifest(name, (one for one in self.takes("wake_words") if one.text == name))]
        return [self.manifest(name, self.own_takes(name))] if name in ARABIC_SPEAKERS else grammar

    def build(self, name: str) -> float:
        """Train and export with default options, and return the CPU seconds that it took."""
        with tempfile.TemporaryDirectory() as run:
            train_s = cpu_s([*LIPWIRE, "train", *self.lessons(name), "-o", run, "--jobs", "1"])
            return train_s + cpu_s([*LIPWIRE, "export", run, "-o", self.folder / f"{name}.lwm"])

    def own_takes(self, speaker: str, split: str = "train") -> list[Take]:
        return [take for take in self.takes("arabic_commands", split) if take.speaker == speaker]

    def recording(self, kind: str) -> Path:
        """`MINUTES` of `speech` or loud `noise` from test rows, or of a `quiet` or a `rumbling` room."""
        path, length = self.folder / f"{kind}.wav", MINUTES * 60 * SAMPLE_RATE
        if not path.exists():
            if kind in ROOM_TONES:  # faintly, with a word every half minute
                sound = np.resize(read_audio(self.data / "noise" / ROOM_TONES[kind]), length)
                sound *= 0.002 / sound.std()
                for start, take in zip(
                    range(0, length, 30 * SAMPLE_RATE), self.takes("fsdd", "test"), strict=False
                ):
                    remark = read_audio(take.path)
                    sound[start : start + len(remark)] += remark * 0.03 / speech_power(remark) ** 0.5
            else:
                takes = self.takes("read_speech" if kind == "speech" else "noise", "test")
                clips = [read_audio(take.path) for take in takes]
                sound = np.resize(
                    np.concatenate([clip * 0.05 / speech_power(clip) ** 0.5 for clip in clips]), length
                )
            soundfile.write(path, np.clip(sound, -1, 1), SAMPLE_RATE)
        return path
