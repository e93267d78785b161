"""The models and recordings that the speed benchmarks run on. Each is made once, and then kept."""

import argparse
import csv
import os
import subprocess
import sys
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
COMMANDS = {"yes", "no", "up", "down", "left", "right", "on", "off", "stop", "go"}
ROOM_TONES = {"quiet": "running_tap.opus", "rumbling": "boiler.opus"}  # a steady hiss; an uneven rumble
MINUTES = 60


def cpu_s(command: Iterable[object]) -> float:
    """User and system time of a whole process, with all its threads and children."""
    process = subprocess.Popen([*map(str, command)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    messages = process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(messages.decode())
    return usage.ru_utime + usage.ru_stime


@dataclass(frozen=True)
class Workshop:
    data: Path
    folder: Path

    @classmethod
    def from_arguments(cls, description: str) -> "Workshop":
        parser = argparse.ArgumentParser(description=description)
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

    def model(self, words: int) -> Path:
        """A model of 1, 10, 16 or 200 words, with default options."""
        path = self.folder / f"{words}.lwm"
        if not path.exists():
            background = [f"--background={self.data / name}" for name in ("read_speech", "noise")]
            run = self.folder / f"run{words}"
            cpu_s(
                [*LIPWIRE, "train", self.manifest(str(words), self._lessons(words)), *background, "-o", run]
            )
            cpu_s([*LIPWIRE, "export", run, "-o", path])
        return path

    def _lessons(self, words: int) -> list[Take]:
        if words == 1:
            return [take for take in self.takes("wake_words") if take.text == "alexa"]
        if words == 10:
            return [take for take in self.takes("speech_commands") if take.text in COMMANDS]
        if words == 16:
            return [take for take in self.takes("arabic_commands") if take.speaker == "ar16"]
        return self._synthetic_lessons(words)

    def _synthetic_lessons(self, words: int) -> list[Take]:
        """No data set has so many words, so espeak-ng says them, five ways each."""
        known = sorted(
            {word for take in self.takes("read_speech") for word in take.text.split() if len(word) > 5}
        )
        takes = []
        for word in np.random.default_rng(0).choice(
            [word for word in known if word.isalpha()], words, replace=False
        ):
            for speed, pitch in ((130, 40), (140, 55), (150, 45), (160, 60), (170, 50)):
                path = self.folder / "spoken" / f"{word}-{speed}.wav"
                path.parent.mkdir(exist_ok=True)
                subprocess.run(
                    ["espeak-ng", "-s", str(speed), "-p", str(pitch), "-w", path, word], check=True
                )
                takes.append(Take(path, "", str(word), ""))
        return takes

    def recording(self, kind: str) -> Path:
        """An hour of `speech` or loud `noise` from test rows, or of a `quiet` or a `rumbling` room."""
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
