"""A comparison as a table and sentences, for the terminal and the report alike."""

from lipwire_export.comparison.compare import Comparison
from lipwire_export.comparison.contest import BASELINE, METHODS
from lipwire_export.comparison.standings import SIGNIFICANCE
from lipwire_export.evaluation.page import Grade, Table, Terms, Verdict
from lipwire_export.evaluation.trials import Share
from lipwire_export.methods import Refinement, Trainer
from lipwire_export.training.options import Options

TERMS = Terms(
    {
        "em": "Expectation-maximisation (EM), the usual trainer. em-restarts keeps the best of many runs.",
        "hsa": "Hybrid simulated annealing, which searches on from EM. hsa-paper is its published form.",
        "mce, mmi, immi": "Refinements, which then train the words against each other.",
        "Nats a frame": "How closely the models fit their training takes. Closer may not mean fewer errors.",
        "Words above EM": "Those whose models fit more closely than EM's.",
        "Fold": "A part of the takes that is held out of training and then tested. Each part has its turn.",
        "p": "How often luck alone would give a difference from EM's errors as large as this one.",
    }
)


def recommendation(comparison: Comparison) -> Verdict:
    """The default stands unless the errors show, beyond luck, that something else is better."""
    methods = comparison.methods
    better, worse = _beyond_luck(comparison)
    facts = [f"EM, the usual trainer, got {_errors(comparison, BASELINE)} of held-out words wrong."]
    if better:
        choice = min(better, key=lambda name: (methods[name].errors, methods[name].seconds))
        facts.append(
            f"{choice} got {_errors(comparison, choice)} wrong, the best of those that beat EM beyond luck. "
            f"It took {methods[choice].seconds / methods[BASELINE].seconds:.1f} times as long."
        )
    else:
        facts.append("No other trainer beat it by more than luck could explain.")
        default = {Options.trainer, Options.refinement, f"{Options.trainer}+{Options.refinement}"}
        if not (harmful := [name for name in worse if name in default]):
            refined = f" and then {Options.refinement}" * (Options.refinement is not Refinement.NONE)
            return Verdict(
                Grade.GOOD,
                f"Use the default, which is {Options.trainer}{refined}.",
                facts,
                f"Run `lipwire train` as usual. To save time, add `--trainer {Trainer.EM} --refine none`.",
            )
        choice = BASELINE
        facts.append(
            f"{harmful[0]}, which training uses by default, did worse: {_errors(comparison, harmful[0])}."
        )
    trainer, refinement = METHODS[choice]
    next_step = f"Run `lipwire train --trainer {trainer} --refine {refinement}`."
    return Verdict(Grade.GOOD, f"Use {choice}.", facts, next_step)


def overview(comparison: Comparison) -> list[str | Table]:
    methods, em = comparison.methods, comparison.methods[BASELINE]
    steps = f" hsa-paper made {comparison.hsa_paper_steps:,} steps a word." * ("hsa-paper" in methods)
    rows = [
        (
            name,
            one.gain_a_frame,
            one.words_above_em,
            one.words_below_em,
            _errors(comparison, name),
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
            ("Method", "Nats a frame over EM", "Words above EM", "Words below", "Errors", "p", "CPU s"),
            rows,
        ),
        *_significance(comparison),
    ]


def _errors(comparison: Comparison, name: str) -> Share:
    return Share(comparison.methods[name].errors, comparison.trials)


def _p_limit(comparison: Comparison) -> float:
    return SIGNIFICANCE / max(len(comparison.methods) - 1, 1)  # Bonferroni: some method is always lucky


def _beyond_luck(comparison: Comparison) -> tuple[list[str], list[str]]:
    """The methods with significantly fewer errors than EM, and those with more."""
    excess = {
        name: one.errors - comparison.methods[BASELINE].errors
        for name, one in comparison.methods.items()
        if one.p_value is not None and one.p_value < _p_limit(comparison)
    }
    return [name for name in excess if excess[name] < 0], [name for name in excess if excess[name] > 0]


def _significance(comparison: Comparison) -> list[str]:
    better, worse = _beyond_luck(comparison)
    groups = {
        "Significantly fewer errors than EM": better,
        "Significantly more errors than EM": worse,
        "Not significantly different from EM in errors": [
            name for name in comparison.methods if name not in (BASELINE, *better, *worse)
        ],
    }
    return [
        *(f"{finding}: {', '.join(names)}." for finding, names in groups.items() if names),
        f"p is from a two-sided paired t-test over {comparison.pairs} {comparison.split_by}s. "
        f"With this many methods, significant means under {_p_limit(comparison):.2g}.",
    ]
