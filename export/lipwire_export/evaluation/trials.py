"""Trials of a model on takes whose words are known, and what they add up to, word by word."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from lipwire.recordings.manifest import Take
from lipwire_export.evaluation.pairing import paired_words

Words = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class TakeTrial:
    take: Take | None  # None for a phrase that was joined from several takes
    said: Words
    heard: Words  # the best guess, even if it was rejected; empty if there was none
    accepted: bool
    noisy: bool

    @property
    def right(self) -> bool:
        return self.accepted and self.heard == self.said

    @property
    def wrong(self) -> bool:
        return self.accepted and self.heard != self.said


class Share(NamedTuple):
    part: int
    whole: int

    @staticmethod
    def of(outcomes: Iterable[bool]) -> "Share":
        counts = Counter(outcomes)
        return Share(counts[True], counts.total())

    @property
    def fraction(self) -> float:
        """0 of nothing."""
        return self.part / max(self.whole, 1)

    @property
    def percent(self) -> float | None:
        return round(100 * self.fraction, 1) if self.whole else None

    def __str__(self) -> str:
        return f"{self.percent:g}% ({self.part:,} of {self.whole:,})" if self.whole else "–"


def word_confusions(trials: Iterable[TakeTrial]) -> Counter[tuple[str, str]]:
    """How often each word was guessed to be each, or "" for nothing."""
    return Counter(pair for one in trials for pair in paired_words(one.said, one.heard))


def word_accuracies(trials: Sequence[TakeTrial]) -> dict[str, Share]:
    """A word is right when it is heard in its place, in a command that is accepted."""
    outcomes = defaultdict(list)
    for one in trials:
        for said, heard in paired_words(one.said, one.heard):
            if said:
                outcomes[said].append(one.accepted and heard == said)
    return {word: Share.of(outcomes[word]) for word in sorted(outcomes)}
