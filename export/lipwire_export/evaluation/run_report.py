"""What `train` says of its result: warnings, the thresholds' costs, and RUN/report.html."""

import sys
from collections import Counter
from pathlib import Path

from lipwire.inputs import FRAME_S
from lipwire.model.schema import Model
from lipwire.model.summary import cost_and_proof, summarise
from lipwire.text import quoted
from lipwire_export.data.clips import name_of
from lipwire_export.evaluation.page import Block, Bullets, Table, confusions, write_page
from lipwire_export.evaluation.pairing import paired_words
from lipwire_export.evaluation.suspects import commands_among, confused_words, suspect_takes
from lipwire_export.progress import Progress
from lipwire_export.training.lessons import Lessons
from lipwire_export.training.speech import TrainedSpeech

REPORT = "report.html"
_MOST_CONFUSIONS = 8


def write_run_report(
    run: Path, model: Model, lessons: Lessons | None, trained: TrainedSpeech | None, progress: Progress
) -> None:
    summary = summarise(model)
    costs = [cost_and_proof(use, threshold) for use, threshold in summary.calibration.items()]
    words: list[Block] = []
    held_out: list[Block] = []
    if lessons and trained:
        _warn_of_recordings(lessons, trained, progress)
        words = [_word_table(lessons, trained), "Objectives are log-likelihoods of a word's noisy copies."]
        for use, outcomes in trained.outcomes.items():
            pairs = (pair for one in commands_among(outcomes) for pair in paired_words(one.said, one.heard))
            held_out += [f"Noisy copies of held-out takes, with {use}.", confusions(Counter(pairs))]
    method = model.provenance
    write_page(
        run / REPORT,
        f"Training report: {run.resolve().name}",
        {
            "Training": [
                f"{method.takes} takes, by {method.trainer} with refinement {method.refinement} and seed "
                f"{method.seed}. Speakers enrolled: {', '.join(summary.speakers) or 'none'}."
            ],
            "Warnings": [Bullets(progress.warnings) if progress.warnings else "None."],
            "Thresholds": costs,
            "Words": words,
            "Confusions": held_out,
        },
    )
    print(*costs, f"The report is in {run / REPORT}", sep="\n", file=sys.stderr)


def _warn_of_recordings(lessons: Lessons, trained: TrainedSpeech, progress: Progress) -> None:
    use = trained.speech.uses[-1]  # with all its senses, the model errs least
    outcomes, texts = trained.outcomes[use], [scene.words for scene in lessons.scenes]
    suspects = suspect_takes(outcomes, texts, trained.speech.verifiers[use])
    for number, other in suspects:
        take = lessons.takes[number]
        evidence = (
            f"is recognised as {quoted(' '.join(other))}" if other else "is unlike the others with that text"
        )
        progress.warn(
            f"{name_of(take)} may be mislabelled: its text is {quoted(take.text)}, but it {evidence}."
        )
    confused = confused_words(outcomes, {suspect.take for suspect in suspects})
    for first, second, percent in confused[:_MOST_CONFUSIONS]:
        progress.warn(
            f"{quoted(first)} and {quoted(second)} are easily confused: one was taken for the other in "
            f"{percent:.0f}% of noisy trials. Record more takes, or choose words that differ more."
        )


def _word_table(lessons: Lessons, trained: TrainedSpeech) -> Table:
    takes = Counter(word for scene in lessons.scenes for word in set(scene.words))
    vocabulary = trained.speech.vocabulary
    return Table(
        (
            "Word",
            "Takes",
            "Length s",
            "States",
            "Mixtures",
            "EM objective",
            "Trained objective",
            "Gain",
            "CPU s",
        ),
        [
            (
                word,
                takes[word],
                round(frames * FRAME_S, 2),
                (result := trained.trained[word]).hmm.states,
                result.hmm.mixtures,
                round(result.em_log_likelihood),
                round(result.log_likelihood),
                round(result.log_likelihood - result.em_log_likelihood, 1),
                round(result.seconds, 2),
            )
            for word, frames in zip(vocabulary.words, vocabulary.mean_frames.tolist(), strict=True)
        ],
    )
