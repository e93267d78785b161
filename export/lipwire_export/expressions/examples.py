"""Finding the gesture in an untrimmed take, and varying it as a person would."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lipwire.arrays import Floats
from lipwire.expressions.shape import FACING, SHAPE_WIDTH, STEP_S
from lipwire_export.expressions.footage import from_first

REST_STEPS = 2  # of a gesture's model, before it rises
LEAST_STEPS = 8  # of a take
_LEAST_HELD_STEPS = 2
_LEAST_RISE = 4.0  # times the tremble of the mesh from step to step
_LEAST_LIKENESS = 0.5  # the cosine between a take's movement and that of the others
_SLOWEST_RISE_S = 0.8
_UNEVENNESS = 0.2  # between the points' strengths in a copy


@dataclass(frozen=True, eq=False)
class Example:
    """One take, which is last at rest at step `start` and holds its expression from `top` until `stop`."""

    rest: Floats  # (SHAPE_WIDTH,)
    departures: Floats  # (steps, SHAPE_WIDTH)
    start: int
    top: int
    stop: int

    @property
    def held(self) -> Floats:
        return self.departures[self.top : self.stop]

    def copy(self, rest_steps: int, held_steps: int, strength: float, rng: np.random.Generator) -> Floats:
        """Departures at another strength and pace: at rest, rising, and held."""
        rise = np.linspace(self.start, self.top, 3 + int(rng.random() ** 2 * _SLOWEST_RISE_S / STEP_S))[1:-1]
        rising = np.maximum(1 - abs(rise[:, None] - np.arange(len(self.departures))), 0) @ self.departures
        resting = _to_and_fro(self.departures[self.start :: -1], rest_steps)[::-1]
        steps = np.vstack((resting, rising, _to_and_fro(self.held, held_steps)))
        # Only the expression is scaled: the mesh trembles as much in a weak one as in a strong one.
        full = self.held.mean(axis=0)
        gains = strength * rng.normal(1, _UNEVENNESS, SHAPE_WIDTH // 2).repeat(2)
        copy: Floats = steps + np.outer(steps @ full / (full @ full), full * (gains - 1))
        copy[:, FACING] = 0
        return copy


def find_examples(takes: Sequence[Floats]) -> list[Example | str]:
    """For each take of one expression, its gesture or what is wrong with it."""
    peaks = [_peak(shapes) if len(shapes) >= LEAST_STEPS else np.zeros(SHAPE_WIDTH) for shapes in takes]
    usual = np.median([peak for peak in peaks if peak.any()] or peaks, axis=0)
    return [_example(shapes, usual / (np.linalg.norm(usual) + 1e-9)) for shapes in takes]


def _points_from_first(shapes: Floats) -> Floats:
    departures = from_first(shapes)
    departures[:, FACING] = 0
    return departures


def _peak(shapes: Floats) -> Floats:
    departures = _points_from_first(shapes)
    sizes = np.linalg.norm(departures, axis=1)
    peak: Floats = departures[sizes >= 0.8 * np.sort(sizes)[-_LEAST_HELD_STEPS]].mean(axis=0)
    return peak


def _example(shapes: Floats, direction: Floats) -> Example | str:
    if len(shapes) < LEAST_STEPS:
        return f"shows no face for {LEAST_STEPS * STEP_S:.1f} s on end"
    departures = _points_from_first(shapes)
    levels = departures @ direction
    height = np.sort(levels)[-_LEAST_HELD_STEPS - 1]
    if height <= _LEAST_RISE * np.median(abs(np.diff(levels))):
        return "does not go from rest to the expression"
    middle = top = int(np.argmax(levels > height / 2))
    top += int(np.argmax(levels[middle:] > 0.75 * height))
    stop = top + int(np.argmax(np.append(levels[top:], 0) < 0.65 * height))
    resting = np.flatnonzero(levels[:middle] < 0.15 * height)
    if not len(resting):
        return "does not begin at rest"
    if stop - top < _LEAST_HELD_STEPS:
        return "does not hold the expression"
    full = departures[top:stop].mean(axis=0)
    if full @ direction < _LEAST_LIKENESS * np.linalg.norm(full):
        return "is unlike the other takes"
    return Example(np.median(shapes[:3], axis=0), departures, int(resting[-1]), top, stop)


def _to_and_fro(rows: Floats, count: int) -> Floats:
    return np.pad(rows, ((0, count), (0, 0)), "symmetric")[:count]
