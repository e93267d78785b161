"""What times a take, and how long that makes a sitting. --help reads this, so it loads no numpy."""

from collections.abc import Collection, Iterable
from enum import StrEnum

COUNTDOWN_S = 2
REST_S, HOLD_S = 1.0, 2.0  # of an expression; the hold includes the time to react
_REACTION_S = 0.8  # to read a cue and start, or to press a key
_WORD_S = 0.5  # a careful 120 words a minute


class Pace(StrEnum):
    """What starts and ends a take."""

    VOICE = "voice"
    KEY = "key"
    COUNTDOWN = "countdown"


def allowed_s(text: str, pause_s: float) -> float:
    """The time to say `text` in, after a countdown."""
    return 1.5 + pause_s * len(text.split())


def sitting_s(texts: Iterable[str], expressions: Collection[str], pace: Pace, pause_s: float) -> float:
    """An estimate, with no take repeated."""

    def take_s(text: str) -> float:
        if text in expressions:
            return REST_S + HOLD_S
        if pace is Pace.COUNTDOWN:
            return allowed_s(text, pause_s)
        ending_s = pause_s if pace is Pace.VOICE else _REACTION_S
        return _REACTION_S + _WORD_S * len(text.split()) + ending_s

    lead_in_s = {Pace.VOICE: 0.0, Pace.KEY: _REACTION_S, Pace.COUNTDOWN: COUNTDOWN_S}[pace]
    return sum(lead_in_s + take_s(text) for text in texts)
