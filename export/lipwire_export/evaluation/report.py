"""The page that `evaluate` writes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from lipwire.inputs import Use
from lipwire.model.verifier import Calibration
from lipwire_export.data.clips import name_of
from lipwire_export.evaluation.charts import chart, plot
from lipwire_export.evaluation.conditions import Condition, Noise, View
from lipwire_export.evaluation.evaluate import Evaluation
from lipwire_export.evaluation.figures import delays_ms, grouped
from lipwire_export.evaluation.page import Block, Bullets, Chart, Table, confusions, write_page
from lipwire_export.evaluation.pairing import paired_words
from lipwire_export.evaluation.room import Exposure
from lipwire_export.evaluation.tables import false_alarm_sentences, figures_table
from lipwire_export.evaluation.takes import Hearing

_MOST_LISTED = 100


def write_report(path: Path, title: str, evaluation: Evaluation, warnings: Sequence[str]) -> None:
    results, hearings = evaluation.results(), evaluation.hearings
    commands = [one for one in hearings if one.is_command]
    write_page(
        path,
        title,
        {
            "Warnings": [Bullets(warnings)] if warnings else [],
            "By noise level": [figures_table(results.conditions), _legend(evaluation)],
            "False alarms": [*false_alarm_sentences(results), *_alarms(evaluation), *_trade_offs(evaluation)],
            "Delay": [_delays(commands)] if delays_ms(commands) else [],
            "Confusions": list(_confusions(commands)),
            "By speaker": [figures_table(results.speakers)] if results.speakers else [],
            "Takes that went wrong": list(_faults(hearings)),
        },
    )


def _legend(evaluation: Evaluation) -> str:
    legend = (
        "A hit is a take that fired exactly its own words, and a wrong one fired others. Word errors count a "
        "rejected take's best guess. Untaught takes say no phrase of the grammar, and should fire nothing."
    )
    if evaluation.noise is None:
        return legend
    bundled = evaluation.noise_is_bundled and evaluation.noise is not Noise.SYNTHETIC
    source = ", from the bundled background, which training may have heard" * bundled
    return f"{legend} Noise: {evaluation.noise}{source}."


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
    with plot("Delay after the end of speech, ms", "Hits decided by then, %") as axes:
        for condition, group in grouped(commands, lambda one: one.condition).items():
            if delays := sorted(delays_ms(group)):
                shares = np.linspace(0, 100, len(delays) + 1)
                axes.step([delays[0], *delays], shares, where="post", label=_label(condition))
        return chart(
            axes, "From the last sound within 20 dB of a take's peak to its event, on the stream's clock."
        )


def _confusions(commands: Sequence[Hearing]) -> Iterator[Block]:
    for view, group in grouped(commands, lambda one: one.condition.view).items():
        yield f"Best guesses with {view}, over all noise levels."
        yield confusions(Counter(pair for one in group for pair in paired_words(one.said, one.guess)))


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
