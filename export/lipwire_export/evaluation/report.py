"""The page that `evaluate` writes."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from lipwire.inputs import Use
from lipwire.model.summary import duration
from lipwire.model.verifier import Calibration
from lipwire_export.data.clips import name_of
from lipwire_export.evaluation.accuracy import Finding, accuracy_findings, verdict_of, word_blocks
from lipwire_export.evaluation.charts import chart, plot
from lipwire_export.evaluation.conditions import Condition, Noise, View
from lipwire_export.evaluation.evaluate import Evaluation
from lipwire_export.evaluation.figures import Figures, Results, delays_ms, grouped
from lipwire_export.evaluation.page import (
    Block,
    Bullets,
    Chart,
    Grade,
    Table,
    Verdict,
    confusions,
    write_page,
)
from lipwire_export.evaluation.room import Exposure
from lipwire_export.evaluation.tables import false_alarm_sentences, figures_table, figures_terms
from lipwire_export.evaluation.takes import Hearing
from lipwire_export.evaluation.trials import TakeTrial, word_confusions

_MOST_LISTED = 100
_FULLEST_FIRST = (View.BOTH, View.AUDIO, View.LIPS, View.COVERED)
_FALSE_ALARMS_PER_H = (1, 10)  # a nuisance, and unusable
_UNTAUGHT_ACCEPTED_SHARE = 0.1
_NAMED_SHARES = (0.9, 0.7)  # good, and usable
_MISNAMED_SHARE = 0.1


def write_report(path: Path, title: str, evaluation: Evaluation, warnings: Sequence[str]) -> Verdict:
    results, hearings = evaluation.results(), evaluation.hearings
    commands = [one for one in hearings if one.is_command]
    # Covering the mouth, or taking a modality away, is an experiment. The verdict is on daily use.
    view = min({one.condition.view for one in hearings}, key=_FULLEST_FIRST.index)
    trials = _trials([one for one in commands if one.condition.view is view])
    verdict = _verdict(trials, results, view)
    write_page(
        path,
        title,
        verdict,
        {
            "Each word": word_blocks(trials),
            "Warnings": [Bullets(warnings)] if warnings else [],
        },
        {
            "By noise level": [
                figures_table(results.conditions),
                figures_terms(results.conditions),
                *_noise_source(evaluation),
            ],
            "False alarms": [
                "A false alarm is a command that fires on talk or noise, when nobody gave it.",
                *false_alarm_sentences(results),
                *_alarms(evaluation),
                *_trade_offs(evaluation),
            ],
            "Delay": [_delays(commands)] if delays_ms(commands) else [],
            "Confusions": list(_confusions(commands)),
            "By speaker": [figures_table(results.speakers)] if results.speakers else [],
            "Takes that went wrong": list(_faults(hearings)),
        },
    )
    return verdict


def _trials(commands: Sequence[Hearing]) -> list[TakeTrial]:
    return [
        TakeTrial(
            one.take, one.said, one.guess, accepted=bool(one.fired), noisy=one.condition.snr_db is not None
        )
        for one in commands
    ]


def _verdict(trials: Sequence[TakeTrial], results: Results, view: View) -> Verdict:
    conditions = [one for one in results.conditions if one.use is view]
    levels = ", ".join(f"{one.snr_db:g}" for one in conditions if one.snr_db is not None)
    findings = [
        *accuracy_findings(trials, f"with noise at {levels} dB"),
        *_other_findings(conditions[0]),
        *_alarm_findings(results),
    ]
    if not (trials or "named" in conditions[0].counts):
        return Verdict(
            Grade.UNTESTED,
            "These takes cannot show whether the model works.",
            ["None is a command that it knows.", *(one.fact for one in findings)],
            "Compare their texts with what `lipwire inspect` lists, and add takes of whole commands.",
        )
    if results.false_alarms or not trials:
        return verdict_of(findings, "Run it with `lipwire serve`.")
    findings.append(
        Finding(Grade.GOOD, "False alarms, which are commands that nobody gave, were not measured.")
    )
    return verdict_of(findings, "Evaluate again with `--background` and a recording of your room.")


def _other_findings(clean: Figures) -> Iterator[Finding]:
    if fired := clean.counts.get("untaught_accepted"):
        yield Finding(
            Grade.of(fair=fired.fraction > _UNTAUGHT_ACCEPTED_SHARE),
            f"{fired} of the takes that are no command fired one.",
            "Add such phrases to the background and train again, or choose longer commands.",
        )
    enrol = "Record more of each speaker, and run `lipwire enrol`."
    if named := clean.counts.get("named"):
        good, usable = _NAMED_SHARES
        grade = Grade.of(fair=named.fraction < good, poor=named.fraction < usable and not clean.commands)
        yield Finding(grade, f"It named the right speaker in {named} of enrolled speakers' takes.", enrol)
    if named := clean.counts.get("strangers_named"):
        grade = Grade.of(fair=named.fraction > _MISNAMED_SHARE)
        yield Finding(grade, f"It took {named} of strangers' takes for someone it knows.", enrol)


def _alarm_findings(results: Results) -> Iterator[Finding]:
    nuisance, unusable = _FALSE_ALARMS_PER_H
    for use, found in results.false_alarms.items():
        fact = f"False alarms by {use}: {found.count} in {duration(found.hours)} of background."
        too_short = found.per_h <= nuisance < found.proven_per_h
        yield Finding(
            Grade.of(fair=found.per_h > nuisance, poor=found.per_h > unusable),
            fact + " That is too short to show that they are rare." * too_short,
            "Raise the threshold with `lipwire tune` and an hour of your room's sound, or add a wake word.",
        )


def _noise_source(evaluation: Evaluation) -> list[str]:
    bundled = evaluation.noise_is_bundled and evaluation.noise is not Noise.SYNTHETIC
    source = ", from the bundled background, which training may have heard" * bundled
    return [f"Kind of noise added: {evaluation.noise}{source}."] if evaluation.noise else []


def _alarms(evaluation: Evaluation) -> list[Table]:
    rows = [
        (use, event.source, event.start_s, event.text, event.confidence)
        for use, exposure in evaluation.exposures.items()
        for event in exposure.alarms[:_MOST_LISTED]
    ]
    return [Table(("Use", "File", "At s", "Fired", "Confidence"), rows)] if rows else []


def _trade_offs(evaluation: Evaluation) -> Iterator[Chart]:
    speech = evaluation.model.speech
    for use, exposure in evaluation.exposures.items():
        commands = [
            one for one in evaluation.hearings if one.is_command and one.condition.view is View(use.value)
        ]
        if speech and commands:
            yield _trade_off(use, commands, exposure, speech.verifiers[use].calibration)


def _trade_off(use: Use, commands: Sequence[Hearing], exposure: Exposure, calibration: Calibration) -> Chart:
    found = np.array([*exposure.scores, *(one.score for one in commands)])
    thresholds = np.unique(np.r_[found[np.isfinite(found)], calibration.threshold, np.inf])
    alarms = len(exposure.scores) - np.searchsorted(np.sort(exposure.scores), thresholds)
    own = int(np.searchsorted(thresholds, calibration.threshold))
    with plot("False alarms an hour", "Commands missed, %") as axes:
        for condition, group in grouped(commands, lambda one: one.condition).items():
            missed = 100 * np.searchsorted(np.sort([one.score for one in group]), thresholds) / len(group)
            rates = alarms / exposure.hours
            axes.plot(rates, missed, "-o", markevery=[own], label=condition.level, clip_on=False)
        axes.set_xscale("symlog", linthresh=1 / exposure.hours)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.set(xlim=(0, max(alarms.max(), 10) / exposure.hours), ylim=(0, None))
        return chart(
            axes, f"Misses against false alarms for {use}, as the threshold moves. Dots mark the model's own."
        )


def _delays(commands: Sequence[Hearing]) -> Chart:
    with plot("Delay after the end of speech, ms", "Decided by then, %") as axes:
        for condition, group in grouped(commands, lambda one: one.condition).items():
            if delays := sorted(delays_ms(group)):
                shares = np.linspace(0, 100, len(delays) + 1)
                axes.step([delays[0], *delays], shares, where="post", label=_label(condition))
        return chart(
            axes, "From the last sound within 20 dB of a take's peak to its event, on the stream's clock."
        )


def _confusions(commands: Sequence[Hearing]) -> Iterator[Block]:
    for view, group in grouped(commands, lambda one: one.condition.view).items():
        yield f"With {view}, over all noise levels."
        yield from confusions(word_confusions(_trials(group)))


def _faults(hearings: Sequence[Hearing]) -> Iterator[Block]:
    faults = [one for one in hearings if not one.hit and (one.is_command or one.fired)]
    faults.sort(key=lambda one: (one.condition.snr_db is not None, -(one.condition.snr_db or 0)))
    if len(faults) > _MOST_LISTED:
        yield f"The {_MOST_LISTED} in the least noise, of {len(faults)}."
    if faults:
        rows = [
            (name_of(one.take), _label(one.condition), one.take.text, " ".join(one.guess) or None, _fate(one))
            for one in faults[:_MOST_LISTED]
        ]
        yield Table(("Take", "Condition", "Said", "Heard", "Outcome"), rows)


def _fate(fault: Hearing) -> str:
    return "fired" if fault.fired else "rejected" if fault.guess else "not noticed"


def _label(condition: Condition) -> str:
    return f"{condition.view}, {condition.level}"
