"""Whether a mouth moved with the sound, and how far the picture's clock is from the sound's.

Both streams' movements are projected onto their canonical correlates, and the score is the correlation of
the two. `scripts/fit_lips_gate.py` makes the projections and the limits.
"""

from collections import deque
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from lipwire.arrays import Floats
from lipwire.inputs import SAMPLE_RATE
from lipwire.vision.movement import FLOWS, STEP_S, lip_movement, sound_movement
from lipwire.vision.types import Mouth

_CONTEXT_STEPS = 3  # lips lead or trail a sound by up to about 120 ms
_SLACK_STEPS = 1
_SEARCH_STEPS = 8
_FEWEST_STEPS = 8
_LEAST_SEEN = 0.5
_CLEAR_PEAK = 0.1  # above the pass mark: the best of many lags is often a little above it by chance


class GateModel(NamedTuple):
    lip_scale: Floats  # (14,)
    sound_scale: Floats  # (8,)
    lip_axes: Floats  # (14·7, correlates)
    sound_axes: Floats  # (8·7, correlates)
    moving_flow: Floats  # (): crop pixels a step that even one short word reaches
    durations_s: Floats  # chance correlation falls with length, so each duration has its own
    pass_marks: Floats


@cache
def bundled_model() -> GateModel:
    with (files("lipwire.vision") / "gate.npz").open("rb") as file:
        return GateModel(**np.load(file))


def lips_match_sound(mouths: Sequence[Mouth], samples: Floats, start_s: float, offset_s: float = 0.0) -> bool:
    """Whether these mouths made this sound.

    `samples` are an utterance and about 0.3 s each side, from `start_s` on the stream's clock. `mouths` cover
    the same time, in order, and are stamped `offset_s` later than the sound that they go with.
    """
    return match_score(mouths, samples, start_s, offset_s) > pass_mark(samples)


def match_score(
    mouths: Sequence[Mouth],
    samples: Floats,
    start_s: float,
    offset_s: float = 0.0,
    model: GateModel | None = None,
) -> float:
    """About 0.6 for a true pair, 0.2 for other words, and 0 for a still or unseen mouth."""
    return float(
        _scores_by_lag(mouths, samples, start_s + offset_s, _SLACK_STEPS, model or bundled_model()).max()
    )


def pass_mark(samples: Floats) -> float:
    model = bundled_model()
    return float(np.interp(len(samples) / SAMPLE_RATE, model.durations_s, model.pass_marks))


def estimate_offset_s(mouths: Sequence[Mouth], samples: Floats, start_s: float) -> float | None:
    """How much later the pictures are stamped than their sound, within ±0.3 s; None if it is unclear."""
    scores = _scores_by_lag(mouths, samples, start_s, _SEARCH_STEPS, bundled_model())
    best = int(scores.argmax())
    if scores[best] < pass_mark(samples) + _CLEAR_PEAK or best in (0, len(scores) - 1):
        return None
    before, peak, after = scores[best - 1 : best + 2].tolist()
    between = (after - before) / (2 * (2 * peak - before - after))  # the top of a parabola through the three
    return float((best - _SEARCH_STEPS + between) * STEP_S)


class OffsetEstimator:
    """A running `offset_s`, which moves only when several utterances agree on another."""

    def __init__(self, offset_s: float = 0.0) -> None:
        self.offset_s = offset_s
        self._estimates_s: deque[float] = deque(maxlen=15)

    def add(self, mouths: Sequence[Mouth], samples: Floats, start_s: float) -> None:
        """Weigh one utterance, with its mouths stamped as the camera gave them."""
        estimate_s = estimate_offset_s(mouths, samples, start_s + self.offset_s)
        if estimate_s is None:
            return
        self._estimates_s.append(self.offset_s + estimate_s)
        middle_s = float(np.median(self._estimates_s))
        agreeing = sum(abs(other_s - middle_s) < STEP_S for other_s in self._estimates_s)
        sure = agreeing >= max(4, 2 / 3 * len(self._estimates_s))
        # Talkers' own timing differs by less than a step, and is no fault of the clocks.
        if sure and abs(middle_s - self.offset_s) > 0.75 * STEP_S:
            self.offset_s = middle_s


def step_times_s(samples: Floats, extra_steps: int = 0) -> Floats:
    return np.arange(-extra_steps, int(len(samples) / SAMPLE_RATE / STEP_S) + extra_steps + 1) * STEP_S


def in_context(movement: Floats, scale: Floats) -> Floats:
    """Each step with its neighbours beside it, and large movements tamed so that no one of them decides."""
    scaled = movement / scale
    # Faces and voices differ in which columns move most, so each is mostly measured against itself.
    power = np.mean(np.square(scaled), axis=0)
    scaled *= 2 / np.sqrt(0.7 * power + 0.3 * power.mean() + 1e-9)
    padded = np.pad(np.arcsinh(scaled), ((_CONTEXT_STEPS, _CONTEXT_STEPS), (0, 0)))
    return np.hstack([padded[lag : lag + len(movement)] for lag in range(2 * _CONTEXT_STEPS + 1)])


def _scores_by_lag(
    mouths: Sequence[Mouth], samples: Floats, start_s: float, most_lag: int, model: GateModel
) -> Floats:
    """The score with the pictures taken as late by each number of steps from -most_lag to most_lag."""
    nothing = np.zeros(2 * most_lag + 1)
    times_s = step_times_s(samples)
    steps = len(times_s) - 1
    if steps < _FEWEST_STEPS or not mouths:
        return nothing
    movement, seen = lip_movement(mouths, start_s + step_times_s(samples, most_lag))
    if seen[most_lag:-most_lag].mean() < _LEAST_SEEN:
        return nothing
    movement *= seen[:, None]
    lips = in_context(movement, model.lip_scale) @ model.lip_axes
    sound = in_context(sound_movement(samples, times_s), model.sound_scale) @ model.sound_axes
    lagged = np.array([lips[lag : lag + steps].ravel() for lag in range(len(nothing))])
    correlations = lagged @ sound.ravel() / (np.linalg.norm(lagged, axis=1) * np.linalg.norm(sound) + 1e-9)
    # Correlation ignores size, so a resting mouth's tremor would pass as often as other words do.
    flow = np.sqrt(np.mean(np.square(movement[most_lag:-most_lag, FLOWS])))
    scores: Floats = correlations * np.clip(2 * flow / model.moving_flow - 1, 0, 1)
    return scores
