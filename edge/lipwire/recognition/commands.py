"""The words' side of a stream: whole hops of sound and the mouths in, events out."""

from collections.abc import Callable, Iterable

import numpy as np

from lipwire.arrays import Floats
from lipwire.events import StreamEvent, StreamName
from lipwire.features import lips
from lipwire.features.lips import LipTrack
from lipwire.inputs import FRAME_S, HOP_FRAMES, HOP_SAMPLES, Use
from lipwire.model.schema import Model
from lipwire.recognition.acoustic import KEEP_FRAMES, AcousticModel, Decodable
from lipwire.recognition.graph import DecodingGraph
from lipwire.recognition.holes import Holes
from lipwire.recognition.online import OnlineDecoder, Outcome
from lipwire.recognition.policy import STREAM_NAMES, Policy
from lipwire.recognition.rescoring import Hypothesis, Rescorer
from lipwire.search.viterbi import Path
from lipwire.speakers.voices import SpeakerNamer
from lipwire.vision.synchrony import MARGIN_FRAMES, Synchrony
from lipwire.vision.types import Mouth

_CLOSING_HOPS = 3  # of silence, which bring the input's last frame through the look-ahead


class CommandSpotter:
    def __init__(
        self,
        model: Model,
        graph: DecodingGraph,
        acoustic: AcousticModel,
        namer: SpeakerNamer | None,
        use: Use,
        video_offset_s: float | None,
        observer: Callable[[Hypothesis], None] | None,
    ) -> None:
        sound = acoustic.sound_track() if use is not Use.LIPS else None
        front_end = graph.speech.lips.front_end if graph.speech.lips and use is not Use.AUDIO else None
        self._synchrony, lip_track = None, None
        if sound and model.synchrony and (front_end or model.grammar.requires_lips):
            self._synchrony = Synchrony(model.synchrony, front_end, KEEP_FRAMES, video_offset_s)
            lip_track = self._synchrony.lips
        elif front_end:
            lip_track = LipTrack(front_end, KEEP_FRAMES)
        self.hears, self.holes, self._namer = sound is not None, Holes(), namer
        self._decodable = Decodable(acoustic, sound, lip_track, self.holes, synchrony=self._synchrony)
        rescorer = Rescorer(graph, self._decodable, self.holes)
        self._decoder = OnlineDecoder(graph, self._decodable, self.holes, rescorer, observer)
        self.policy = Policy(model.grammar, graph, self._who_spoke, self._lips_moved)

    @property
    def idle_frames(self) -> int:
        return self._decoder.idle_frames

    def weighing(self) -> tuple[float, tuple[StreamName, ...]]:
        """The sound's weight against the lips, and the modalities that are deciding."""
        now = self._decoder.now
        use = self._decodable.use(now - 2 * lips.LOOKAHEAD_FRAMES, now - HOP_FRAMES)
        return self._decodable.audio_weight if use is Use.BOTH else float(use is Use.AUDIO), STREAM_NAMES[use]

    def see(self, mouth: Mouth) -> None:
        if self._synchrony:
            self._synchrony.see(mouth)
        elif self._decodable.lips:
            self._decodable.lips.add(mouth.crop, mouth.time_s, mouth.quality, mouth.face)

    def advance(self, samples: Floats) -> list[StreamEvent]:
        """Take whole hops."""
        return self._events(self._decoder.advance(samples))

    def skip(self, frames: int) -> None:
        self._decoder.skip(frames)

    def finish(self) -> list[StreamEvent]:
        events = self.advance(np.zeros(_CLOSING_HOPS * HOP_SAMPLES, np.float32))
        return events + self._events(self._decoder.finish())

    def recent_sound(self, start_s: float, end_s: float) -> Floats:
        if not self._decodable.sound:
            return np.zeros(0, np.float32)
        start, stop = (min(max(round(time_s / FRAME_S), 0), self._decoder.now) for time_s in (start_s, end_s))
        return self._decodable.sound.samples(start, max(start, stop)).copy()

    def _events(self, outcomes: Iterable[Outcome]) -> list[StreamEvent]:
        events = []
        for outcome in outcomes:
            if self._synchrony and isinstance(outcome, Hypothesis) and outcome.use is not Use.LIPS:
                self._synchrony.learn_offset(*self._sound_of(outcome.path))
            events += self.policy.events(outcome, self._decoder.now)
        return events

    def _sound_of(self, path: Path) -> tuple[Floats, int]:
        """With its margins, and the frame at which it starts."""
        start = max(path.start - MARGIN_FRAMES, 0)
        return self.recent_sound(start * FRAME_S, (path.stop + MARGIN_FRAMES) * FRAME_S), start

    def _who_spoke(self, hypothesis: Hypothesis) -> str | None:
        if self._namer is None or hypothesis.use is Use.LIPS:
            return None
        samples, start = self._sound_of(hypothesis.path)
        words = [
            ((span.start - start) * FRAME_S, (span.stop - start) * FRAME_S) for span in hypothesis.path.spans
        ]
        return self._namer.name(samples, words).speaker

    def _lips_moved(self, hypothesis: Hypothesis) -> bool:
        if hypothesis.use is Use.LIPS:
            return True
        return self._synchrony is not None and self._synchrony.passes(*self._sound_of(hypothesis.path))
