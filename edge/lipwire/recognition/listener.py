"""The first pass, hop by hop: sleep through quiet, decode, and hand candidates to the judge."""

from collections.abc import Callable

from lipwire.features.activity import Activity
from lipwire.inputs import FRAME_S, Use
from lipwire.recognition.evidence import AFTER_FRAMES
from lipwire.recognition.judge import Judge, Trial, Verdict
from lipwire.recognition.lexicon import Lexicon
from lipwire.recognition.senses import Senses
from lipwire.search import tokens
from lipwire.search.viterbi import Path

_LOOK_BACK_FRAMES = 24  # on waking, so that a soft beginning is not lost
_FACE_MEMORY_S = 0.5


class Listener:
    def __init__(self, lexicon: Lexicon, use: Use, observer: Callable[[Trial], None] | None) -> None:
        self.senses = Senses(lexicon.scorers, use)
        self._lexicon = lexicon
        self._spotter = lexicon.spotter()
        self._judge = Judge(lexicon, self.senses, observer)
        # After the room last stirred there is time for the slowest word, and the pause after it.
        self._wakeful_frames = int(lexicon.network.longest_frames.max()) + lexicon.pause_frames
        self.ignoring_until = 0
        self._awake_until = 0
        self._asleep = True
        self._shown: tuple[int, ...] = ()

    def hop(self, now: int, activity: Activity) -> Verdict | None:
        """Decode as far as the input up to frame `now` allows."""
        senses, decoder = self.senses, self._spotter.decoder
        senses.now = now
        watching = senses.lips is not None and senses.lips.last_seen_s > now * FRAME_S - _FACE_MEMORY_S
        if activity is Activity.STIRRING or watching:
            self._awake_until = now + self._wakeful_frames
        if now > self._awake_until or now < self.ignoring_until:
            self._asleep = True
            return None
        stop = now - senses.lookahead_frames(watching)
        if self._asleep or stop - decoder.frame > tokens.HISTORY_FRAMES // 2:
            self._asleep = False
            decoder.restart(max(decoder.frame, stop - _LOOK_BACK_FRAMES, self.ignoring_until))
        if stop <= decoder.frame:
            return None
        scores = senses.first_pass(decoder.frame, stop, hushed=activity is Activity.HUSHED)
        return self._decide(self._spotter.advance(scores))

    def finish(self) -> Verdict | None:
        path = None if self._asleep else self._spotter.finish()
        return self._decide(path) if path and path.stop + AFTER_FRAMES < self.senses.now else None

    def _decide(self, candidate: Path | None) -> Verdict | None:
        if candidate is None:
            return None
        decoder = self._spotter.decoder
        verdict = self._judge.decide(candidate, decoder.frame)
        if verdict:  # one utterance, one event: listen afresh from its end
            decoder.restart(max(verdict.path.stop, candidate.stop))
        self._shown = ()
        return verdict

    def new_partial(self) -> Path | None:
        """The best path so far, if it is promising and its words have changed."""
        if self._asleep:
            return None
        token, node = self._spotter.decoder.best_token()
        if tokens.to_nats(token) <= self._lexicon.speech.partial_nats:
            self._shown = ()
            return None
        path = self._spotter.decoder.trace(token, node)
        words = tuple(span.word for span in path.spans) if path else ()
        changed, self._shown = words != self._shown, words
        return path if changed else None
