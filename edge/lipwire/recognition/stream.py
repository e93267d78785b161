"""One microphone and one camera on one clock: the count of samples."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lipwire.arrays import Floats
from lipwire.errors import InputError
from lipwire.events import Event, Heard, StreamName
from lipwire.features import lips
from lipwire.features.activity import stirring_hops
from lipwire.inputs import FRAME_S, FRAME_SAMPLES, HOP_FRAMES, HOP_SAMPLES, SAMPLE_RATE, Gap, Use, VideoFrame
from lipwire.model.schema import Model
from lipwire.recognition.evidence import AFTER_FRAMES
from lipwire.recognition.judge import Trial, Verdict
from lipwire.recognition.lexicon import Lexicon
from lipwire.recognition.listener import Listener
from lipwire.recognition.rules import STREAM_NAMES, Rules
from lipwire.recognition.sight import Sight
from lipwire.speakers.voices import SpeakerNamer
from lipwire.vision.types import Mouth

_BATCH_SAMPLES = 32 * HOP_SAMPLES  # features and scores are computed this far ahead, when there is that much
_DECODED_GAP_SAMPLES = 80 * HOP_SAMPLES  # after this much of a gap nothing is pending, and the clock can jump
_SPEAKER_MARGIN_FRAMES = 5
_GATE_MARGIN_FRAMES = 11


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
        model: Model,
        lexicon: Lexicon,
        namer: SpeakerNamer | None,
        use: Use,
        video_offset_s: float | None,
        observer: Callable[[Trial], None] | None,
    ) -> None:
        self._listener = Listener(lexicon, use, observer)
        self._senses = self._listener.senses
        self._rules = Rules(model.grammar, lexicon, self._who_spoke, self._lips_moved)
        self._namer = namer
        gated = any(intent.require_lips for intent in model.grammar.intents.values())
        self._sight = (
            Sight(model.face, video_offset_s) if model.face and (gated or self._senses.lips) else None
        )
        self._pending: Floats = np.zeros(0, np.float32)  # less than a hop
        self._now = 0  # frames, at the end of the last whole hop

    @property
    def time_s(self) -> float:
        return self._sample_count / SAMPLE_RATE

    @property
    def wants_pictures(self) -> bool:
        return self._sight is not None

    @property
    def _sample_count(self) -> int:
        return self._now * FRAME_SAMPLES + len(self._pending)

    @property
    def status(self) -> Status:
        mouth = self._sight and self._sight.in_view(self.time_s)
        use = self._senses.use(self._now - 2 * lips.LOOKAHEAD_FRAMES, self._now - HOP_FRAMES)
        weight = self._senses.audio_weight if use is Use.BOTH else float(use is Use.AUDIO)
        return Status(mouth is not None, mouth.box if mouth else None, weight, STREAM_NAMES[use])

    def feed(self, item: NDArray[Any] | VideoFrame | Mouth | Gap) -> list[Event]:
        """Take mono 16 kHz samples (float, or int16), a picture, or a gap, and return the events that follow.

        Feed a picture no later than the sound of its own time, give or take 80 ms. With no sound in use,
        the pictures' times move the clock.
        """
        if isinstance(item, np.ndarray):
            return self._advance(_as_floats(item)) if self._senses.sound else []
        if isinstance(item, Gap):
            return self._lose(_samples_in(item.duration_s))
        events = [] if self._senses.sound else self._lose(_samples_in(max(item.time_s - self.time_s, 0)))
        mouth = self._sight and self._sight.see(item)
        if mouth and self._senses.lips:
            self._senses.lips.add(mouth.crop, mouth.time_s, mouth.quality)
        return events

    def finish(self) -> list[Event]:
        """The input has ended. Returns what was still waiting for its pause."""
        silence = (lips.LOOKAHEAD_FRAMES if self._senses.lips else 0) + AFTER_FRAMES + 2 * HOP_FRAMES
        events = self._advance(np.zeros(silence * FRAME_SAMPLES, np.float32))
        verdict = self._listener.finish()
        return [*events, *(self._conclude(verdict) if verdict else ())]

    def listen(self) -> None:
        """Act as if the wake word had just been heard."""
        self._rules.wake(self.time_s)

    def recent_sound(self, start_s: float, end_s: float) -> Floats:
        """A copy of that part of the last 25 s. It is empty if no sound is in use."""
        if not self._senses.sound:
            return np.zeros(0, np.float32)
        start, stop = (min(max(round(time_s / FRAME_S), 0), self._now) for time_s in (start_s, end_s))
        return self._senses.sound.samples(start, max(start, stop)).copy()

    def _lose(self, count: int) -> list[Event]:
        if not count:
            return []
        first, lost = self._sample_count // FRAME_SAMPLES, self._senses.lost
        self._senses.lost = range(
            lost.start if lost and lost.stop >= first else first,
            (self._sample_count + count) // FRAME_SAMPLES,
        )
        skipped_hops = max(count - _DECODED_GAP_SAMPLES, 0) // HOP_SAMPLES
        events = self._advance(np.zeros(count - skipped_hops * HOP_SAMPLES, np.float32))
        self._now += skipped_hops * HOP_FRAMES
        if skipped_hops and self._senses.sound:
            self._senses.sound.skip(skipped_hops * HOP_FRAMES)
        return events

    def _advance(self, samples: Floats) -> list[Event]:
        if len(self._pending):
            samples = np.concatenate((self._pending, samples))
        whole = len(samples) // HOP_SAMPLES * HOP_SAMPLES
        self._pending = samples[whole:].copy()
        events: list[Event] = []
        for first in range(0, whole, _BATCH_SAMPLES):
            for stirring in self._hear(samples[first : min(first + _BATCH_SAMPLES, whole)]):
                self._now += HOP_FRAMES
                if verdict := self._listener.hop(self._now, stirring):
                    events += self._conclude(verdict)
                elif partial := self._listener.new_partial():
                    events.append(self._rules.partial(partial, self._now))
        return events

    def _hear(self, samples: Floats) -> list[bool]:
        """Take in whole hops, and say for each whether the room stirred."""
        first_hop, hops = self._now // HOP_FRAMES, len(samples) // HOP_SAMPLES
        if not self._senses.sound:
            return [False] * hops
        self._senses.sound.add(samples)
        return stirring_hops(self._senses.sound, first_hop, first_hop + hops)

    def _conclude(self, verdict: Verdict) -> list[Heard]:
        if self._sight and verdict.use is not Use.LIPS:
            self._sight.learn_offset(*self._sound_of(verdict, _GATE_MARGIN_FRAMES))
        return self._rules.events(verdict, self._now)

    def _sound_of(self, verdict: Verdict, margin_frames: int) -> tuple[Floats, float]:
        start_s = max(verdict.path.start - margin_frames, 0) * FRAME_S
        return self.recent_sound(start_s, (verdict.path.stop + margin_frames) * FRAME_S), start_s

    def _who_spoke(self, verdict: Verdict) -> str | None:
        if self._namer is None or verdict.use is Use.LIPS:
            return None
        return self._namer.name(self._sound_of(verdict, _SPEAKER_MARGIN_FRAMES)[0]).speaker

    def _lips_moved(self, verdict: Verdict) -> bool:
        if verdict.use is Use.LIPS:
            return True
        return self._sight is not None and self._sight.moved_with(
            *self._sound_of(verdict, _GATE_MARGIN_FRAMES)
        )


def _as_floats(samples: NDArray[Any]) -> Floats:
    if samples.ndim != 1 or not (samples.dtype == np.int16 or samples.dtype.kind == "f"):
        raise InputError(
            f"samples must be one row of floats or int16, not {samples.dtype} of shape {samples.shape}."
        )
    if samples.dtype == np.int16:
        return samples * np.float32(1 / 32768)
    if not np.abs(samples).max(initial=0) < 1e9:
        raise InputError("the samples hold a NaN or a huge number. Full scale is -1 to 1.")
    return samples.astype(np.float32, copy=False)


def _samples_in(duration_s: float) -> int:
    if not 0 <= duration_s < 1e10:
        raise InputError(f"{duration_s} is not a time in seconds from the start of the stream.")
    return round(duration_s * SAMPLE_RATE)
