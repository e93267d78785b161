"""What the held-out takes say about the recordings: words that are alike, and takes with the wrong text."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from lipwire.model.verifier import Verifier
from lipwire_export.evaluation.pairing import paired_words
from lipwire_export.training.trials import Kind, Outcome
from lipwire_export.word_errors import word_errors

Words = tuple[str, ...]

_CONFUSED_SHARE = 0.1  # of two words' hearings
_LEAST_MISHEARINGS = 4
_MAJORITY = 0.6
_ENOUGH_HEARINGS = 6  # with fewer, the noise of one hearing may be to blame
_HOPELESS_SHARE = 0.25  # of a take's hearings that are right,
_SOUND_SHARE = 0.7  # where those of the text's other takes are


class Confusion(NamedTuple):
    first: str
    second: str
    percent: float


class Suspect(NamedTuple):
    take: int
    sounds_like: Words | None


def commands_among(outcomes: Sequence[Outcome]) -> list[Outcome]:
    return [one for one in outcomes if one.kind is Kind.COMMAND and one.heard]


def confused_words(outcomes: Sequence[Outcome], ignored: Collection[int]) -> list[Confusion]:
    """The worst first. It takes two takes to show it, since one may only be a bad take."""
    totals, takes = Counter[str](), defaultdict(list)
    for one in commands_among(outcomes):
        if one.source not in ignored:
            totals.update(one.said)
            for said, heard in paired_words(one.said, one.heard):
                if said and heard and said != heard:
                    takes[min(said, heard), max(said, heard)].append(one.source)
    found = []
    for (first, second), sources in takes.items():
        share = len(sources) / (totals[first] + totals[second])
        if share >= _CONFUSED_SHARE and len(sources) >= _LEAST_MISHEARINGS and len(set(sources)) > 1:
            found.append(Confusion(first, second, 100 * share))
    return sorted(found, key=lambda confusion: -confusion.percent)


def suspect_takes(outcomes: Sequence[Outcome], texts: Sequence[Words], verifier: Verifier) -> list[Suspect]:
    """`texts` has each take's words. Phrases that were joined from several takes accuse none of them."""
    tried = [
        (one, float(verifier.taught(one.trial.examination.clues)))
        for one in outcomes
        if one.kind in (Kind.COMMAND, Kind.UNTAUGHT)
        and one.said == texts[one.source]
        and one.trial
        and one.trial.examination
    ]
    if not (rightful := [fit for one, fit in tried if one.right]):
        return []
    poor_fit, usual_fit = np.maximum(np.quantile(rightful, (0.1, 0.5)), 0)
    by_take, by_text = defaultdict(list), defaultdict(list)
    for one, fit in tried:
        by_take[one.source].append((one, fit))
        by_text[one.said].append((one, fit))

    suspects = []
    for take, hearings in sorted(by_take.items()):
        siblings = [(one, fit) for one, fit in by_text[texts[take]] if one.source != take]
        vouched = _vouch([one for one, _ in siblings])
        other = _other_text(hearings, poor_fit if len(hearings) >= _ENOUGH_HEARINGS else usual_fit, vouched)
        # If its siblings are heard so too, the words are alike and the label is innocent.
        if other and sum(one.heard == other and fit >= 0 for one, fit in siblings) <= _CONFUSED_SHARE * len(
            siblings
        ):
            suspects.append(Suspect(take, other))
        elif vouched and _is_hopeless([one for one, _ in hearings]):
            suspects.append(Suspect(take, None))
    return suspects


def _other_text(hearings: Sequence[tuple[Outcome, float]], least_fit: float, vouched: bool) -> Words | None:
    """What the take is mostly heard as instead, and fits as well as real takes of that text do.

    A word or two of a sentence count only if other takes have `vouched` that the sentence is easy to hear.
    """
    votes = Counter(
        one.heard
        for one, fit in hearings
        if fit >= least_fit
        and word_errors(one.said, one.heard) > (0 if vouched else len(one.said) / 2)
        and (one.kind is Kind.COMMAND or len(hearings) >= _ENOUGH_HEARINGS)
    )
    return next((text for text, count in votes.items() if count >= _MAJORITY * len(hearings)), None)


def _is_hopeless(hearings: Sequence[Outcome]) -> bool:
    """Its own words were on offer, and hardly ever won."""
    return (
        len(hearings) >= _ENOUGH_HEARINGS
        and hearings[0].kind is Kind.COMMAND
        and sum(one.right for one in hearings) <= _HOPELESS_SHARE * len(hearings)
    )


def _vouch(siblings: Sequence[Outcome]) -> bool:
    on_offer = [one for one in siblings if one.kind is Kind.COMMAND]
    right = sum(one.right for one in on_offer)
    return len({one.source for one in on_offer}) > 1 and right >= _SOUND_SHARE * len(on_offer)
