"""Baum-Welch training, and the models that it starts from."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from lipwire.arrays import Floats
from lipwire_export.hmm.model import Segments, WordHmm
from lipwire_export.hmm.recursions import LANES
from lipwire_export.hmm.statistics import (
    STAY_RANGE,
    Batch,
    batched,
    expect,
    maximise,
    posteriors,
    segment_log_likelihoods,
)

MAX_STEPS = 100
TOLERANCE = 1e-4  # nats a frame gained by a step
_START_SEGMENTS = 256  # enough to place the states; more would only make the start slow
_START_STEPS = 8
_SAMPLE_FRAMES_A_COMPONENT = 128
_FULL_STEPS = 3


def log_likelihood(hmm: WordHmm, segments: Segments) -> float:
    """The sum over the segments, each over all its paths through the whole model."""
    return float(segment_log_likelihoods(hmm, batched(segments), len(segments)).sum())


def climb(hmm: WordHmm, batches: Sequence[Batch], floor: Floats) -> Iterator[tuple[WordHmm, float]]:
    """The model and all its successors under EM, each with its log-likelihood."""
    while True:
        statistics = expect(hmm, batches)
        yield hmm, statistics.log_likelihood
        hmm = maximise(hmm, statistics, floor)


def converge(
    hmm: WordHmm,
    batches: Sequence[Batch],
    floor: Floats,
    max_steps: int = MAX_STEPS,
    tolerance: float = TOLERANCE,
) -> tuple[WordHmm, float, int]:
    """`train_em` on batches: the model, its log-likelihood, and the E-steps that it took."""
    least_gain = tolerance * sum(batch.lengths.sum() for batch in batches)
    ascent = climb(hmm, batches, floor)
    hmm, reached = next(ascent)
    steps, gain = 0, np.inf
    while steps < max_steps and gain >= least_gain:
        before = reached
        hmm, reached = next(ascent)
        steps, gain = steps + 1, reached - before
    return hmm, reached, steps + 1


def train_em(
    hmm: WordHmm, segments: Segments, floor: Floats, max_steps: int = MAX_STEPS, tolerance: float = TOLERANCE
) -> WordHmm:
    """EM until a step gains less than `tolerance` nats a frame. No variance falls below `floor`."""
    return converge(hmm, list(batched(segments)), floor, max_steps, tolerance)[0]


def frames_by_state(hmm: WordHmm, batches: Iterable[Batch]) -> list[Floats]:
    """Each state's frames: those in which it is likeliest, and from every segment its best one."""
    parts: list[list[Floats]] = [[] for _ in range(hmm.states)]
    for batch, occupancy, *_ in posteriors(hmm, batches):
        by_state = occupancy.sum(axis=1).reshape(hmm.states, -1, LANES)
        enough = np.minimum(by_state.max(axis=0), by_state.max(axis=1, keepdims=True))
        for part, owned in zip(parts, (by_state >= enough) & (by_state > 0), strict=True):
            part.append(batch.frames[owned.ravel()])
    return [np.concatenate(part) for part in parts]


def seed_states(
    frames: Sequence[Floats], mixtures: int, stay: Floats, floor: Floats, rng: np.random.Generator
) -> WordHmm:
    """A state for each array of frames, its components spread over them by k-means++."""
    means, variances = [], []
    for owned in frames:
        centre, variance = owned.mean(axis=0, dtype=float), np.maximum(owned.var(axis=0, dtype=float), floor)
        seeds = _spread_points(((owned - centre) / np.sqrt(variance)).astype(np.float32), mixtures, rng)
        # In many dimensions a frame is far from all others, and a Gaussian placed on it would keep only it.
        means.append(centre + (0.5 if mixtures > 1 else 0) * seeds * np.sqrt(variance))
        variances.append(np.tile(variance, (mixtures, 1)))
    weights = np.full((len(frames), mixtures), 1 / mixtures)
    return WordHmm(np.array(means), np.array(variances), weights, np.clip(stay, *STAY_RANGE))


def _spread_points(points: Floats, count: int, rng: np.random.Generator) -> Floats:
    norms = np.einsum("ij,ij->i", points, points)
    chosen = [int(rng.integers(len(points)))]
    nearest = np.full(len(points), np.inf)
    for draw in rng.random(count - 1):
        distances = norms - 2 * (points @ points[chosen[-1]]) + norms[chosen[-1]]
        nearest = np.clip(distances, 0, nearest)
        ladder = np.cumsum(nearest)
        chosen.append(int(np.searchsorted(ladder, draw * ladder[-1])))
    return points[chosen]


def sample(segments: Segments, count: int, rng: np.random.Generator) -> Segments:
    """At most `count` of the segments."""
    if len(segments) <= count:
        return segments
    return segments.take(rng.choice(len(segments), count, replace=False))


def flat_start(
    segments: Segments, states: int, mixtures: int, floor: Floats, rng: np.random.Generator
) -> WordHmm:
    """Cut each segment evenly, let single Gaussians find the states' borders, then seed the mixtures."""
    segments = sample(segments, _START_SEGMENTS, rng)
    batches = list(batched(segments))
    lengths = segments.lengths
    if lengths.min() < states:
        raise ValueError(f"a segment of {lengths.min()} frames cannot visit {states} states")
    owners = np.concatenate([np.arange(length) * states // length for length in lengths])
    even = [segments.frames[owners == state] for state in range(states)]
    hmm = seed_states(even, 1, np.full(states, 1 - states / lengths.mean()), floor, rng)
    hmm = converge(hmm, batches, floor, _START_STEPS)[0]
    return seed_states(frames_by_state(hmm, batches), mixtures, hmm.stay, floor, rng)


def fit_mixture(
    frames: Floats, components: int, floor: Floats, rng: np.random.Generator, steps: int = 20
) -> WordHmm:
    """One state for all the frames (frames, dimensions), with the `stay` of a single visit that long.

    Where frames are plentiful, the `steps` run on a sample and only a few more on them all.
    """
    enough = max(_SAMPLE_FRAMES_A_COMPONENT * components, 4096)
    some = frames if len(frames) <= enough else frames[rng.choice(len(frames), enough, replace=False)]
    hmm = seed_states([some], components, np.array([0.5]), floor, rng)
    hmm = train_em(hmm, _in_lanes(some), floor, steps, 10 * TOLERANCE)
    if some is not frames:
        hmm = train_em(hmm, _in_lanes(frames), floor, _FULL_STEPS)
    return replace(hmm, stay=np.clip([1 - 1 / len(frames)], *STAY_RANGE))


def _in_lanes(frames: Floats) -> Segments:
    """One state owns every frame however they are cut, so cut them to fill the batches."""
    count = min(len(frames), LANES * (1 + len(frames) // 512))
    return Segments(np.asarray(frames, np.float32), np.arange(count + 1) * len(frames) // count)
