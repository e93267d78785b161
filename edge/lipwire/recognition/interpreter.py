"""The words' side of a stream: whole hops of sound and the mouths in, commands out."""

from collections.abc import Callable

import numpy as np

from lipwire.arrays import Floats
from lipwire.events import Event, Heard, StreamName
from lipwire.features import lips
from lipwire.features.activity import Activity, Room
from lipwire.grammar.spec import Grammar
from lipwire.inputs import FRAME_S, HOP_FRAMES, HOP_SAMPLES, Use
from lipwire.recognition.evidence import AFTER_FRAMES
from lipwire.recognition.judge import Trial, Verdict
from lipwire.recognition.lexicon import Lexicon
from lipwire.recognition.listener import Listener
from lipwire.recognition.rules import STREAM_NAMES, Rules
from lipwire.recognition.sight import Sight
from lipwire.speakers.voices import SpeakerNamer
from lipwire.vision.types import Mouth

_BATCH_SAMPLES = 32 * HOP_SAMPLES  # features and scores are computed this far ahead, when there is that much
_SPEAKER_MARGIN_FRAMES = 5
_GATE_MARGIN_FRAMES = 15  # what the gate was fitted with; after the end, as much of it as has come


class Interpreter:
    def __init__(
        self,
        grammar: Grammar,
        lexicon: Lexicon,
        namer: SpeakerNamer | None,
        sight: Sight | None,
        use: Use,
        observer: Callable[[Trial], None] | None,
    ) -> None:
        self._listener = Listener(lexicon, use, observer)
        self._senses = self._listener.senses
        self.rules = Rules(grammar, lexicon, self._who_spoke, self._lips_moved)
        self.hears = self._senses.sound is not None
        # The silence that brings the input's last frame to a decision.
        self.closing_frames = (
            (lips.LOOKAHEAD_FRAMES if self._senses.lips else 0) + AFTER_FRAMES + 2 * HOP_FRAMES
        )
        self._room = Room(self._senses.sound) if self._senses.sound else None
        self._namer = namer
        self._sight = sight
        self._now = 0  # frames, at the end of the last hop

    def weighing(self) -> tuple[float, tuple[StreamName, ...]]:
        """The sound's weight against the lips, and the streams that are deciding."""
        use = self._senses.use(self._now - 2 * lips.LOOKAHEAD_FRAMES, self._now - HOP_FRAMES)
        return self._senses.audio_weight if use is Use.BOTH else float(use is Use.AUDIO), STREAM_NAMES[use]

    def see(self, mouth: Mouth) -> None:
        if self._senses.lips:
            self._senses.lips.add(mouth.crop, mouth.time_s, mouth.quality, mouth.face)

    def advance(self, samples: Floats) -> list[Event]:
        """Take whole hops."""
        events: list[Event] = []
        for first in range(0, len(samples), _BATCH_SAMPLES):
            for activity in self._hear(samples[first : first + _BATCH_SAMPLES]):
                self._now += HOP_FRAMES
                if verdict := self._listener.hop(self._now, activity):
                    events += self._conclude(verdict)
                elif partial := self._listener.new_partial():
                    events.append(self.rules.partial(partial, self._now))
        return events

    def lose(self, start: int, stop: int) -> None:
        """The samples of these frames will be zeros that stand for a gap."""
        lost = self._senses.lost
        self._senses.lost = range(lost.start if lost and lost.stop >= start else start, stop)

    def ignore(self, frames: int) -> None:
        self._listener.ignoring_until = self._now + frames

    def skip(self, frames: int) -> None:
        self._now += frames
        if self._senses.sound:
            self._senses.sound.skip(frames)

    def finish(self) -> list[Heard]:
        verdict = self._listener.finish()
        return self._conclude(verdict) if verdict else []

    def recent_sound(self, start_s: float, end_s: float) -> Floats:
        if not self._senses.sound:
            return np.zeros(0, np.float32)
        start, stop = (min(max(round(time_s / FRAME_S), 0), self._now) for time_s in (start_s, end_s))
        return self._senses.sound.samples(start, max(start, stop)).copy()

    def _hear(self, samples: Floats) -> list[Activity]:
        """Take in whole hops, and say for each what the room was doing."""
        first_hop, hops = self._now // HOP_FRAMES, len(samples) // HOP_SAMPLES
        if not (self._senses.sound and self._room):
            return [Activity.HUSHED] * hops
        self._senses.sound.add(samples)
        return self._room.follow(first_hop, hops)

    def _conclude(self, verdict: Verdict) -> list[Heard]:
        if self._sight and verdict.use is not Use.LIPS:
            self._sight.learn_offset(*self._sound_of(verdict, _GATE_MARGIN_FRAMES))
        return self.rules.events(verdict, self._now)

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
