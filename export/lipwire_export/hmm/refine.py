"""Discriminative refinement: train the words against each other, and keep what held-out takes confirm."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

import numpy as np

from lipwire.arrays import Floats, Ints
from lipwire_export.hmm.criteria import Criterion, ImprovedMmi, MinimumError, right_models, soft_maximum
from lipwire_export.hmm.em import sample
from lipwire_export.hmm.extended import maximise_extended
from lipwire_export.hmm.model import Segments, WordHmm
from lipwire_export.hmm.rivals import Rivals
from lipwire_export.hmm.statistics import Statistics, batched, expect
from lipwire_export.methods import Refinement

ITERATIONS = 10
EPSILON = 0.9
_PATIENCE = 3  # iterations without a gain on the held-out takes
_MOST_SEGMENTS = 24_000  # of all the words together
_LEAST_WEIGHT = 1e-3  # a segment that counts for less is left out of a model's statistics
_TYPICAL_MARGIN = 3.0  # η scales the median segment's lead over its best rival to this many nats


def best_iteration(
    hmms: Mapping[str, WordHmm],
    train: Mapping[str, Segments],
    held_out: Mapping[str, Segments],
    floor: Floats,
    method: Refinement,
    fixed: int = 0,
) -> int:
    """After how many iterations `held_out` has the fewest errors, and of those the least doubt. It may be 0.

    The `hmms` must not have been trained on `held_out`, or they would seem to need no refinement.
    """
    if method is Refinement.NONE or held_out.keys().isdisjoint(hmms) or len(hmms) < 2:
        return 0
    eta, iterations = _begin(hmms, train, floor, method, fixed)
    judge = _rivals(hmms, held_out, fixed)
    best, record = 0, _faults(judge.first_scores, judge.labels, eta)
    for number, models in enumerate(islice(iterations, ITERATIONS), 1):
        if (faults := _faults(judge.scores(models), judge.labels, eta)) < record:
            best, record = number, faults
        elif number - best == _PATIENCE:
            break
    return best


def refine(
    hmms: Mapping[str, WordHmm],
    train: Mapping[str, Segments],
    floor: Floats,
    method: Refinement,
    iterations: int,
    fixed: int = 0,
) -> dict[str, WordHmm]:
    """The last `fixed` models, such as a filler, compete and never change, like any not in `train`."""
    if not iterations:
        return dict(hmms)
    models = next(islice(_begin(hmms, train, floor, method, fixed)[1], iterations - 1, None))
    return dict(zip(hmms, models, strict=True))


def _begin(
    hmms: Mapping[str, WordHmm], train: Mapping[str, Segments], floor: Floats, method: Refinement, fixed: int
) -> tuple[float, Iterator[list[WordHmm]]]:
    rivals = _rivals(hmms, train, fixed)
    # Whole words differ by hundreds of nats, and unscaled, no segment would ever be in doubt.
    margins = np.abs(_margins(rivals.first_scores, rivals.labels))
    eta = _TYPICAL_MARGIN / float(np.clip(np.median(margins), _TYPICAL_MARGIN, 1000))
    criteria: dict[Refinement, Criterion] = {
        Refinement.MCE: MinimumError(eta),
        Refinement.MMI: ImprovedMmi(1, eta),
        Refinement.IMMI: ImprovedMmi(EPSILON, eta),
    }
    return eta, iterate(list(hmms.values()), rivals, criteria[method], floor)


def _rivals(hmms: Mapping[str, WordHmm], takes: Mapping[str, Segments], fixed: int) -> Rivals:
    rng, share = np.random.default_rng(0), _MOST_SEGMENTS // len(hmms)
    samples = {place: sample(takes[word], share, rng) for place, word in enumerate(hmms) if word in takes}
    return Rivals(list(hmms.values()), samples, len(hmms) - fixed)


def iterate(
    models: Sequence[WordHmm], rivals: Rivals, criterion: Criterion, floor: Floats
) -> Iterator[list[WordHmm]]:
    """The models after each step up the criterion."""
    takes = np.bincount(rivals.labels, minlength=rivals.words)[: rivals.words]
    scores = rivals.first_scores
    while True:
        slope, models = criterion(scores, rivals.labels), list(models)
        for place in np.flatnonzero(takes):
            hmm = models[place]
            own = _weighted(hmm, rivals.segments, slope.own[:, place])
            competing = _weighted(hmm, rivals.segments, slope.competing[:, place])
            models[place] = maximise_extended(hmm, own, competing, floor, criterion.inertia * takes[place])
        yield models
        scores = rivals.scores(models)


def _weighted(hmm: WordHmm, segments: Segments, weights: Floats) -> Statistics:
    return expect(hmm, batched(segments, np.flatnonzero(weights > _LEAST_WEIGHT)), weights)


def _margins(scores: Floats, labels: Ints) -> Floats:
    """(segments,): by how much the right model beats the best of the others."""
    right = right_models(scores, labels)
    margins: Floats = scores[right] - np.where(right, -np.inf, scores).max(axis=1)
    return margins


def _faults(scores: Floats, labels: Ints, eta: float) -> tuple[int, float]:
    """The errors, and the errors that the posteriors expect."""
    _, posteriors = soft_maximum(scores, eta)
    doubt = 1 - posteriors[right_models(scores, labels)]
    return int((_margins(scores, labels) < 0).sum()), float(doubt.sum())
