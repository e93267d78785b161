"""The page that `compare` writes, with the three figures of Lee and Park (2007) and annealing curves."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from lipwire.arrays import Floats
from lipwire_export.comparison.compare import Comparison
from lipwire_export.comparison.contest import BASELINE, METHODS
from lipwire_export.comparison.fold import Attempt
from lipwire_export.comparison.standings import mean_by_word
from lipwire_export.comparison.tables import overview
from lipwire_export.evaluation.charts import COLOURS, chart, plot
from lipwire_export.evaluation.page import Bullets, Chart, Table, write_page
from lipwire_export.methods import Refinement

_CURVE_POINTS = 200


def write_report(
    path: Path,
    title: str,
    comparison: Comparison,
    attempts: Mapping[str, Sequence[Attempt]],
    warnings: Sequence[str],
) -> None:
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
    write_page(
        path,
        title,
        {
            "Result": overview(comparison),
            "Warnings": [Bullets(warnings)] if warnings else [],
            "Error rate": [_errors(comparison)],
            "Relative time": [_times(comparison)],
            "Annealing curves": [_curves(searches)] if searches else [],
            "Objective per word": [
                *([_gains(comparison, list(searches), frames)] if searches else []),
                "Log-likelihood on the training folds, mean over folds. Refinement gives some up by design.",
                objectives,
            ],
        },
    )


def _errors(comparison: Comparison) -> Chart:
    with plot("", "Word errors, %") as axes:
        errors = [one.error_percent for one in comparison.methods.values()]
        bars = axes.bar(list(comparison.methods), errors, color=COLOURS[5])
        axes.tick_params("x", labelrotation=20)
        axes.bar_label(bars, fmt="%.2f", label_type="center")
        for place, one in enumerate(comparison.methods.values()):
            axes.plot(place + np.linspace(-0.25, 0.25, comparison.folds), one.fold_error_percent, "k.")
        return chart(
            axes, "Each held-out word is cut out and given to the likeliest model. Dots are the folds."
        )


def _times(comparison: Comparison) -> Chart:
    with plot("", "CPU time, as a multiple of EM's") as axes:
        times = [one.seconds / comparison.methods[BASELINE].seconds for one in comparison.methods.values()]
        axes.tick_params("x", labelrotation=20)
        axes.bar_label(axes.bar(list(comparison.methods), times, color=COLOURS[5]), fmt="%.1f")
        return chart(axes, "Each method's time includes the EM run that it starts from.")


def _gains(comparison: Comparison, names: Sequence[str], frames: Mapping[str, float]) -> Chart:
    em, places = comparison.methods[BASELINE].log_likelihood, np.arange(len(frames))
    with plot("Nats a frame over EM", "", height_in=min(1.2 + 0.2 * len(frames), 40)) as axes:
        for name, marker in zip(names, "osD", strict=False):
            reached = comparison.methods[name].log_likelihood
            gains = [(reached[word] - em[word]) / count for word, count in frames.items()]
            axes.plot(gains, places, marker, alpha=0.8, label=name)
        axes.axvline(0, color="black", linewidth=1)
        axes.set_yticks(places, ["".join(filter(str.isprintable, word))[:30] for word in frames])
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
