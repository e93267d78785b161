"""The folds, summed up, with each method tested against EM."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from msgspec import Struct
from scipy import stats

from lipwire.arrays import Floats, Ints
from lipwire_export.comparison.fold import Attempt

SIGNIFICANCE = 0.05
_TIE_NATS_A_FRAME = 1e-4  # what EM leaves ungained when it stops


class Standing(Struct, frozen=True, kw_only=True):
    log_likelihood: dict[str, float]  # of each word on the training folds, mean over folds
    gain_a_frame: float  # nats over EM, on all words together
    words_above_em: int
    words_below_em: int
    errors: int
    error_percent: float
    fold_error_percent: list[float]
    p_value: float | None  # two-sided paired t-test of the errors against EM's; None if they never differ
    seconds: float  # of CPU, over all folds


def standing_of(attempts: Sequence[Attempt], baseline: Sequence[Attempt], units: Ints) -> Standing:
    """`units` gives each take's speaker, or the take itself: copies of one take do not err independently."""
    reached, of_em = (mean_by_word([one.log_likelihoods for one in side]) for side in (attempts, baseline))
    frames = mean_by_word([one.frames for one in attempts])
    gains = np.array([(reached[word] - of_em[word]) / frames[word] for word in reached])
    return Standing(
        log_likelihood={word: round(value, 3) for word, value in reached.items()},
        gain_a_frame=round(float(np.average(gains, weights=list(frames.values()))), 4),
        words_above_em=int((gains > _TIE_NATS_A_FRAME).sum()),
        words_below_em=int((gains < -_TIE_NATS_A_FRAME).sum()),
        errors=sum(int(one.wrong.sum()) for one in attempts),
        error_percent=round(100 * float(np.concatenate([one.wrong for one in attempts]).mean()), 2),
        fold_error_percent=[round(100 * float(one.wrong.mean()), 2) for one in attempts],
        p_value=paired_p_value(_errors_by_unit(attempts, units) - _errors_by_unit(baseline, units)),
        seconds=round(sum(one.seconds for one in attempts), 3),
    )


def mean_by_word(folds: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """Over the folds that have the word."""
    values = defaultdict(list)
    for fold in folds:
        for word, value in fold.items():
            values[word].append(value)
    return {word: float(np.mean(values[word])) for word in sorted(values)}


def paired_p_value(differences: Floats) -> float | None:
    if len(differences) < 2 or not np.ptp(differences):
        return None
    return float(f"{stats.ttest_1samp(differences, 0).pvalue:.3g}")


def _errors_by_unit(attempts: Sequence[Attempt], units: Ints) -> Floats:
    """Counts and not shares, so that the test is of the very figure that is reported."""
    tried = np.unique(units[np.concatenate([one.takes for one in attempts])], return_inverse=True)[1]
    errors: Floats = np.bincount(tried, np.concatenate([one.wrong for one in attempts])).astype(float)
    return errors
