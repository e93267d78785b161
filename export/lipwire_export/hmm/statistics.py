"""The one E-step, its statistics, and the M-step that every trainer shares."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lipwire.arrays import Floats, Ints
from lipwire.scoring.gaussians import moments, natural_parameters
from lipwire_export.hmm.model import Segments, WordHmm
from lipwire_export.hmm.products import add_occupied, band_scores
from lipwire_export.hmm.recursions import LANES, backward, forward

STAY_RANGE = (0.01, 0.9999)  # a state must be able to stretch, and to end, beyond what the takes showed
_LEAST_WEIGHT = 1e-30  # keeps the logarithm of a dead component finite
_LEAST_OCCUPANCY = 1e-4  # with less, a Gaussian's sums are rounding error and it stays as it is


@dataclass(frozen=True, eq=False)
class Batch:
    """Up to LANES segments of similar length, interleaved frame by frame. Padding gets no occupancy."""

    frames: Floats  # (cells, dimensions), with longest · LANES cells
    lengths: Ints  # (segments,)
    indices: Ints  # (segments,): their places in the `Segments`

    @cached_property
    def by_time(self) -> Floats:
        """(longest, 2·dimensions + 1, LANES): the moments, laid out for scoring."""
        return moments(self.frames).reshape(self.lengths[0], LANES, -1).transpose(0, 2, 1).copy()

    @cached_property
    def by_cell(self) -> Floats:
        """(cells, 2·dimensions + 1 and padding): the moments, laid out for summing."""
        width = 2 * self.frames.shape[1] + 1
        padded = np.zeros((len(self.frames), width + -width % LANES), np.float32)
        padded[:, :width] = moments(self.frames)
        return padded


def batched(segments: Segments, chosen: Ints | None = None) -> Iterator[Batch]:
    """All the segments, or the chosen ones. A batch's scores fit in the processor's cache."""
    lengths = segments.lengths
    chosen = np.arange(len(segments)) if chosen is None else chosen
    by_length = chosen[np.argsort(-lengths[chosen], kind="stable")]
    for first in range(0, len(by_length), LANES):
        indices = by_length[first : first + LANES]
        lanes = np.resize(indices, LANES)
        times = np.minimum(np.arange(lengths[indices[0]])[:, None], lengths[lanes] - 1)
        cells = segments.frames.take((segments.bounds[lanes] + times).ravel(), axis=0)
        yield Batch(cells.astype(np.float32, copy=False), lengths[indices], indices)


@dataclass(frozen=True, eq=False)
class Statistics:
    """Sums over weighted segments. A path leaves each state once, so these count the transitions too."""

    moments: Floats  # (states, mixtures, 2·dimensions + 1): the sum of occupancy · [x, x², 1]
    segments: float
    log_likelihood: float

    def __add__(self, other: "Statistics") -> "Statistics":
        return Statistics(
            self.moments + other.moments,
            self.segments + other.segments,
            self.log_likelihood + other.log_likelihood,
        )

    def __rmul__(self, weight: float) -> "Statistics":
        return Statistics(weight * self.moments, weight * self.segments, weight * self.log_likelihood)

    @property
    def occupancy(self) -> Floats:
        """(states, mixtures): the frames that each Gaussian explains."""
        return self.moments[..., -1]

    @property
    def sums(self) -> Floats:
        return self.moments[..., : self.moments.shape[-1] // 2]

    @property
    def squares(self) -> Floats:
        return self.moments[..., self.moments.shape[-1] // 2 : -1]


def score_parameters(hmm: WordHmm) -> Floats:
    """(gaussians, 2·dimensions + 1), whose product with a frame's moments is log(weight · density)."""
    gaussians = hmm.weights.size
    log_weights = np.log(np.maximum(hmm.weights, _LEAST_WEIGHT)).ravel()
    means, variances = hmm.means.reshape(gaussians, -1), hmm.variances.reshape(gaussians, -1)
    return natural_parameters(means, variances, log_weights).T.astype(np.float32, order="C")


def _scored(hmm: WordHmm, batches: Iterable[Batch]) -> Iterator[tuple[Batch, Floats]]:
    """Each batch with its scores (states, mixtures, cells)."""
    parameters = score_parameters(hmm)
    for batch in batches:
        if batch.frames.shape[1] != hmm.means.shape[2]:
            raise ValueError("the frames and the model differ in dimensions")
        yield batch, band_scores(parameters, batch.by_time, hmm.states).reshape(*hmm.weights.shape, -1)


def segment_log_likelihoods(hmm: WordHmm, batches: Iterable[Batch], count: int) -> Floats:
    """(count,), by place in the `Segments`. One that is in no batch, or is too short, gets -inf."""
    found = np.full(count, -np.inf)
    for batch, scores in _scored(hmm, batches):
        found[batch.indices] = forward(scores, np.array(hmm.stay, float), batch.lengths)[0]
    return found


class Posteriors(NamedTuple):
    """Where a batch's paths go."""

    batch: Batch
    occupancy: Floats  # (states, mixtures, cells)
    spans: Ints  # (states, 2): the cells outside which a state has no occupancy
    segments: float
    log_likelihood: float


def posteriors(hmm: WordHmm, batches: Iterable[Batch], weights: Floats | None = None) -> Iterator[Posteriors]:
    """Forward-backward. `weights` (segments,) are not negative, and are 1 if not given."""
    for batch, scores in _scored(hmm, batches):
        if batch.lengths[-1] < hmm.states:
            raise ValueError(f"a segment of {batch.lengths[-1]} frames cannot visit {hmm.states} states")
        counts = np.ones(len(batch.indices)) if weights is None else weights[batch.indices]
        log_likelihoods, mass, stayed = forward(scores, np.array(hmm.stay, float), batch.lengths)
        spans = backward(scores, mass, stayed, batch.lengths, counts)
        yield Posteriors(batch, scores, spans, float(counts.sum()), float(counts @ log_likelihoods))


def expect(hmm: WordHmm, batches: Iterable[Batch], weights: Floats | None = None) -> Statistics:
    """The E-step."""
    sums = np.zeros((hmm.weights.size, 2 * hmm.means.shape[2] + 1))
    segments = log_likelihood = 0.0
    for found in posteriors(hmm, batches, weights):
        add_occupied(sums, found.occupancy.reshape(len(sums), -1), found.batch.by_cell, found.spans)
        segments += found.segments
        log_likelihood += found.log_likelihood
    return Statistics(sums.reshape(*hmm.weights.shape, -1), segments, log_likelihood)


def maximise(hmm: WordHmm, statistics: Statistics, floor: Floats) -> WordHmm:
    """The M-step: the likeliest model with no variance below `floor` (dimensions,)."""
    occupancy = statistics.occupancy
    seen = occupancy[..., None] > _LEAST_OCCUPANCY
    counts = np.where(seen, occupancy[..., None], 1)
    means = np.where(seen, statistics.sums / counts, hmm.means)
    variances = np.where(seen, statistics.squares / counts - means * means, hmm.variances)
    frames = occupancy.sum(axis=1)
    stay = np.clip(1 - statistics.segments / frames, *STAY_RANGE)
    return WordHmm(means, np.maximum(variances, floor), occupancy / frames[:, None], stay)
