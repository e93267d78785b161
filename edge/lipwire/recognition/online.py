"""Online decoding, hop by hop: sleep through quiet, decode, and have each candidate rescored."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from lipwire.arrays import Floats
from lipwire.features.activity import onsets
from lipwire.inputs import HOP_FRAMES, HOP_SAMPLES, Use
from lipwire.recognition.acoustic import Decodable
from lipwire.recognition.confidence import CONTEXT_FRAMES, context_features
from lipwire.recognition.graph import DecodingGraph
from lipwire.recognition.holes import Holes
from lipwire.recognition.rescoring import SLACK_FRAMES, Hypothesis, Rescorer
from lipwire.search.endpointer import ENDING_FRAMES
from lipwire.search.tokens import FRAME_MASK, HISTORY_FRAMES
from lipwire.search.viterbi import Path

_BATCH_SAMPLES = 32 * HOP_SAMPLES  # features and scores are computed this far ahead, when there is that much
_LOOK_BACK_FRAMES = 24  # on waking, so that a soft beginning is not lost
_LONGEST_VOWEL_FRAMES = 40  # speech may go on this long with no new onset
_LEAST_SPEECH_FRAMES = 8  # a cough or a clink gives fewer
_LEAST_WAIT_FRAMES = 9  # of silence after a phrase: more than the closure of a stop
_PARTIAL_NATS = 15.0  # over the head start: a syllable or two that fit
_PROMISING_NATS = 10.0  # over the head start: most chance matches in talk get less, and clear words more
_CLEAR_NATS = 15.0  # more again, which talk seldom gets unless it holds the very word
_AMID_TALK_LOG_ODDS = -2.2  # of standing alone. Commands over a television get about -1.5, and talk -4.
_TALK_FRAMES = 50  # speech that has lasted a second, with no command in sight


class OtherSpeech(NamedTuple):
    """An utterance that gave no hypothesis worth telling."""

    start: int
    stop: int


Outcome = Hypothesis | OtherSpeech | Path  # a bare path is a partial result


class OnlineDecoder:
    def __init__(
        self,
        graph: DecodingGraph,
        decodable: Decodable,
        holes: Holes,
        rescorer: Rescorer,
        observer: Callable[[Hypothesis], None] | None,
    ) -> None:
        self.now = 0  # frames, at the end of the last hop
        self._graph, self._decodable, self._holes = graph, decodable, holes
        self._rescorer, self._observer = rescorer, observer
        self._endpointer = graph.endpointer()
        self._awake_until: int | None = None
        self._settled = 0  # the end of the last command
        self._told = 0  # the end of the last utterance that gave an event of any kind
        self._deferred: Path | None = None  # what the second pass heard, which had not yet had its pause
        self._speech: list[
            int
        ] = []  # the first and last frame of the speech since the last pause, and its count
        self._shown: tuple[int, ...] = ()
        self._loop = np.zeros(HISTORY_FRAMES, np.float32)  # the phone loop's recent scores, as a ring
        self._promising_nats = graph.speech.search.head_start + _PROMISING_NATS

    @property
    def idle_frames(self) -> int:
        """Until a command could be due. One that is faint, or close behind talk, may be due sooner."""
        shortest = _LEAST_SPEECH_FRAMES + ENDING_FRAMES + self._decodable.lookahead_frames(self.now)
        if self._awake_until is None:
            return shortest
        if self._deferred:
            return 1
        leader = self._endpointer.leader(self._promising_nats)
        if leader and (leader.score > self._promising_nats + _CLEAR_NATS or not self._is_amid_talk(leader)):
            return self._endpointer.frames_before_a_candidate()
        first, last, _ = self._speech or (0, 0, 0)
        if last - first > _TALK_FRAMES and last + 2 * HOP_FRAMES > self._endpointer.frame:
            return shortest + _LEAST_WAIT_FRAMES  # the talk has yet to pause
        return shortest

    def advance(self, samples: Floats) -> Iterator[Outcome]:
        """Take whole hops. `now` is the time of each outcome as it is given."""
        for first in range(0, len(samples), _BATCH_SAMPLES):
            batch = samples[first : first + _BATCH_SAMPLES]
            hops, sound = len(batch) // HOP_SAMPLES, self._decodable.sound
            if sound:
                sound.add(batch)
            for onset in onsets(sound, self.now, hops) if sound else [False] * hops:
                self.now += HOP_FRAMES
                if self._stays_awake(onset):
                    yield from self._hop()

    def skip(self, frames: int) -> None:
        """Move the clock over a long gap."""
        self.now += frames
        self._awake_until = None
        if self._decodable.sound:
            self._decodable.sound.skip(frames)

    def finish(self) -> Iterator[Outcome]:
        if self._awake_until is not None:
            if candidate := self._endpointer.finish() or self._deferred:
                yield from self._decide(candidate, final=True)
            yield from self._end_utterance()

    def _stays_awake(self, onset: bool) -> bool:
        if onset or self._decodable.sees_a_face(self.now):
            if self._awake_until is None:
                frame = max(
                    self.now - HOP_FRAMES - _LOOK_BACK_FRAMES,
                    self._endpointer.frame // HOP_FRAMES * HOP_FRAMES,
                )
                self._decodable.restart(frame)
                self._endpointer.restart(frame)
                self._loop[:] = 0
            self._awake_until = self.now + _LONGEST_VOWEL_FRAMES + self._graph.pause_frames + 4 * HOP_FRAMES
        elif self._awake_until is not None and self.now > self._awake_until:
            self._awake_until, self._deferred, self._speech = None, None, []
        return self._awake_until is not None

    def _hop(self) -> Iterator[Outcome]:
        start, stop = self._endpointer.frame, self.now - self._decodable.lookahead_frames(self.now)
        if stop <= start:
            return
        scores, search = self._decodable.first_pass(start, stop), self._graph.speech.search
        filler = np.maximum(scores.loop - search.filler_penalty, 0)
        self._note_speech(start, filler)
        self._loop.put(range(start & FRAME_MASK, (start & FRAME_MASK) + stop - start), scores.loop, "wrap")
        candidate = self._endpointer.advance(scores.states, filler)
        if self._deferred and self._due(self._deferred) <= self.now:
            candidate, self._deferred = candidate or self._deferred, None
        if candidate:
            yield from self._decide(candidate, final=False)
        elif partial := self._new_partial():
            yield partial
        if self._speech and self._speech[1] + self._graph.pause_frames + 3 * HOP_FRAMES < stop:
            yield from self._end_utterance()

    def _decide(self, candidate: Path, *, final: bool) -> Iterator[Outcome]:
        self._shown, self._deferred = (), None
        if (
            self._holes.ignored_frames(candidate.start, candidate.stop)
            > candidate.stop - candidate.start - HOP_FRAMES
        ):
            return
        if candidate.score < self._promising_nats and self._is_amid_talk(candidate):
            return  # talk gives about one such a second, and rescoring them would cost more than all else
        hypotheses = self._rescorer.rescore(candidate, self.now, self._settled)
        if hypotheses and not final and self._due(hypotheses[-1].path) > self.now:
            self._deferred = hypotheses[-1].path
            return
        for hypothesis in hypotheses:
            if self._observer:
                self._observer(hypothesis)
            stop = hypothesis.path.stop
            if hypothesis.accepted:
                self._settled = self._told = stop
                self._speech = []
                self._endpointer.restart(min(max(stop, candidate.stop), self._endpointer.frame))
                yield hypothesis
            elif hypothesis.path.start >= self._told and hypothesis.objection():
                self._told = stop
                yield hypothesis

    def _is_amid_talk(self, path: Path) -> bool:
        """Whether the first pass is sure that the path goes on from a sentence."""
        sound = self._decodable.sound
        if not sound or self._decodable.sees_a_face(self.now):
            return False
        first, stop = path.start - SLACK_FRAMES - CONTEXT_FRAMES, self.now - 1
        counted = range(max(self._settled, self._holes.ignored_until(path.start)), path.stop)
        loop = self._loop[np.arange(first, stop) & FRAME_MASK]
        context = context_features(path, loop, sound.powers(first, stop), first, counted)
        verifier = self._graph.speech.verifiers[Use.AUDIO]
        leniency = min(verifier.calibration.threshold, 0)
        return verifier.alone(context._asdict()) < _AMID_TALK_LOG_ODDS + leniency

    def _due(self, path: Path) -> int:
        """The second pass may hear a phrase end later than the first did, or hear one that could go on."""
        graph, node = self._graph, self._graph.final_of(path)
        if node == graph.after_wake:
            return path.stop
        return path.stop + max(graph.pause_frames * bool(graph.network.fan_out[node]), _LEAST_WAIT_FRAMES)

    def _note_speech(self, start: int, filler: Floats) -> None:
        if frames := filler.nonzero()[0].tolist():
            first, _, count = self._speech or (start + frames[0], 0, 0)
            self._speech = [first, start + frames[-1], count + len(frames)]

    def _end_utterance(self) -> Iterator[OtherSpeech]:
        (first, last, count), self._speech = self._speech or (0, 0, 0), []
        if count - self._holes.ignored_frames(first, last) >= _LEAST_SPEECH_FRAMES and first >= self._told:
            yield OtherSpeech(first, last + 1)

    def _new_partial(self) -> Path | None:
        """The best path so far, if it is promising and its words have changed."""
        path = self._endpointer.leader(self._graph.speech.search.head_start + _PARTIAL_NATS)
        entries = tuple(span.entry for span in path.spans) if path else ()
        changed, self._shown = entries != self._shown, entries
        return path if path and changed and not self._holes.ignored_frames(path.start, path.stop) else None
