"""The page that `compare` writes, with the three figures of Lee and Park (2007) and annealing curves."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from lipwire.arrays import Floats
from lipwire_export.comparison.compare import Comparison
from lipwire_export.comparison.contest import BASELINE, METHODS
from lipwire_export.comparison.fold import Attempt
from lipwire_export.comparison.standings import mean_by_word
from lipwire_export.comparison.tables import TERMS, overview, recommendation
from lipwire_export.evaluation.charts import COLOURS, chart, plot
from lipwire_export.evaluation.page import Bullets, Chart, Table, Verdict, write_page
from lipwire_export.evaluation.trials import Share
from lipwire_export.methods import Refinement

_CURVE_POINTS = 200


def write_report(
    path: Path,
    title: str,
    comparison: Comparison,
    attempts: Mapping[str, Sequence[Attempt]],
    warnings: Sequence[str],
) -> Verdict:
    searches = {
        name: own
        for name, own in attempts.items()
        if name != BASELINE and METHODS[name].refinement is Refinement.NONE
    }
    frames = mean_by_word([one.frames for one in attempts[BASELINE]])
    objectives = Table(
        ("Word", *comparison.methods),
        [
            (word, *(round(one.log_likelihood[word]) for one in comparison.methods.values()))
            for word in frames
        ],
    )
    verdict = recommendation(comparison)
    write_page(
        path,
        title,
        verdict,
        {
            "Errors": [_errors(comparison)],
            "Training time": [_times(comparison)],
            "Each word": [_word_accuracies(attempts)],
            "Warnings": [Bullets(warnings)] if warnings else [],
        },
        {
            "All methods": [*overview(comparison), TERMS],
            "Annealing curves": [_curves(searches)] if searches else [],
            "Objective per word": [
                *([_gains(comparison, list(searches), frames)] if searches else []),
                "Log-likelihood on the training folds, mean over folds. Refinement gives some up by design.",
                objectives,
            ],
        },
    )
    return verdict


def _word_accuracies(attempts: Mapping[str, Sequence[Attempt]]) -> Table:
    outcomes = defaultdict[str, defaultdict[str, list[bool]]](lambda: defaultdict(list))
    for name, folds in attempts.items():
        for fold in folds:
            for word, wrong in zip(fold.words, fold.wrong.tolist(), strict=True):
                outcomes[word][name].append(not wrong)
    return Table(
        ("Word", *(f"Right with {name}" for name in attempts)),
        [(word, *map(Share.of, outcomes[word].values())) for word in sorted(outcomes)],
    )


def _errors(comparison: Comparison) -> Chart:
    methods = comparison.methods
    with plot("Words wrong, %", "", _height_in(len(methods))) as axes:
        axes.barh(list(methods), [one.error_percent for one in methods.values()], color=COLOURS[5])
        for place, one in enumerate(methods.values()):
            axes.plot(
                one.fold_error_percent,
                place + np.linspace(-0.25, 0.25, comparison.folds),
                "k.",
                clip_on=False,
            )
        axes.set_xlim(left=0)
        axes.invert_yaxis()
        return chart(
            axes, "Shorter is better. Each dot is one part of the takes, tested on models of the rest."
        )


def _times(comparison: Comparison) -> Chart:
    methods = comparison.methods
    with plot("CPU time, as a multiple of EM's", "", _height_in(len(methods))) as axes:
        times = [one.seconds / methods[BASELINE].seconds for one in methods.values()]
        axes.bar_label(axes.barh(list(methods), times, color=COLOURS[5]), fmt="%.1f", padding=2)
        axes.margins(x=0.15)
        axes.invert_yaxis()
        return chart(axes, "Each method's time includes the EM run that it starts from.")


def _height_in(rows: int) -> float:
    return min(0.9 + 0.25 * rows, 40)


def _gains(comparison: Comparison, names: Sequence[str], frames: Mapping[str, float]) -> Chart:
    em, places = comparison.methods[BASELINE].log_likelihood, np.arange(len(frames))
    with plot("Nats a frame over EM", "", _height_in(len(frames))) as axes:
        for name, marker in zip(names, "osD", strict=False):
            reached = comparison.methods[name].log_likelihood
            gains = [(reached[word] - em[word]) / count for word, count in frames.items()]
            axes.plot(gains, places, marker, alpha=0.8, label=name)
        axes.axvline(0, color="black", linewidth=1)
        axes.set_yticks(places, ["".join(filter(str.isprintable, word))[:20] for word in frames])
        axes.set_ylim(len(frames) - 0.5, -0.5)
        return chart(axes, "Each word's objective. The line at 0 is EM.")


def _curves(searches: Mapping[str, Sequence[Attempt]]) -> Chart:
    with plot("CPU seconds a word, after EM", "Nats a frame over EM") as axes:
        for name, attempts in searches.items():
            axes.plot(*_mean_curve(attempts), label=name)
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")
        return chart(axes, "The best objective found so far, over all words and folds.")


def _mean_curve(attempts: Sequence[Attempt]) -> tuple[Floats, Floats]:
    curves = [
        np.array([(point.seconds, point.log_likelihood) for point in result.curve])
        for attempt in attempts
        for result in attempt.trained.values()
    ]
    curves = [curve - curve[0] for curve in curves]
    seconds = np.geomspace(1e-3, max(2e-3, *(curve[-1, 0] for curve in curves)), _CURVE_POINTS)
    gains = sum(curve[np.searchsorted(curve[:, 0], seconds, "right") - 1, 1] for curve in curves)
    return seconds, np.asarray(gains) / sum(sum(attempt.frames.values()) for attempt in attempts)
