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
from lipwire.search.tokens import FRAME_MASK, HISTORY_FRAMES
from lipwire.search.viterbi import Path

_BATCH_SAMPLES = 32 * HOP_SAMPLES  # features and scores are computed this far ahead, when there is that much
_LOOK_BACK_FRAMES = 24  # on waking, so that a soft beginning is not lost
_LONGEST_VOWEL_FRAMES = 40  # speech may go on this long with no new onset
_LEAST_SPEECH_FRAMES = 8  # a cough or a clink gives fewer
_LEAST_WAIT_FRAMES = 9  # of silence after a phrase: more than the closure of a stop
_PARTIAL_NATS = 15.0  # over the head start: a syllable or two that fit
_PROMISING_NATS = 10.0  # over the head start: a path that has less is not worth waking for
# A path's misfit is how far it trails the phone loop, in nats a frame. That of a chance match is about 3.6.
_CLEAR_MISFIT_NATS = 2.0  # nine commands in ten have less
_WAKING_MISFIT_NATS = 2.4  # a command with more is still heard, but may be told late
_MOST_MISFIT_NATS = 3.8  # one command in 500 has more
_CLEAR_NATS = 30.0  # over the head start: a whole short word that fits, where talk often has a part of one
_AMID_TALK_LOG_ODDS = -3.5  # of standing alone. Talk gets about -7; a command over a television seldom this.
_IDLE_FRAMES = 28  # a short word and its ending. Only a shorter one that starts at once is told late.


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
        self._rescored: Path | None = None  # the last candidate that went to the second pass
        self._deferred: Path | None = None  # what the second pass heard, which had not yet had its pause
        self._speech: list[int] = []  # since the last pause: its first frame, its last, and their count
        self._shown: tuple[int, ...] = ()
        self._loop = np.zeros(HISTORY_FRAMES, np.float32)  # the phone loop's recent scores, as a ring

    @property
    def idle_frames(self) -> int:
        """Until a command could be due. One that is faint, or close behind talk, may be due sooner."""
        if self._awake_until is None:
            return _IDLE_FRAMES
        if self._deferred:
            return 1
        leader = self._endpointer.leader(self._graph.speech.search.head_start + _PROMISING_NATS)
        if leader and self._is_promising(leader, leader.stop, _WAKING_MISFIT_NATS):
            return self._endpointer.frames_before_a_candidate()
        return _IDLE_FRAMES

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
            if candidate := self._screened(self._endpointer.finish()) or self._deferred:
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
        candidate = self._screened(self._endpointer.advance(scores.states, filler))
        if self._deferred and self._due(self._deferred) <= self.now:
            candidate = candidate or self._deferred
        if candidate:
            yield from self._decide(candidate, final=False)
        elif partial := self._new_partial():
            yield partial
        if self._speech and self._speech[1] + self._graph.pause_frames + 3 * HOP_FRAMES < stop:
            yield from self._end_utterance()

    def _decide(self, candidate: Path, *, final: bool) -> Iterator[Outcome]:
        again, self._shown, self._deferred = candidate is self._deferred, (), None
        self._rescored = candidate
        hypotheses = self._rescorer.rescore(candidate, self.now, self._settled)
        if hypotheses and not final and self._due(hypotheses[-1].path) > self.now:
            # In talk the best match always reaches the window's edge, and would be heard again for ever.
            self._deferred = hypotheses[-1].path if hypotheses[-1].words_hold or not again else None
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

    def _screened(self, candidate: Path | None) -> Path | None:
        """None unless it is worth the second pass."""
        if candidate is None:
            return None
        start, stop = candidate.start, candidate.stop
        # A phrase's first words live on after it is rejected, and soon end in a poorer last word.
        if self._rescored and self._rescored.start == start and self._rescored.score >= candidate.score:
            return None
        if self._holes.ignored_frames(start, stop) > stop - start - HOP_FRAMES:
            return None
        is_wake = self._graph.final_of(candidate) == self._graph.after_wake  # anything may follow it
        heard_until = stop if is_wake else self._endpointer.frame
        return candidate if self._is_promising(candidate, heard_until, _MOST_MISFIT_NATS) else None

    def _is_promising(self, path: Path, heard_until: int, most_misfit_nats: float) -> bool:
        """Whether the first pass finds it clear, or fair and alone.

        Talk gives a chance match every second, and rescoring them would cost more than all else.
        """
        sound, speech = self._decodable.sound, self._graph.speech
        if not sound or self._decodable.sees_a_face(self.now):
            return True
        first, stop = path.start - SLACK_FRAMES - CONTEXT_FRAMES, self.now - 1
        loop = self._loop.take(np.arange(first, stop) & FRAME_MASK)
        # The path's score is over the filler, which is the loop less its penalty.
        penalties = np.minimum(loop[path.start - first : path.stop - first], speech.search.filler_penalty)
        misfit = (penalties.sum() + speech.search.head_start - path.score) / len(penalties)
        if misfit > most_misfit_nats:
            return False
        if misfit < _CLEAR_MISFIT_NATS and path.score > speech.search.head_start + _CLEAR_NATS:
            return True
        counted = range(max(self._settled, self._holes.ignored_until(path.start)), heard_until)
        context = context_features(path, loop, sound.powers(first, stop), first, counted)
        verifier = speech.verifiers[Use.AUDIO]
        leniency = min(verifier.calibration.threshold, 0)
        return verifier.alone(context._asdict()) >= _AMID_TALK_LOG_ODDS + leniency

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
        if not (path and changed) or self._holes.ignored_frames(path.start, path.stop):
            return None
        return path if self._is_promising(path, path.stop, _WAKING_MISFIT_NATS) else None
