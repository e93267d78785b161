"""Extended Baum-Welch: the M-step for statistics from which those of competing segments are subtracted."""

import numpy as np

from lipwire.arrays import Floats
from lipwire_export.hmm.model import DEAD_WEIGHT, WordHmm
from lipwire_export.hmm.statistics import STAY_RANGE, Statistics, maximise


def maximise_extended(
    hmm: WordHmm, own: Statistics, competing: Statistics, floor: Floats, held_by_segments: float = 0.0
) -> WordHmm:
    """Baum-Welch on `own - competing`, plus enough imaginary frames of `hmm` itself to keep the step short.

    Those are twice the competing frames, and the frames of `held_by_segments` typical segments besides. With
    neither, this is `maximise`.
    """
    net = own + -1 * competing
    held = 2 * competing.occupancy + held_by_segments * hmm.weights / (1 - hmm.stay[:, None])
    imaginary = np.maximum(held, 2 * _frames_for_positive_variances(hmm, net))[..., None]
    itself = np.concatenate((hmm.means, hmm.variances + hmm.means**2, np.ones_like(imaginary)), axis=2)
    gaussians = maximise(hmm, Statistics(net.moments + imaginary * itself, 0, 0), floor)

    frames, held_frames = net.occupancy.sum(axis=1), held.sum(axis=1)
    transitions = np.column_stack((frames - net.segments, np.full(hmm.states, net.segments)))
    stay = _reweigh(np.column_stack((hmm.stay, 1 - hmm.stay)), transitions, held_frames)[:, 0]
    weights = _reweigh(hmm.weights, net.occupancy, held_frames)
    return WordHmm(gaussians.means, gaussians.variances, weights, np.clip(stay, *STAY_RANGE))


def _frames_for_positive_variances(hmm: WordHmm, net: Statistics) -> Floats:
    """(states, mixtures): the larger root D of (s2 + D·σ²)(n + D) = s1², with sums about the old mean."""
    count = net.occupancy[..., None]
    first = net.sums - count * hmm.means
    second = (net.squares - (net.sums + first) * hmm.means) / hmm.variances
    roots = (np.sqrt((second - count) ** 2 + 4 * first**2 / hmm.variances) - second - count) / 2
    frames: Floats = roots.max(axis=2, initial=0)
    return frames


def _reweigh(probabilities: Floats, counts: Floats, held: Floats) -> Floats:
    """Rows of p' ∝ count + C·p, with C at least `held` and twice what keeps every one positive."""
    probabilities = np.maximum(probabilities, DEAD_WEIGHT / 2)
    constants = np.maximum(held, 2 * (-counts / probabilities).max(axis=1))
    counts = counts + constants[:, None] * probabilities
    reweighed: Floats = counts / counts.sum(axis=1, keepdims=True)
    return reweighed
