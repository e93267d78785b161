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
_MOST_IMPOSTORS = 6_000
_LEAST_WEIGHT = 1e-3  # a segment that counts for less is left out of a model's statistics
_TYPICAL_MARGIN = 3.0  # η scales the median segment's lead over its best rival to this many nats


def refine(
    hmms: Mapping[str, WordHmm],
    train: Mapping[str, Segments],
    held_out: Mapping[str, Segments],
    floor: Floats,
    method: Refinement | str,
    background: WordHmm | None = None,
    impostors: Segments | None = None,
) -> dict[str, WordHmm]:
    """The iteration with the fewest errors on `held_out`, and of those the surest. It may be `hmms` itself.

    `background` competes with the words but never changes. It is the right class of the `impostors`, whose
    last quarter is held out. A word that is missing from `train` also competes and never changes.
    """
    method = Refinement(method)
    if impostors is not None and background is None:
        raise ValueError("impostors need a background to belong to")
    best = [*hmms.values(), *([background] if background else [])]
    if method == Refinement.NONE or not train or not held_out or len(best) < 2:
        return dict(hmms)

    rng = np.random.default_rng(0)
    share = _MOST_SEGMENTS // len(hmms)
    training, judging = (
        {place: sample(takes[word], share, rng) for place, word in enumerate(hmms) if word in takes}
        for takes in (train, held_out)
    )
    if impostors is not None and len(impostors) > 1:
        places = np.arange(0, len(impostors), -(-len(impostors) // _MOST_IMPOSTORS))
        training[len(hmms)], judging[len(hmms)] = map(
            impostors.take, np.split(places, [3 * len(places) // 4])
        )
    rivals, judge = Rivals(best, training, len(hmms)), Rivals(best, judging, len(hmms))

    # Whole words differ by hundreds of nats, and unscaled, no segment would ever be in doubt.
    margins = np.abs(_margins(rivals.first_scores, rivals.labels))
    eta = _TYPICAL_MARGIN / float(np.clip(np.median(margins), _TYPICAL_MARGIN, 1000))
    criteria: dict[Refinement, Criterion] = {
        Refinement.MCE: MinimumError(eta),
        Refinement.MMI: ImprovedMmi(1, eta),
        Refinement.IMMI: ImprovedMmi(EPSILON, eta),
    }
    record, stale = _faults(judge.first_scores, judge.labels, eta), 0
    for models in islice(iterate(best, rivals, criteria[method], floor), ITERATIONS):
        faults, stale = _faults(judge.scores(models), judge.labels, eta), stale + 1
        if faults < record:
            best, record, stale = models, faults, 0
        if stale == _PATIENCE:
            break
    return dict(zip(hmms, best, strict=False))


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
