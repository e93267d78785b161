"""The running stream: muting it, and changing its model without losing the time."""

import hashlib
import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lipwire.bundled import BUILTIN_MODEL
from lipwire.daemon.feeds import Input
from lipwire.errors import InputError
from lipwire.events import Event, Heard, Rejected, Release
from lipwire.inputs import SAMPLE_RATE, Gap, Use, VideoFrame
from lipwire.model.file import LARGEST_BYTES, load_model
from lipwire.model.schema import Model
from lipwire.recognition.recognizer import Recognizer
from lipwire.text import path_as_text


class Loaded(NamedTuple):
    """A model, where it came from, and a way to tell whether that has changed."""

    name: str  # what a plain `reload` reads
    label: str  # what health shows
    digest: str
    model: Model


def load(name: str) -> Loaded:
    return Loaded(name, path_as_text(name), digest_of(name), load_model(name))


def digest_of(name: str) -> str:
    """Empty where there is no file that could be a model."""
    path = BUILTIN_MODEL if name == "builtin" else Path(name)
    try:
        if not path.is_file() or path.stat().st_size > LARGEST_BYTES:
            return ""
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""


class Engine:
    def __init__(
        self, loaded: Loaded, recognizer: Recognizer, *, has_sound: bool, video_offset_s: float | None
    ):
        self._use = Use.BOTH if has_sound else Use.LIPS
        self._video_offset_s = video_offset_s
        self.loaded, self.recognizer = loaded, recognizer
        self.stream = recognizer.stream(self._use, video_offset_s=video_offset_s)
        self.muted_until_s = -math.inf
        self._previous: Loaded | None = None
        self._owed: list[Event] = []  # by the stream that a reload ended

    def is_muted(self, now_s: float) -> bool:
        return now_s < self.muted_until_s

    def feed(self, item: Input, captured_s: float) -> list[Event]:
        """Muting goes by when `item` began to be captured, since it may have waited in a pipe."""
        owed, self._owed = self._owed, []
        if not self.is_muted(captured_s):
            return owed + self.stream.feed(item)
        muted_samples = (self.muted_until_s - captured_s) * SAMPLE_RATE
        if isinstance(item, np.ndarray) and muted_samples < len(item):
            cut = math.ceil(muted_samples)
            return owed + _releases(self.stream.feed(Gap(cut / SAMPLE_RATE))) + self.stream.feed(item[cut:])
        # The stream learns only that time has passed, so nothing said meanwhile can come out later.
        if isinstance(item, VideoFrame):
            passed_s = max(0.0, item.time_s - self.stream.time_s) if self._use is Use.LIPS else 0.0
        else:
            passed_s = item.duration_s if isinstance(item, Gap) else len(item) / SAMPLE_RATE
        return owed + _releases(self.stream.feed(Gap(passed_s)))

    def reload(self, name: str | None) -> None:
        """Change to the model now in that file. If that raises InputError, nothing has changed."""
        self._switch(load(name or self.loaded.name))

    def rollback(self) -> None:
        if self._previous is None:
            raise InputError(
                "there is no earlier model to go back to: none has been reloaded since the start."
            )
        self._switch(self._previous)

    def _switch(self, loaded: Loaded) -> None:
        recognizer = Recognizer(loaded.model)
        if self._use is Use.BOTH and not recognizer.hears:
            raise InputError(
                f"{loaded.label}: reads only lips, and the microphone is in use. Restart to change to it."
            )
        stream = recognizer.stream(self._use, video_offset_s=self._video_offset_s)
        stream.feed(Gap(self.stream.time_s))
        self._owed += _releases(self.stream.finish())
        if loaded.digest != self.loaded.digest:  # or a second reload would leave nothing to go back to
            self._previous = self.loaded
        self.loaded, self.recognizer, self.stream = loaded, recognizer, stream


def _releases(events: Sequence[Event]) -> list[Event]:
    """These are never dropped, or whatever a held expression runs would run on."""
    return [event for event in events if isinstance(event, Release)]


def as_late(event: Event) -> Event | None:
    """What is published in place of an event that comes too late to act on."""
    if not isinstance(event, Heard):
        return event if isinstance(event, Release) else None  # it is never too late to stop
    return Rejected(**{name: getattr(event, name) for name in Heard.__struct_fields__}, reason="late")
