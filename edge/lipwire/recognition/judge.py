"""From the first pass's candidate to a verdict: a glance, then for a few the second pass, then thresholds."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lipwire.arrays import Floats
from lipwire.events import Reason
from lipwire.inputs import HOP_FRAMES, Use
from lipwire.model.verifier import Verifier
from lipwire.recognition import evidence
from lipwire.recognition.lexicon import Lexicon
from lipwire.recognition.senses import Senses
from lipwire.search.spotter import ENDING_FRAMES
from lipwire.search.viterbi import Decoder, Path

LEAD_IN_FRAMES = 15
LEAD_OUT_FRAMES = 10
# Whatever the input, the second pass gets one frame for each that passes, and can save up half a minute.
_MOST_CREDIT_FRAMES = 1500
_STRICTNESS_WHEN_SPENT = 8.0  # log odds more at a glance, so that the last credit goes to the best
_NOTHING_LIKE_LOG_ODDS = -4.0


class Examination(NamedTuple):
    path: Path
    clues: Floats
    lead: float


@dataclass(frozen=True, slots=True)
class Trial:
    """All that was found out about a candidate. Calibration is fitted to these."""

    candidate: Path
    use: Use
    glance: Floats
    examination: Examination | None


class Verdict(NamedTuple):
    path: Path
    use: Use
    confidence: float
    reason: Reason | None  # None if accepted


def odds_clues(addressed: Floats, taught: Floats, lead: Floats | float) -> Floats:
    """(..., 3): what `Verifier.confidence` is computed from. Past a point, more of one is no help."""
    return np.stack(
        (np.minimum(addressed, 8), np.minimum(taught, 8), np.log1p(np.clip(lead, 0, 100))), axis=-1
    )


class Judge:
    def __init__(self, lexicon: Lexicon, senses: Senses, observer: Callable[[Trial], None] | None) -> None:
        self._lexicon = lexicon
        self._senses = senses
        self._observer = observer
        self._decoder = Decoder(lexicon.network)
        self._solvent_at = 0  # the frame at which the second pass's credit is whole again
        self._commands: deque[Path] = deque(maxlen=16)  # as many as fit in a candidate's context

    def decide(self, candidate: Path, decoded: int) -> Verdict | None:
        """None for a candidate that is not even close. The first pass has reached frame `decoded`."""
        # A pause that was waited out counts too: sound lost in it may have been the rest of the command.
        use = self._senses.use(candidate.start, max(candidate.stop, decoded - ENDING_FRAMES - HOP_FRAMES))
        if use is None:
            return None
        verifier = self._lexicon.speech.verifiers.get(use)  # none yet while it is being calibrated
        glance = np.array(self._glance(candidate, use))
        window = range(candidate.start - LEAD_IN_FRAMES, min(candidate.stop + LEAD_OUT_FRAMES, decoded))
        examination = None
        if verifier is None or self._affords(float(verifier.worth_a_look(glance)), len(window)):
            examination = self._examine(window, use)
        if self._observer:
            self._observer(Trial(candidate, use, glance, examination))
        verdict = _verdict(verifier, examination, use) if verifier and examination else None
        if verdict and not verdict.reason:
            self._commands.append(verdict.path)
        return verdict

    def _affords(self, log_odds: float, frames: int) -> bool:
        debt = max(self._solvent_at - self._senses.now, 0)
        strictness = _STRICTNESS_WHEN_SPENT * max(2 * debt / _MOST_CREDIT_FRAMES - 1, 0)
        if log_odds < strictness or debt + frames > _MOST_CREDIT_FRAMES:
            return False
        self._solvent_at = self._senses.now + debt + frames
        return True

    def _glance(self, path: Path, use: Use) -> list[float]:
        clues = [*evidence.outline(path, self._lexicon.mean_frames, self._lexicon.speech.head_start)]
        for track, unused in ((self._senses.sound, Use.LIPS), (self._senses.lips, Use.AUDIO)):
            if track and use is not unused:
                clues += evidence.surroundings(track.powers, path, self._commands)
        return clues

    def _examine(self, window: range, use: Use) -> Examination | None:
        """Decode the window again on the best scores that there are."""
        rescored = self._senses.second_pass(window.start, window.stop, use)
        first = max(window.start, self._commands[-1].stop) if self._commands else window.start
        last = min(window.stop, self._senses.now - 1 - evidence.AFTER_FRAMES)
        self._decoder.restart(first)
        self._decoder.advance(rescored.scores[first - window.start : last - window.start])
        path = self._decoder.best_path(self._lexicon.finals)
        if path is None:
            return None
        fit = evidence.inspect_words(
            path, rescored, window.start, self._lexicon.network, self._lexicon.segments
        )
        clues = self._glance(path, use) + fit.clues
        if rescored.silence is not None:
            clues += evidence.same_voice(path, rescored.silence, window.start)
        return Examination(path, np.array(clues, np.float32), fit.lead)


def threshold_score(verifier: Verifier, trial: Trial) -> float:
    """The highest threshold at which the candidate is accepted; -inf if another check always stops it."""
    found = trial.examination
    return -np.inf if found is None or _objection(verifier, found) else float(verifier.addressed(found.clues))


def _objection(verifier: Verifier, examination: Examination) -> Reason | None:
    """What is wrong with the words, supposing that they were meant for us."""
    if examination.lead < verifier.least_lead:
        return "ambiguous"
    return "low_confidence" if verifier.taught(examination.clues) < 0 else None


def _verdict(verifier: Verifier, examination: Examination, use: Use) -> Verdict | None:
    addressed, taught = verifier.addressed(examination.clues), verifier.taught(examination.clues)
    doubted = addressed < verifier.calibration.threshold
    if addressed < verifier.calibration.near_miss or (doubted and taught < _NOTHING_LIKE_LOG_ODDS):
        return None
    reason = "low_confidence" if doubted else _objection(verifier, examination)
    log_odds = verifier.confidence(odds_clues(addressed, taught, examination.lead))
    return Verdict(examination.path, use, float(0.5 + 0.5 * np.tanh(log_odds / 2)), reason)
