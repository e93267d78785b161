"""What `train` and `evaluate` both say of their trials: the verdict, and each word's accuracy."""

from collections.abc import Sequence
from typing import NamedTuple

from lipwire.text import quoted
from lipwire_export.evaluation.page import Block, Grade, Table, Terms, Verdict
from lipwire_export.evaluation.trials import Share, TakeTrial, word_accuracies, word_confusions

_GOOD_SHARE = 0.9  # having to repeat one command in ten is tolerated,
_USABLE_SHARE = 0.7  # and at one in three people give up
_MOST_WRONG_SHARE = 0.02  # far stricter, since a wrong command does something
_UNUSABLE_WRONG_SHARE = 0.1
_LEAST_WORD_TRIALS = 3  # fewer say more about the takes than about the word
_FEW_TAKES = 30  # even with no miss, fewer cannot show 90% with 95% confidence
_MOST_NAMED_WORDS = 5
_HEADLINES = {
    Grade.GOOD: "This model is ready to try.",
    Grade.FAIR: "This model works, but has a weak point.",
    Grade.POOR: "This model is not ready to use.",
}


class Finding(NamedTuple):
    grade: Grade
    fact: str
    cure: str = ""


def verdict_of(findings: Sequence[Finding], next_if_good: str) -> Verdict:
    """The first of the worst findings gives the grade and the next step."""
    worst = max(findings, key=lambda finding: finding.grade)
    next_step = next_if_good if worst.grade is Grade.GOOD else worst.cure
    return Verdict(worst.grade, _HEADLINES[worst.grade], [one.fact for one in findings], next_step)


def accuracy_findings(trials: Sequence[TakeTrial], in_noise: str = "in noise") -> list[Finding]:
    """Noise may cost a grade, but only the trials in quiet can fail a model, where there are any."""
    quiet, noisy = _quiet_and_noisy(trials)
    if not trials:
        return []
    main, where = (quiet, "in quiet") if quiet else (noisy, in_noise)
    right, wrong = Share.of(one.right for one in main), Share.of(one.wrong for one in main)
    weak = _weak_words(main)
    more_takes = f"Record more takes of {weak or 'each word'} where it will be used, and train again."
    findings = [
        Finding(
            Grade.of(fair=right.fraction < _GOOD_SHARE, poor=right.fraction < _USABLE_SHARE),
            f"It got {right} of the commands right {where}.",
            more_takes,
        ),
        Finding(
            Grade.of(fair=wrong.fraction > _MOST_WRONG_SHARE, poor=wrong.fraction > _UNUSABLE_WRONG_SHARE),
            f"It took {wrong} for another command." if wrong.part else "It took none for another command.",
            "Record more takes of the words that it mixes up, or choose words that differ more.",
        ),
    ]
    if quiet and noisy:
        right = Share.of(one.right for one in noisy)
        findings.append(
            Finding(
                Grade.of(fair=right.fraction < _USABLE_SHARE),
                f"It got {right} right {in_noise}.",
                "If your room is noisy, bring the microphone closer, or train with its sound as background.",
            )
        )
    if weak:
        findings.append(Finding(Grade.FAIR, f"It often misses {weak}.", more_takes))
    if 0 < (takes := len({one.take for one in main} - {None})) < _FEW_TAKES:
        findings.append(Finding(Grade.GOOD, f"With so few takes ({takes}), these figures are rough."))
    return findings


def word_blocks(trials: Sequence[TakeTrial]) -> list[Block]:
    """The worst word first."""
    if not trials:
        return []
    columns = {
        name: word_accuracies(group)
        for name, group in zip(("Right in quiet", "Right in noise"), _quiet_and_noisy(trials), strict=True)
        if group
    }
    mistakes: dict[str, str] = {}
    for (said, heard), count in word_confusions(trials).most_common():
        if heard and heard != said:
            mistakes.setdefault(said, f"{heard} ({count:,}×)")
    shares = {
        word: [column.get(word, Share(0, 0)) for column in columns.values()]
        for word in word_accuracies(trials)
    }
    order = sorted(shares, key=lambda word: [share.fraction for share in shares[word] if share.whole])
    return [
        Table(("Word", *columns, "Taken for"), [(word, *shares[word], mistakes.get(word)) for word in order]),
        Terms(
            {
                "Right": "The word was heard in its place, and the command was accepted.",
                "Taken for": "The other word that it was most often guessed to be, accepted or not.",
            }
        ),
    ]


def _quiet_and_noisy(trials: Sequence[TakeTrial]) -> tuple[list[TakeTrial], list[TakeTrial]]:
    return [one for one in trials if not one.noisy], [one for one in trials if one.noisy]


def _weak_words(trials: Sequence[TakeTrial]) -> str:
    fractions = {
        word: share.fraction
        for word, share in word_accuracies(trials).items()
        if share.whole >= _LEAST_WORD_TRIALS and share.fraction < _USABLE_SHARE
    }
    named = ", ".join(map(quoted, sorted(fractions, key=fractions.__getitem__)[:_MOST_NAMED_WORDS]))
    unnamed = len(fractions) - _MOST_NAMED_WORDS
    return f"{named} and {unnamed} more" if unnamed > 0 else named
