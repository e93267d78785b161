"""Forward-backward for left-to-right models, compiled, on sixteen segments at once.

Cell `t · LANES + lane` is frame t of one segment. A cell depends only on the one LANES before it, so each
state is a single loop that the compiler turns into vector instructions. Indices are unsigned because a check
for negative ones would prevent that.
"""

import numpy as np
from numba import njit
from numpy import float32, int32, uint64

from lipwire.arrays import Floats, Ints

LANES = 16
_STEP = uint64(LANES)
IMPOSSIBLE = float32(-1e30)  # fast arithmetic assumes that there are no infinities
_NEGLIGIBLE = float32(1e-8)  # smaller occupancies become zero, which spares denormals and narrows the spans
_ZERO, _ONE = float32(0), float32(1)
_LN2 = float32(np.log(2))
_ROOT_HALF_BITS = float32(np.sqrt(0.5)).view(int32)

compiled = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")


@compiled
def _exp(x: float32) -> float32:
    """e^x for x ≤ 0, to float32's precision, and never below e^-30. libm's does not vectorise."""
    x = max(x, float32(-30))
    halvings = np.rint(x * (_ONE / _LN2))
    r = x - halvings * _LN2
    series = float32(1 / 24) + r * (float32(1 / 120) + r * float32(1 / 720))
    series = _ONE + r * (_ONE + r * (float32(1 / 2) + r * (float32(1 / 6) + r * series)))
    return float32(series * int32((int32(halvings) + 127) << 23).view(float32))


@compiled
def _log(x: float32) -> float32:
    """ln x for x > 0, as exponent · ln 2 + 2 · atanh((m - 1) / (m + 1)) with the mantissa m near 1."""
    bits = float32(x).view(int32)
    exponent = int32(int32(bits - _ROOT_HALF_BITS) >> 23)
    mantissa = int32(bits - (exponent << 23)).view(float32)
    z = (mantissa - _ONE) / (mantissa + _ONE)
    zz = z * z
    series = float32(2) + zz * (float32(2 / 3) + zz * (float32(2 / 5) + zz * float32(2 / 7)))
    return float32(float32(exponent) * _LN2 + z * series)


@compiled
def _band(state: int, states: int, cells: int) -> tuple[uint64, uint64]:
    """The cells in which a path can be in this state and still visit all the others."""
    return uint64(state * LANES), uint64(max(cells - (states - 1 - state) * LANES, state * LANES))


@compiled
def forward(scores: Floats, stay: Floats, lengths: Ints) -> tuple[Floats, Floats, Floats]:
    """Each lane's log-likelihood, and the two arrays of (states, cells) that `backward` needs.

    `scores` (states, mixtures, cells) holds log(weight · density), and is left holding each component's
    likelihood relative to the best in its state. `mass` is their sum, and `stayed` the probability that a
    path which is in a state was already in it one frame before.
    """
    states, mixtures, cells = scores.shape
    mass = np.zeros((states, cells), float32)
    stayed = np.zeros((states, cells), float32)
    peak = np.empty(cells, float32)
    # These two run one frame late, so that the first frame has a past: alpha[cell + LANES] is that of `cell`.
    alpha = np.empty(cells + LANES, float32)
    arriving = np.full(cells + LANES, IMPOSSIBLE, float32)
    arriving[:LANES] = 0
    for state in range(states):
        first, end = _band(state, states, cells)
        for cell in range(first, end):
            peak[cell] = scores[state, 0, cell]
        for mixture in range(1, mixtures):
            for cell in range(first, end):
                peak[cell] = max(peak[cell], scores[state, mixture, cell])
        for mixture in range(mixtures):
            for cell in range(first, end):
                share = _exp(scores[state, mixture, cell] - peak[cell])
                scores[state, mixture, cell] = share
                mass[state, cell] += share
        for cell in range(first, end):
            peak[cell] += _log(mass[state, cell])

        log_stay, log_leave = float32(np.log(stay[state])), float32(np.log(1 - stay[state]))
        alpha[first : first + _STEP] = IMPOSSIBLE
        for cell in range(first, end):
            old, new = alpha[cell] + log_stay, arriving[cell]
            odds = _exp(-abs(old - new))
            alpha[cell + _STEP] = max(old, new) + _log(_ONE + odds) + peak[cell]
            stayed[state, cell] = (odds if old < new else _ONE) / (_ONE + odds)
        for cell in range(first + _STEP, end + _STEP):
            arriving[cell] = alpha[cell] + log_leave

    log_likelihoods = np.full(len(lengths), -np.inf)
    for lane, length in enumerate(lengths):
        if length >= states:
            log_likelihoods[lane] = arriving[length * LANES + lane]
    return log_likelihoods, mass, stayed


@compiled
def backward(shares: Floats, mass: Floats, stayed: Floats, lengths: Ints, weights: Floats) -> Ints:
    """Turn what `forward` left in `shares` into each component's occupancy, times its lane's weight.

    Returns each state's span (states, 2): the first cell that it occupies, and the one after its last.
    Occupancy flows back along the forward pass's own choices, so this needs no betas and no logarithms:
    γ(s, t - 1) = γ(s, t) · stayed(s, t) + γ(s + 1, t) · (1 - stayed(s + 1, t)).
    """
    states, mixtures, cells = shares.shape
    gamma = np.zeros(cells, float32)
    leaving = np.zeros(cells + LANES, float32)  # one frame late, as in `forward`
    for lane, length in enumerate(lengths):
        if length >= states:
            leaving[length * LANES + lane] = weights[lane]
    staying = np.zeros(cells + LANES, float32)
    spans = np.empty((states, 2), np.int64)
    for state in range(states - 1, -1, -1):
        first, end = _band(state, states, cells)
        staying[end : end + _STEP] = 0
        for back in range(end - first):
            here = end - uint64(1) - back
            occupancy = staying[here + _STEP] + leaving[here + _STEP]
            occupancy = occupancy if occupancy > _NEGLIGIBLE else _ZERO
            gamma[here] = occupancy
            staying[here] = occupancy * stayed[state, here]
        for cell in range(first, end):
            leaving[cell] = gamma[cell] - staying[cell]
            gamma[cell] /= mass[state, cell]
        while first < end and gamma[first] == 0:
            first += uint64(1)
        while first < end and gamma[end - uint64(1)] == 0:
            end -= uint64(1)
        spans[state] = first, end
        for mixture in range(mixtures):
            shares[state, mixture, :first] = 0
            for cell in range(first, end):
                shares[state, mixture, cell] *= gamma[cell]
            shares[state, mixture, end:] = 0
    return spans
