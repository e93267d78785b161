"""What is known about a candidate, and where each clue stands in the row that the classifiers weigh."""

from fnmatch import fnmatch
from typing import NamedTuple

from lipwire.inputs import Use


class Outline(NamedTuple):
    """From the search alone. Haste and slowness are logs of the length over the usual one."""

    fit: float  # nats a frame
    sureness: float  # the same, times the root of the length
    haste: float
    slowness: float
    log_frames: float


class Surroundings(NamedTuple):
    """Levels in dB against the words' own: seconds earlier, the second before, and the moment after."""

    earlier: float
    before: float
    after: float
    # Steady noise is no sign of talk, so each is also given without it.
    earlier_net: float
    before_net: float
    after_net: float
    highest_net: float
    floor: float
    earlier_peak: float
    before_peak: float
    edge_peak: float
    after_peak: float
    # The peaks again, where they come near the words' own.
    earlier_rival: float
    before_rival: float
    edge_rival: float
    after_rival: float
    # Shares of the time before, and of its later half, with talk a little below the words or as loud.
    soft_talk: float
    loud_talk: float
    recent_soft_talk: float
    recent_loud_talk: float


class WordFit(NamedTuple):
    """Nats a frame along one word's states, but for the last."""

    fit: float
    worst_third: float
    shortfall: float  # from the best state of any word
    worst_shortfall: float
    margin: float  # over the next word or the background
    first_pass: float
    resemblance: float  # a cosine, in whichever sense it is highest


class Voice(NamedTuple):
    """The encoder's log odds that the words' own voice is silent."""

    just_before: float
    just_after: float
    before: float
    after: float
    either_side: float
    least_before: float
    least_after: float
    during: float


def glance_names(use: Use) -> list[str]:
    """The clues that need no second look. A row begins with these."""
    senses = ("audio", "lips") if use is Use.BOTH else (use,)
    return [
        *(f"outline.{name}" for name in Outline._fields),
        *(f"{sense}.{name}" for sense in senses for name in Surroundings._fields),
    ]


def names(use: Use, *, encoded: bool = False) -> list[str]:
    """A whole row. Each `WordFit` clue stands as its mean over the words, and as its worst."""
    return [
        *glance_names(use),
        *(f"{summary}.{name}" for summary in ("mean", "worst") for name in WordFit._fields),
        *(f"voice.{name}" for name in Voice._fields if encoded),
    ]


def places(use: Use, *patterns: str) -> list[int]:
    """Where the clues stand that match these, such as "*.floor". They come in the patterns' order."""
    return [place for pattern in patterns for place, name in enumerate(names(use)) if fnmatch(name, pattern)]
