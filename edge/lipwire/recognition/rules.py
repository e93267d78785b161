"""The grammar's rules on who may say what and when, which turn a verdict into an event."""

from collections.abc import Callable
from typing import Any

from lipwire.events import Command, Heard, Partial, Reason, Rejected, StreamName, Wake, Word
from lipwire.grammar.spec import Grammar
from lipwire.inputs import FRAME_S, Use
from lipwire.recognition.judge import Verdict
from lipwire.recognition.lexicon import Lexicon
from lipwire.search.viterbi import Path

STREAM_NAMES: dict[Use | None, tuple[StreamName, ...]] = {
    None: (),
    Use.AUDIO: ("audio",),
    Use.LIPS: ("lips",),
    Use.BOTH: ("audio", "lips"),
}


def seconds(frame: int) -> float:
    return round(max(frame, 0) * FRAME_S, 3)


class Rules:
    def __init__(
        self,
        grammar: Grammar,
        lexicon: Lexicon,
        who_spoke: Callable[[Verdict], str | None],
        lips_moved: Callable[[Verdict], bool],
    ) -> None:
        self._grammar = grammar
        self._lexicon = lexicon
        self._who_spoke = who_spoke
        self._lips_moved = lips_moved
        self._attentive_until_s = -1.0

    def wake(self, time_s: float) -> None:
        """The next command needs no wake word, if it starts soon."""
        self._attentive_until_s = time_s + self._grammar.wake_window_s

    def partial(self, path: Path, now: int) -> Partial:
        text = " ".join(self._lexicon.words(path))
        return Partial(
            start_s=seconds(path.start), end_s=seconds(path.stop), decided_s=seconds(now), text=text
        )

    def events(self, verdict: Verdict, now: int) -> list[Heard]:
        spans, texts = verdict.path.spans, self._lexicon.words(verdict.path)
        words = [
            Word(text, seconds(span.start), seconds(span.stop))
            for text, span in zip(texts, spans, strict=True)
        ]
        speaker = None if verdict.reason else self._who_spoke(verdict)

        def about(said: list[Word]) -> dict[str, Any]:
            return {
                "start_s": said[0].start_s,
                "end_s": said[-1].end_s,
                "decided_s": seconds(now),
                "text": " ".join(word.text for word in said),
                "words": tuple(said),
                "speaker": speaker,
                "confidence": round(verdict.confidence, 3),
                "streams": STREAM_NAMES[verdict.use],
            }

        if verdict.reason:
            return [Rejected(reason=verdict.reason, **about(words))]
        parse = self._lexicon.graph.parse(texts)
        split = len(words) - len(parse.command_words)
        events: list[Heard] = []
        if parse.woke:
            self.wake(words[split - 1].end_s)
            events.append(Wake(**about(words[:split])))
        if parse.intent is None:
            return events
        if reason := self._objection(parse.intent, words[split].start_s, speaker, verdict):
            return [*events, Rejected(reason=reason, **about(words[split:]))]
        self._attentive_until_s = -1.0
        return [*events, Command(intent=parse.intent, slots=parse.slots, **about(words[split:]))]

    def _objection(self, name: str, start_s: float, speaker: str | None, verdict: Verdict) -> Reason | None:
        intent = self._grammar.intents[name]
        if self._grammar.wake and intent.needs_wake and start_s > self._attentive_until_s:
            return "no_wake"
        if intent.speakers and (speaker or "").casefold() not in map(str.casefold, intent.speakers):
            return "speaker"
        if intent.require_lips and not self._lips_moved(verdict):
            return "no_lips"
        return None
