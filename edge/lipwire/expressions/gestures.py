"""The speech decoder on a face's shapes. A gesture is told as soon as it has been held, and only once."""

import math
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lipwire.arrays import Floats
from lipwire.expressions.shape import FACING, Rest, with_changes
from lipwire.expressions.types import LEAD_STATES, Expressions
from lipwire.grammar.graph import Arc
from lipwire.scoring.emissions import EmissionScorer
from lipwire.search.network import Network
from lipwire.search.viterbi import Decoder

_MOST_TURN = math.sin(math.radians(15))  # from the head's rest; further, the mesh's errors pass for a gesture
_LEAST_LEVEL = 0.35
_RESTING_SHARE = 0.4  # of a gesture's level: it must rise from below this, and is over when it falls there
_RELEASING_FALL = 0.9  # also ends it, in case what was taken for a gesture was a lasting change
_RISING_SHARE = 0.2  # gained in two steps: the face is still on its way, perhaps to another expression
_RECENT_STEPS = 40


class Gesture(NamedTuple):
    """Steps `start` to `last` of expression `which`."""

    which: int
    start: int
    last: int
    evidence: float


class _Held:
    def __init__(self, which: int, level: float) -> None:
        self._which = which
        self._first = self._level = self._peak = level

    def ends_at(self, levels: Floats) -> bool:
        self._level += 0.6 * (float(levels[self._which]) - self._level)  # one wild mesh ends nothing
        self._peak = max(self._peak, self._level)
        return self._level < max(_RESTING_SHARE * self._first, self._peak - _RELEASING_FALL)


class GestureSpotter:
    def __init__(self, expressions: Expressions, observer: Callable[[Gesture], None] | None = None) -> None:
        """`observer` is shown every candidate, whatever becomes of it."""
        vocabulary = expressions.vocabulary
        arcs = [Arc(0, node, name) for node, name in enumerate(vocabulary.words, 1)]
        self._decoder = Decoder(Network(arcs, vocabulary))
        self._finals = np.arange(1, len(arcs) + 1)
        self._score = EmissionScorer(expressions.emissions)
        self._project = expressions.emissions.projection.unpacked()
        self._last_states = vocabulary.last_states
        self._hold_steps = (vocabulary.state_counts - LEAD_STATES).tolist()
        self._thresholds = expressions.thresholds
        self._observer = observer
        self.reset()

    def reset(self) -> None:
        """The next shape is step 0 of another face."""
        self._decoder.restart(0)
        self._rest = Rest()
        self._previous: Floats | None = None
        self._held: _Held | None = None
        self.holding = False  # whether the latest step shows the last gesture still held
        self._levels: deque[Floats] = deque(maxlen=_RECENT_STEPS)
        self._hold_scores: deque[Floats] = deque(maxlen=max(self._hold_steps))

    def step(self, shape: Floats) -> Gesture | None:
        if not self._held:
            self._rest.add(shape)
        departures = np.stack((shape if self._previous is None else self._previous, shape)) - self._rest.shape
        self._previous, raw = shape, with_changes(departures)
        self._levels.append(levels := self._project(raw)[0, : len(self._finals)])
        if self._held and self._held.ends_at(levels):
            self._held = None
        turned = math.hypot(*departures[1, FACING]) > _MOST_TURN
        self.holding = self._held is not None and not turned
        if self._held or turned:
            self._decoder.restart(self._decoder.frame + 1)
            return None
        scores = self._score(raw)
        self._hold_scores.append(scores[0, self._last_states])
        self._decoder.prune(0)  # only a path that ends at this very step is wanted
        self._decoder.advance(scores)
        gesture = self._candidate() if levels.max() > _LEAST_LEVEL else None
        if gesture and self._observer:
            self._observer(gesture)
        if gesture is None or gesture.evidence < self._thresholds[gesture.which]:
            return None
        self._held, self.holding = _Held(gesture.which, float(levels[gesture.which])), True
        self._rest.retract(gesture.last - gesture.start + 1)
        return gesture

    def _candidate(self) -> Gesture | None:
        path = self._decoder.best_path(self._finals)
        if path is None:
            return None
        which = path.spans[0].entry
        levels = np.array(self._levels)[path.start - path.stop :, which]
        resting = np.flatnonzero(levels < _RESTING_SHARE * levels[-1])
        if levels[-1] < _LEAST_LEVEL or not len(resting) or levels[-3] < (1 - _RISING_SHARE) * levels[-1]:
            return None
        # Talking passes through most shapes but stays in none, so a hold is as good as its weakest step.
        hold_steps = self._hold_steps[which]
        weakest = np.array(self._hold_scores)[-hold_steps:, which].min()
        start = path.stop - len(levels) + int(resting[-1])
        return Gesture(which, start, path.stop - 1, min(float(weakest), path.score / hold_steps))
