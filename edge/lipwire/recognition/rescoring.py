"""The second pass: decode a candidate again on the best scores, and verify each word and what lies around."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from lipwire.events import Reason
from lipwire.inputs import Use
from lipwire.model.verifier import ContextFeatures, Verifier
from lipwire.recognition.acoustic import Decodable, Scores
from lipwire.recognition.confidence import (
    CONTEXT_FRAMES,
    WordEvidence,
    context_features,
    joint_log_odds,
    probability,
    word_evidence,
)
from lipwire.recognition.graph import DecodingGraph
from lipwire.recognition.holes import Holes
from lipwire.search.tokens import HISTORY_FRAMES
from lipwire.search.viterbi import Decoder, Path
from lipwire.vision.synchrony import MARGIN_FRAMES

SLACK_FRAMES = 12  # the second pass may begin a phrase this much before the first did
_LEAST_PAUSE_FRAMES = 4  # between two commands in a run; with less, "go on" would be "go" and "on"
_WORD_FRAMES = 30  # a long one
_LONGEST_RUN = 4  # commands, and each of at most:
_RUN_FRAMES = 150
_TOUCHING_FRAMES = 10  # a phrase that begins this soon after lost sound may be the end of a longer one
_NEAR_MISS_LOG_ODDS = 4.0  # a word this far below the threshold is a fiftieth as likely as one on it
_CLEAR_LOG_ODDS = 3.0  # of a word: nineteen chances in twenty
_AMBIGUOUS_NATS = 8.0  # of margin. The scores are too sure, and this leaves a rival about one chance in four.


@dataclass(frozen=True)
class Hypothesis:
    """A candidate as the second pass heard it. Calibration and `recipes/` observe these."""

    path: Path
    texts: tuple[str, ...]
    use: Use
    words: list[WordEvidence]
    context: ContextFeatures
    verifier: Verifier
    interrupted: bool  # it touches lost or ignored sound

    @cached_property
    def word_log_odds(self) -> list[float]:
        return [word.log_odds(self.verifier) for word in self.words]

    @cached_property
    def log_odds(self) -> float:
        return joint_log_odds([*self.word_log_odds, self.verifier.alone(self.context._asdict())])

    @property
    def confidence(self) -> float:
        return probability(self.log_odds)

    @property
    def score(self) -> float:
        """The highest threshold at which it is accepted."""
        return -np.inf if self.interrupted else self.log_odds

    @property
    def accepted(self) -> bool:
        return self.score >= self.verifier.calibration.threshold

    @property
    def words_hold(self) -> bool:
        return joint_log_odds(self.word_log_odds) >= self.verifier.calibration.threshold

    def objection(self) -> tuple[Reason, str | None] | None:
        """Why it was not accepted, and the word that failed. None if it was nothing like a command."""
        alone, threshold = self.verifier.alone(self.context._asdict()), self.verifier.calibration.threshold
        worst, typical = int(np.argmin(self.word_log_odds)), np.median(self.word_log_odds)
        if self.words_hold and self.interrupted:
            return "interrupted", None
        if self.words_hold and alone < self.word_log_odds[worst]:
            return "inside_speech", None
        if alone < 0:  # in talk, only a phrase with most of its words clear is worth telling
            return ("inside_speech", None) if typical >= _CLEAR_LOG_ODDS else None
        if typical < threshold - _NEAR_MISS_LOG_ODDS:
            return None
        if self.interrupted:
            return "interrupted", None
        close = self.words[worst].features.margin_nats < _AMBIGUOUS_NATS
        return "ambiguous" if close else "low_confidence", self.texts[worst]


class _Window(NamedTuple):
    """In frames."""

    start: int  # of the scores
    searched: range
    unsettled: range  # what is said in these and is no part of the phrase counts against it


class Rescorer:
    def __init__(self, graph: DecodingGraph, decodable: Decodable, holes: Holes) -> None:
        self._graph, self._decodable, self._holes = graph, decodable, holes
        self._decoder = Decoder(graph.network)
        self._second_pass = lru_cache(1)(decodable.second_pass)  # a wake phrase may be searched twice

    def rescore(self, candidate: Path, now: int, settled: int) -> list[Hypothesis]:
        """The candidate, after any commands that led up to it. All before frame `settled` is dealt with."""
        is_wake = self._graph.final_of(candidate) == self._graph.after_wake
        last = candidate.stop + _LEAST_PAUSE_FRAMES if is_wake else now
        first, last = max(candidate.start - SLACK_FRAMES, settled), min(last, now)
        latest = self._hear(candidate, first, last, now, settled)
        if (
            latest
            and len(latest.texts) > 1
            and settled < first > latest.path.start - _LEAST_PAUSE_FRAMES // 2
        ):
            # It begins at the very edge, so the first pass may have missed the start of it.
            latest = self._hear(candidate, max(first - _WORD_FRAMES, settled), last, now, settled)
        if is_wake and latest and latest.path.stop == last > candidate.stop:
            # It ends at the very edge, so it may have swallowed the start of a command.
            shorter = self._hear(candidate, first, candidate.stop, now, settled)
            latest = shorter if shorter and shorter.log_odds > latest.log_odds else latest
        if latest is None:
            return []
        run = self._run_ending_in(latest, now, settled, _LONGEST_RUN)
        return run or [latest]

    def _run_ending_in(self, latest: Hypothesis, now: int, settled: int, most: int) -> list[Hypothesis]:
        """Accepted commands that end with this one; none if the speech before it is anything else."""
        if latest.accepted:
            return [latest]
        after_a_command = replace(
            latest, context=latest.context._replace(speech_before=0.0, voice_before=0.0, level_before=0.0)
        )
        last = latest.path.start - _LEAST_PAUSE_FRAMES
        first = max(last - _RUN_FRAMES, settled)
        if most == 1 or not after_a_command.accepted or first >= last:
            return []
        earlier = self._hear(latest.path, first, last, now, settled, followed_at=latest.path.start)
        if earlier is None or earlier.path.stop < latest.path.start - CONTEXT_FRAMES:
            return []
        run = self._run_ending_in(earlier, now, settled, most - 1) if earlier.path.stop < last else []
        return [*run, after_a_command] if run else []

    def _hear(
        self, candidate: Path, first: int, last: int, now: int, settled: int, followed_at: int | None = None
    ) -> Hypothesis | None:
        """The best phrase within frames `first` to `last`, which only silence may follow."""
        decodable = self._decodable
        first = max(first, last - HISTORY_FRAMES + 1)
        start, stop = first - CONTEXT_FRAMES, min(now, (followed_at or now) + CONTEXT_FRAMES)
        use = decodable.use(max(candidate.start - _TOUCHING_FRAMES, 0), now - decodable.lookahead_frames(now))
        if first >= last or not (use or decodable.sound):
            return None
        window = _Window(start, range(first, last), range(settled, followed_at or now))
        if use is Use.LIPS:
            return self._verify(decodable.with_lips(None, start, stop), use, window)
        sound = self._second_pass(start, stop)
        share = decodable.lips_share(first - MARGIN_FRAMES, stop) if use is Use.BOTH else 0.0
        both = (
            self._verify(decodable.with_lips(sound, start, stop, share), Use.BOTH, window) if share else None
        )
        if both and both.accepted:
            return both
        # The face may be a bystander's that keeps time by chance, so it never vetoes what the sound accepts.
        heard = self._verify(sound, Use.AUDIO, window)
        return heard if both is None or (heard and heard.accepted) else both

    def _verify(self, scores: Scores, use: Use, window: _Window) -> Hypothesis | None:
        graph, holes, (start, searched, unsettled) = self._graph, self._holes, window
        rows, verifier = slice(searched.start - start, searched.stop - start), graph.speech.verifiers[use]
        states = scores.states - graph.handicaps if use is Use.AUDIO else scores.states
        self._decoder.restart(searched.start)
        self._decoder.advance(
            states[rows], np.maximum(scores.loop[rows] - graph.speech.search.filler_penalty, 0)
        )
        path = self._decoder.best_path(graph.finals)
        if path is None:
            return None
        is_wake = graph.final_of(path) == graph.after_wake  # anything may follow it
        counted = range(
            max(unsettled.start, holes.ignored_until(path.start)), path.stop if is_wake else unsettled.stop
        )
        lost = use is not Use.LIPS and holes.lost_within(path.start - _TOUCHING_FRAMES, counted.stop)
        powers = self._decodable.powers(use)(start, start + len(states) - 1)
        # Lips have no phone loop. In its place stands the best state of any word.
        speech = states.max(axis=1, initial=0) if use is Use.LIPS else scores.loop
        return Hypothesis(
            path,
            graph.texts(path),
            use,
            word_evidence(path, scores, states, start, graph, verifier),
            context_features(path, speech, powers, start, counted),
            verifier,
            interrupted=lost or holes.ignored_frames(path.start + _LEAST_PAUSE_FRAMES, counted.stop) > 0,
        )
