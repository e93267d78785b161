"""A comparison as a table and sentences, for the terminal and the report alike."""

from lipwire_export.comparison.compare import Comparison
from lipwire_export.comparison.contest import BASELINE
from lipwire_export.comparison.standings import SIGNIFICANCE
from lipwire_export.evaluation.page import Table


def overview(comparison: Comparison) -> list[str | Table]:
    methods, em = comparison.methods, comparison.methods[BASELINE]
    steps = f" hsa-paper made {comparison.hsa_paper_steps:,} steps a word." * ("hsa-paper" in methods)
    rows = [
        (
            name,
            one.gain_a_frame,
            one.words_above_em,
            one.words_below_em,
            one.error_percent,
            one.p_value,
            round(one.seconds, 1),
        )
        for name, one in methods.items()
    ]
    return [
        f"{len(em.log_likelihood)} words in {comparison.takes:,} takes, from {comparison.use}, "
        f"in {comparison.folds} folds by {comparison.split_by}. "
        f"Errors are on {comparison.trials:,} noisy copies of held-out words.{steps}",
        Table(
            ("Method", "Nats a frame over EM", "Words above EM", "Words below", "Errors %", "p", "CPU s"),
            rows,
        ),
        *_verdicts(comparison),
    ]


def _verdicts(comparison: Comparison) -> list[str]:
    em, verdicts, unproven = comparison.methods[BASELINE], [], []
    limit = SIGNIFICANCE / max(len(comparison.methods) - 1, 1)  # Bonferroni: some method is always lucky
    for name, one in comparison.methods.items():
        if one.p_value is not None and one.p_value < limit:
            direction = "fewer" if one.error_percent < em.error_percent else "more"
            verdicts.append(f"{name} makes significantly {direction} errors than EM (p = {one.p_value:g}).")
        elif name != BASELINE:
            unproven.append(name)
    if unproven:
        verdicts.append(f"Not significantly different from EM in errors: {', '.join(unproven)}.")
    return [
        *verdicts,
        f"p is from a two-sided paired t-test over {comparison.pairs} {comparison.split_by}s. "
        f"With this many methods, significant means under {limit:.2g}.",
    ]
