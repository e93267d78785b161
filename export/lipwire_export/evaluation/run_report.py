"""What `train` says of its result: a verdict, the takes to check, and RUN/report.html."""

import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lipwire.devices.writer import wav_bytes
from lipwire.model.schema import Model
from lipwire.model.summary import cost_and_proof, summarise
from lipwire.project import current_project
from lipwire.recordings.manifest import Take
from lipwire.text import quoted
from lipwire_export.data.clips import Clip, name_of
from lipwire_export.evaluation.accuracy import Finding, accuracy_findings, verdict_of, word_blocks
from lipwire_export.evaluation.page import (
    Block,
    Bullets,
    Grade,
    Recording,
    Sections,
    Terms,
    Verdict,
    confusions,
    data_uri,
    write_page,
)
from lipwire_export.evaluation.suspects import Suspect, confused_words, suspect_takes
from lipwire_export.evaluation.trials import TakeTrial, word_confusions
from lipwire_export.progress import Progress

REPORT = "report.html"
_MOST_CONFUSIONS = 8
_MOST_PLAYED_TAKES = 100  # about 10 MB of page
_THRESHOLD_TERMS = Terms(
    {
        "Threshold": "How sure the model must be to act. Higher means fewer false alarms and more misses.",
        "False alarm": "A command that fires on talk or noise, when nobody gave it.",
        "Held-out take": "One that was tried on a copy of the model that had been trained without it.",
    }
)


def write_run_report(
    run: Path,
    model: Model,
    clips: Sequence[Clip],
    trials: Sequence[TakeTrial],
    technical: Sections,
    progress: Progress,
) -> None:
    """`trials` are of held-out takes. `technical` is whatever the trainer has to add at the end."""
    suspects = suspect_takes(clips, trials)
    accused = {suspect.clip.take for suspect in suspects}
    for first, second, share in confused_words(trials, accused)[:_MOST_CONFUSIONS]:
        progress.warn(
            f"{quoted(first)} and {quoted(second)} are easily confused: one was taken for the other in "
            f"{share} of trials. Record more takes, or choose words that differ more."
        )
    warnings = list(progress.warnings)  # the takes have a section of their own
    for suspect in suspects:
        progress.warn(
            f"{name_of(suspect.clip.take)}, labelled {quoted(suspect.clip.take.text)}, {suspect.fault}."
        )
    summary, method = summarise(model), model.provenance
    costs = [cost_and_proof(use, threshold) for use, threshold in summary.calibration.items()]
    verdict = _verdict(trials, suspects, has_words=model.speech is not None)
    write_page(
        run / REPORT,
        f"Training report: {run.resolve().name}",
        verdict,
        {
            "Each word": word_blocks(trials),
            "Takes to check": _takes_to_check(suspects),
            "Warnings": [Bullets(warnings)] if warnings else [],
        },
        {
            "Training": [
                f"{method.takes} takes, by {method.trainer} with refinement {method.refinement} and seed "
                f"{method.seed}. Speakers enrolled: {', '.join(summary.speakers) or 'none'}."
            ],
            "Thresholds": [*costs, _THRESHOLD_TERMS] if costs else [],
            "Confusions": confusions(word_confusions(trials)),
            **technical,
        },
    )
    print(verdict, f"The report is in {run / REPORT}", sep="\n", file=sys.stderr)


def _verdict(trials: Sequence[TakeTrial], suspects: Sequence[Suspect], *, has_words: bool) -> Verdict:
    findings = accuracy_findings(trials, "under training's noise and echo")
    if suspects:
        count = "One take needs" if len(suspects) == 1 else f"{len(suspects)} takes need"
        cure = "Listen to the report's takes to check, drop or redo the bad ones, and train again."
        grade = max([Grade.FAIR, *(one.grade for one in findings)])  # bad takes may be behind all the rest
        findings.insert(0, Finding(grade, f"{count} checking.", cure))
    if findings:
        return verdict_of(
            findings, "Export the model with `lipwire export`, and try it with `lipwire serve`."
        )
    fact = "No take of a command could be tried on it" if has_words else "It has no spoken commands to try"
    return Verdict(
        Grade.UNTESTED,
        "This model is built, but not tested.",
        [f"{fact}, so this report has no figure for its accuracy."],
        "Export it with `lipwire export`. To measure it, run `lipwire record --test` and `lipwire evaluate`.",
    )


def _takes_to_check(suspects: Sequence[Suspect]) -> list[Block]:
    if not suspects:
        return []
    shown = suspects[:_MOST_PLAYED_TAKES]
    return [
        "Each of these was trained on. Leave it in if it sounds right to you. "
        "The sound is inside this file, so anyone you send it to can hear it.",
        *[f"These are the first {len(shown)} of {len(suspects)}."] * (len(shown) < len(suspects)),
        *(
            Recording(
                f"“{clip.take.text}”",
                f"{name_of(clip.take)} {fault}.",
                None
                if clip.sound is None
                else data_uri("audio/wav", wav_bytes(clip.sound.astype(np.float32))),
                _remedies(clip.take),
            )
            for clip, fault in shown
        ),
    ]


def _remedies(take: Take) -> Terms:
    if take.place == str(take.path):  # DATA is a folder
        drop, relabel = f"Delete {take.path}.", "Move the file to the folder of the words that it says."
    else:
        drop, relabel = f"Delete {take.place}, which names {take.path}.", "Correct the text in that row."
    redo = "Drop it, and add a new recording."
    if (project := current_project()) and take.speaker and take.path.is_relative_to(project.takes):
        redo = f"Drop it, and run `lipwire record --speaker {shlex.quote(take.speaker)}` again."
    return Terms({"To drop it": drop, "To redo it": redo, "To relabel it": relabel})
