"""One EM step against hmmlearn's GMMHMM, on the same data and model: python benchmarks/em_step.py"""

import logging
import time
from collections.abc import Callable

import numpy as np
from hmmlearn.hmm import GMMHMM
from threadpoolctl import threadpool_limits

from lipwire_export.hmm.em import flat_start
from lipwire_export.hmm.model import Segments, WordHmm
from lipwire_export.hmm.statistics import batched, expect, maximise

LEAST_RATIO = 300
# segments, dimensions, states, mixtures
SIZES = [(126, 24, 10, 3), (60, 40, 12, 2), (400, 40, 16, 6)]


class PreparedGmmHmm(GMMHMM):
    """`fit` runs k-means even when it is given every parameter, and that is no part of a step."""

    def _init(self, frames, lengths=None):
        self._check_and_set_n_features(frames)
        self._init_covar_priors()
        self._fix_priors_shape()


def peer_step(hmm: WordHmm, segments: Segments) -> None:
    peer = PreparedGmmHmm(hmm.states, hmm.mixtures, n_iter=1, params="tmcw", init_params="")
    peer.means_, peer.covars_, peer.weights_ = hmm.means.copy(), hmm.variances.copy(), hmm.weights.copy()
    peer.startprob_, peer.transmat_ = np.eye(hmm.states)[0], np.diag(hmm.stay) + np.diag(1 - hmm.stay[:-1], 1)
    peer.transmat_[-1, -1] = 1
    peer.fit(segments.frames, segments.lengths)


def median_ms(action: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        began = time.process_time()
        action()
        times.append(time.process_time() - began)
    return 1000 * float(np.median(times))


def compare(count: int, dimensions: int, states: int, mixtures: int) -> float:
    rng = np.random.default_rng(0)
    centres, floor = rng.normal(size=(states, dimensions)), np.full(dimensions, 0.01)
    segments = Segments.of(
        [rng.normal(centres[np.arange(n) * states // n]) for n in rng.integers(30, 58, count)]
    )
    hmm = flat_start(segments, states, mixtures, floor, rng)
    batches = list(batched(segments))
    ours = median_ms(lambda: maximise(hmm, expect(hmm, batches), floor), 50)
    theirs = median_ms(lambda: peer_step(hmm, segments), 3)
    first = median_ms(lambda: maximise(hmm, expect(hmm, batched(segments)), floor), 5)
    print(
        f"{count} segments, {len(segments.frames)} frames of {dimensions}, {states} states x {mixtures}: "
        f"{ours:.2f} ms against {theirs:.0f} ms, {theirs / ours:.0f} times (with batching: {first:.2f} ms)"
    )
    return theirs / ours


if __name__ == "__main__":
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    with threadpool_limits(1):
        if min(compare(*size) for size in SIZES) < LEAST_RATIO:
            raise SystemExit(f"less than {LEAST_RATIO} times as fast")
