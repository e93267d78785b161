"""One microphone and one camera on one clock: the count of samples."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lipwire.arrays import Floats
from lipwire.events import StreamEvent, StreamName
from lipwire.expressions.watcher import Watcher
from lipwire.inputs import FRAME_SAMPLES, HOP_FRAMES, HOP_SAMPLES, SAMPLE_RATE, Gap, VideoFrame
from lipwire.intake import SoundIntake, not_feedable, samples_in
from lipwire.recognition.commands import CommandSpotter
from lipwire.recognition.video import VideoFrontEnd
from lipwire.vision.types import Mouth

_DECODED_GAP_SAMPLES = 80 * HOP_SAMPLES  # after this much of a gap nothing is pending, and the clock can jump


@dataclass(frozen=True, slots=True)
class Status:
    face_in_view: bool
    mouth_box: tuple[int, int, int, int] | None
    audio_weight: float
    streams: tuple[StreamName, ...]


class Stream:
    """Made by `Recognizer.stream`, for one thread. However its input is cut up, the events are the same."""

    def __init__(
        self,
        intake: SoundIntake,
        words: CommandSpotter | None,
        video: VideoFrontEnd | None,
        watcher: Watcher | None,
    ) -> None:
        self._intake = intake
        self._words = words
        self._video = video
        self._watcher = watcher
        self._hears = words is not None and words.hears
        self._pending: Floats = np.zeros(0, np.float32)  # less than a hop
        self._sample_count = 0

    @property
    def time_s(self) -> float:
        return self._sample_count / SAMPLE_RATE

    @property
    def wants_pictures(self) -> bool:
        return self._video is not None

    @property
    def idle_s(self) -> float:
        """How much input to gather before feeding again: from 80 ms, as a command ends, to 0.56 s."""
        hops = -(-self._words.idle_frames // HOP_FRAMES) if self._words and not self._video else 1
        return (hops * HOP_SAMPLES - len(self._pending)) / SAMPLE_RATE

    @property
    def status(self) -> Status:
        mouth = self._video and self._video.in_view(self.time_s)
        weight, streams = self._words.weighing() if self._words else (0.0, ())
        return Status(mouth is not None, mouth.box if mouth else None, weight, streams)

    def feed(self, item: NDArray[Any] | VideoFrame | Mouth | Gap) -> list[StreamEvent]:
        """Take mono samples at the stream's rate, a picture, or a gap, and return the events that follow.

        Feed a picture no later than the sound of its own time, give or take 80 ms. With no sound in use,
        the pictures' times move the clock.
        """
        events = self._take(item)
        return events + self._watcher.wait(self.time_s) if self._watcher else events

    def _take(self, item: NDArray[Any] | VideoFrame | Mouth | Gap) -> list[StreamEvent]:
        if isinstance(item, np.ndarray):
            return self._hear(self._intake.take(item))
        if isinstance(item, Gap):
            count = samples_in(item.duration_s)
            return self._hear(self._intake.drain()) + self._lose(count) if count else []
        if not isinstance(item, VideoFrame | Mouth):
            raise not_feedable(item)
        events = [] if self._hears else self._lose(samples_in(max(item.time_s - self.time_s, 0)))
        if self._video and (mouth := self._video.see(item)):
            if self._words:
                self._words.see(mouth)
            if self._watcher:
                events += self._watcher.see(mouth)
        return events

    def finish(self) -> list[StreamEvent]:
        """The input has ended. Returns what was still waiting for its pause."""
        events = self._watcher.release(self.time_s) if self._watcher else []
        if not self._words:
            return events
        events += self._hear(self._intake.drain())
        events += self._advance(np.zeros(-self._sample_count % HOP_SAMPLES, np.float32))
        return [*events, *self._words.finish()]

    def listen(self) -> None:
        """Act as if the wake word had just been heard."""
        if self._words:
            self._words.policy.wake(self.time_s)

    def ignore(self, duration_s: float) -> None:
        """Look for no command in the next `duration_s` of input, as while the device itself speaks."""
        if self._words:
            self._words.holes.ignore(*self._next_frames(samples_in(duration_s)))

    def recent_sound(self, start_s: float, end_s: float) -> Floats:
        """A copy of that part of the last 25 s. It is empty if no sound is in use."""
        return self._words.recent_sound(start_s, end_s) if self._words else np.zeros(0, np.float32)

    def _next_frames(self, samples: int) -> tuple[int, int]:
        return self._sample_count // FRAME_SAMPLES, (self._sample_count + samples) // FRAME_SAMPLES

    def _hear(self, samples: Floats) -> list[StreamEvent]:
        return self._advance(samples) if self._hears else []

    def _lose(self, count: int) -> list[StreamEvent]:
        if not (count and self._words):
            self._sample_count += count
            return []
        self._words.holes.lose(*self._next_frames(count))
        skipped_hops = max(count - _DECODED_GAP_SAMPLES, 0) // HOP_SAMPLES
        events = self._advance(np.zeros(count - skipped_hops * HOP_SAMPLES, np.float32))
        if skipped_hops:
            self._sample_count += skipped_hops * HOP_SAMPLES
            self._words.skip(skipped_hops * HOP_FRAMES)
        return events

    def _advance(self, samples: Floats) -> list[StreamEvent]:
        self._sample_count += len(samples)
        if len(self._pending):
            samples = np.concatenate((self._pending, samples))
        whole = len(samples) // HOP_SAMPLES * HOP_SAMPLES
        self._pending = samples[whole:].copy()
        return self._words.advance(samples[:whole]) if self._words else []
