"""Thresholds and confidence, from models that meet takes and talk which they were not trained on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace
from sklearn.linear_model import LogisticRegression

from lipwire.arrays import Floats
from lipwire.expressions.gestures import Gesture, GestureSpotter
from lipwire.expressions.types import Expressions
from lipwire.model import codec
from lipwire_export.expressions.models import Examples, fit_expressions
from lipwire_export.expressions.scenes import Scenes

_FOLDS = 3
_ATTEMPTS = 16  # at each expression in each fold
_REST_STEPS, _HELD_STEPS = 6, 9
_LEAST_THRESHOLD = 1.5
_MARGIN = 1.0  # above the strongest false candidate, which a longer day would better
_MOST_MISSED = 0.3  # a threshold may cost this share of the attempts, however much is like them


@dataclass(frozen=True)
class Trial:
    """The candidates in one scene. `meant` is the expression that was made, if any."""

    meant: int | None
    candidates: list[Gesture]

    def strongest(self, which: int) -> float:
        return max((one.evidence for one in self.candidates if one.which == which), default=-np.inf)

    def first_over(self, thresholds: Floats) -> Gesture | None:
        return next((one for one in self.candidates if one.evidence >= thresholds[one.which]), None)


def hold_trials(examples: Examples, talk: Sequence[Floats], rng: np.random.Generator) -> Iterator[Trial]:
    for fold in range(_FOLDS):
        spare = {name: own[fold % len(own) :: _FOLDS] for name, own in examples.items()}
        kept = {name: [one for one in own if one not in spare[name]] for name, own in examples.items()}
        model = fit_expressions(
            kept, Scenes([one for i, one in enumerate(talk) if i % _FOLDS != fold], rng), rng
        )
        model = codec.decode(codec.encode(model, quantise=True), Expressions)
        scenes = Scenes(talk[fold::_FOLDS], rng)
        talking = scenes.talking()
        for first in range(len(talking)):  # so each sentence is met from rest, and after another
            yield Trial(None, candidates_in(np.vstack(talking[first : first + 2]), model))
        for which, own in enumerate(spare.values()):
            for attempt in range(_ATTEMPTS):
                acted = own[attempt % len(own)], _REST_STEPS, _HELD_STEPS
                yield Trial(which, candidates_in(scenes.gesture(*acted), model))
                yield Trial(
                    None,
                    candidates_in((scenes.twitch, scenes.untaught, scenes.turn)[attempt % 3](*acted), model),
                )


def candidates_in(departures: Floats, model: Expressions) -> list[Gesture]:
    candidates: list[Gesture] = []
    spotter = GestureSpotter(model, candidates.append)
    for shape in departures.astype(np.float32):
        spotter.step(shape)
    return candidates


def calibrated(model: Expressions, trials: Sequence[Trial]) -> Expressions:
    thresholds = np.array([_threshold(which, trials) for which in range(len(model.thresholds))], np.float32)
    # What would be told is judged at the moment of telling, and what would not, at its best.
    margins, right = [-1.0, 1.0], [False, True]
    for trial in trials:
        best = max(trial.candidates, key=lambda one: one.evidence - thresholds[one.which], default=None)
        if told := trial.first_over(thresholds) or best:
            margins.append(max(told.evidence - float(thresholds[told.which]), -5.0))
            right.append(told.which == trial.meant)
    # One made-up trial of each kind, far from the threshold, keeps the fit finite when all are right.
    odds = LogisticRegression().fit(np.array([*margins, -5.0, 5.0])[:, None], [*right, False, True])
    return replace(model, thresholds=thresholds, odds=(float(odds.intercept_[0]), float(odds.coef_[0, 0])))


def _threshold(which: int, trials: Sequence[Trial]) -> float:
    # Each sentence is tried twice, so passing over the very strongest drops only a freak of the made scenes.
    false = sorted(trial.strongest(which) for trial in trials if trial.meant is None)[-2]
    true = sorted(trial.strongest(which) for trial in trials if trial.meant == which)
    return max(min(false + _MARGIN, true[int(_MOST_MISSED * len(true))]), _LEAST_THRESHOLD)
