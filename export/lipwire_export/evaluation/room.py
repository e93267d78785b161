"""Recordings with no command in them, through the board's own `Stream`, a file at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from lipwire.arrays import Floats
from lipwire.devices.media import play, probe
from lipwire.events import Command, Wake
from lipwire.inputs import SAMPLE_RATE, Gap, Use, VideoFrame
from lipwire.model.file import dump_model, parse_model
from lipwire.model.schema import Model
from lipwire.recognition.policy import STREAM_NAMES
from lipwire.recognition.recognizer import Recognizer
from lipwire.recognition.rescoring import Hypothesis
from lipwire.vision.types import Mouth
from lipwire_export.workers import run_jobs

_FILES_A_JOB = 24
_LONGEST_PICTURE_S = 0.2  # a longer wait for the next mouth is time with no face in view


@dataclass(frozen=True)
class Exposure:
    """All that one of a model's verifiers met. Those for lips only count time with a mouth in view."""

    seconds: list[float] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)  # of each rescored candidate
    alarms: list[Wake | Command] = field(default_factory=list)

    @property
    def hours(self) -> float:
        return sum(self.seconds) / 3600

    def add(self, other: "Exposure") -> None:
        for name, items in vars(other).items():
            getattr(self, name).extend(items)


def hear_room(
    model: Model, paths: Sequence[Path], uses: Sequence[Use], on_file: Callable[[], None]
) -> dict[Use, Exposure]:
    """For each of `uses` that the files gave something to."""
    content, totals = dump_model(model), {use: Exposure() for use in uses}
    jobs = (
        (content, paths[first : first + _FILES_A_JOB], uses) for first in range(0, len(paths), _FILES_A_JOB)
    )
    for group in run_jobs(_hear_files, jobs, local=True):
        for of_one_file in group:
            for use, exposure in of_one_file.items():
                totals[use].add(exposure)
            on_file()
    return {use: exposure for use, exposure in totals.items() if exposure.hours}


def _hear_files(content: bytes, paths: Sequence[Path], uses: Sequence[Use]) -> list[dict[Use, Exposure]]:
    recognizer = Recognizer(parse_model(content))
    return [_hear_file(recognizer, path, uses) for path in paths]


def _hear_file(recognizer: Recognizer, path: Path, uses: Sequence[Use]) -> dict[Use, Exposure]:
    media, face = probe(path), recognizer.model.face
    has = {
        Use.AUDIO: media.has_audio,
        Use.LIPS: media.has_video,
        Use.BOTH: media.has_audio and media.has_video,
    }
    runners = [_Runner(recognizer, use, path) for use in uses if has[use]]
    tracker = None
    if face and media.has_video:
        from lipwire.vision.tracker import MouthTracker

        tracker = MouthTracker(face)
    for item in play(path, video=tracker is not None) if runners else ():
        sensed = (tracker.track(item) if tracker else None) if isinstance(item, VideoFrame) else item
        if sensed is not None:
            for runner in runners:
                runner.feed(sensed)
    return {runner.use: runner.finish() for runner in runners}


class _Runner:
    """One stream, and its account."""

    def __init__(self, recognizer: Recognizer, use: Use, path: Path) -> None:
        self.use, self._path = use, path
        self._stream = recognizer.stream(use, observer=self._observe)
        self._exposure, self._seconds, self._last_seen_s = Exposure(), 0.0, -np.inf

    def feed(self, item: Floats | Mouth | Gap) -> None:
        if isinstance(item, Mouth) and self.use is not Use.AUDIO and item.quality > 0:
            waited_s, self._last_seen_s = item.time_s - self._last_seen_s, item.time_s
            self._seconds += waited_s if waited_s <= _LONGEST_PICTURE_S else 0
        elif isinstance(item, np.ndarray) and self.use is Use.AUDIO:
            self._seconds += len(item) / SAMPLE_RATE
        elif isinstance(item, np.ndarray) and self.use is Use.LIPS:
            item = Gap(len(item) / SAMPLE_RATE)
        self._note(self._stream.feed(item))

    def finish(self) -> Exposure:
        self._note(self._stream.finish())
        self._exposure.seconds.append(self._seconds)
        return self._exposure

    def _note(self, events: Sequence[object]) -> None:
        self._exposure.alarms.extend(
            replace(event, source=str(self._path))
            for event in events
            if isinstance(event, Wake | Command) and event.streams == STREAM_NAMES[self.use]
        )

    def _observe(self, hypothesis: Hypothesis) -> None:
        if hypothesis.use is self.use:
            self._exposure.scores.append(hypothesis.score)
