"""The grammar's rules on who may say what and when, which turn the decoder's outcomes into events."""

from collections.abc import Callable
from typing import Any

from lipwire.events import Command, Partial, Reason, Rejected, StreamEvent, StreamName, Wake, Word
from lipwire.grammar.spec import Grammar
from lipwire.inputs import FRAME_S, Use
from lipwire.recognition.graph import DecodingGraph
from lipwire.recognition.online import OtherSpeech, Outcome
from lipwire.recognition.rescoring import Hypothesis
from lipwire.search.viterbi import Path

STREAM_NAMES: dict[Use | None, tuple[StreamName, ...]] = {
    None: (),
    Use.AUDIO: ("audio",),
    Use.LIPS: ("lips",),
    Use.BOTH: ("audio", "lips"),
}


def seconds(frame: int) -> float:
    return round(max(frame, 0) * FRAME_S, 3)


class Policy:
    def __init__(
        self,
        grammar: Grammar,
        graph: DecodingGraph,
        who_spoke: Callable[[Hypothesis], str | None],
        lips_moved: Callable[[Hypothesis], bool],
    ) -> None:
        self._grammar = grammar
        self._graph = graph
        self._who_spoke = who_spoke
        self._lips_moved = lips_moved
        self._attentive_until_s = -1.0

    def wake(self, time_s: float) -> None:
        """The next command needs no wake word, if it starts soon."""
        self._attentive_until_s = time_s + self._grammar.wake_window_s

    def events(self, outcome: Outcome, now: int) -> list[StreamEvent]:
        if isinstance(outcome, Hypothesis):
            return self._heard(outcome, now)
        times: dict[str, Any] = {
            "start_s": seconds(outcome.start),
            "end_s": seconds(outcome.stop),
            "decided_s": seconds(now),
        }
        if isinstance(outcome, Path):
            return [Partial(text=" ".join(self._graph.texts(outcome)), **times)]
        return self._unanswered(outcome, times)

    def _unanswered(self, speech: OtherSpeech, times: dict[str, Any]) -> list[StreamEvent]:
        """Someone who has just woken the board is waiting for an answer. Other talk needs none."""
        if seconds(speech.start) > self._attentive_until_s or not self._grammar.intents:
            return []
        blank: dict[str, Any] = {"text": "", "words": (), "speaker": None, "confidence": 0.0}
        return [Rejected(reason="not_a_command", streams=STREAM_NAMES[Use.AUDIO], **blank, **times)]

    def _heard(self, hypothesis: Hypothesis, now: int) -> list[StreamEvent]:
        words = [
            Word(text, seconds(span.start), seconds(span.stop))
            for text, span in zip(hypothesis.texts, hypothesis.path.spans, strict=True)
        ]
        speaker = self._who_spoke(hypothesis) if hypothesis.accepted else None

        def about(said: list[Word]) -> dict[str, Any]:
            return {
                "start_s": said[0].start_s,
                "end_s": said[-1].end_s,
                "decided_s": seconds(now),
                "text": " ".join(word.text for word in said),
                "words": tuple(said),
                "speaker": speaker,
                "confidence": round(hypothesis.confidence, 3),
                "streams": STREAM_NAMES[hypothesis.use],
            }

        if not hypothesis.accepted:
            objection = hypothesis.objection()
            return [Rejected(reason=objection[0], word=objection[1], **about(words))] if objection else []
        parse = self._graph.words.parse(hypothesis.texts)
        split = len(words) - len(parse.command_words)
        events: list[StreamEvent] = []
        if parse.woke:
            self.wake(words[split - 1].end_s)
            events.append(Wake(**about(words[:split])))
        if parse.intent is None:
            return events
        if reason := self._forbidden(parse.intent, words[split].start_s, speaker, hypothesis):
            return [*events, Rejected(reason=reason, **about(words[split:]))]
        self._attentive_until_s = -1.0
        return [*events, Command(intent=parse.intent, slots=parse.slots, **about(words[split:]))]

    def _forbidden(
        self, name: str, start_s: float, speaker: str | None, hypothesis: Hypothesis
    ) -> Reason | None:
        intent = self._grammar.intents[name]
        if self._grammar.wake and intent.needs_wake and start_s > self._attentive_until_s:
            return "no_wake"
        if intent.speakers and (speaker or "").casefold() not in map(str.casefold, intent.speakers):
            return "speaker"
        if intent.require_lips and not self._lips_moved(hypothesis):
            return "no_lips"
        return None
