"""What a face does in a day, as departures from rest: the taught gestures, and all that must give nothing."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from lipwire.arrays import Floats
from lipwire.expressions.shape import SHAPE_WIDTH
from lipwire_export.expressions.examples import Example

_STRENGTHS = (0.55, 1.45)
_TWITCH_STRENGTHS = (0.0, 0.25)
_HALFWAY_STRENGTHS = (0.15, 0.45)
_TALK_STRENGTHS = (0.7, 1.7)  # other people move their faces less than the bundled talker, or more
_POSE_ERROR = 0.006  # of the shift, stretch and shear that survive the removal of the pose
_TURN_ERROR = 0.025  # the same, when the head turns or nods
_REST_ERROR = 0.3  # of a moment of talking: after talk, the running rest is not quite the true one


class Scenes:
    def __init__(self, talk: Sequence[Floats], rng: np.random.Generator) -> None:
        self._talk = talk
        self._rng = rng

    def gesture(self, example: Example, rest_steps: int, held_steps: int) -> Floats:
        return self._acted(example, rest_steps, held_steps, _STRENGTHS)

    def twitch(self, example: Example, rest_steps: int, held_steps: int) -> Floats:
        return self._acted(example, rest_steps, held_steps, _TWITCH_STRENGTHS)

    def halfway(self, example: Example, rest_steps: int, held_steps: int) -> Floats:
        """On its way to one expression, a face may pass near another."""
        return self._acted(example, rest_steps, held_steps, _HALFWAY_STRENGTHS)

    def opposite(self, example: Example, rest_steps: int, held_steps: int) -> Floats:
        """As when a face comes into view with the expression on, and relaxes."""
        return -self.gesture(example, rest_steps, held_steps)

    def untaught(self, example: Example, rest_steps: int, held_steps: int) -> Floats:
        """As large a movement, of other points in other directions."""
        signs = self._rng.choice((-1, 1), SHAPE_WIDTH - 2)
        scene = self.gesture(example, rest_steps, held_steps)
        scene[:, :-2] = np.roll(scene[:, :-2], self._rng.integers(8, SHAPE_WIDTH - 10), axis=1) * signs
        return scene

    def turn(self, example: Example, rest_steps: int, held_steps: int) -> Floats:
        scene = self._acted(example, rest_steps, held_steps, (0, 0))
        turned = np.interp(np.arange(len(scene)), (rest_steps - 1, len(scene) - held_steps), (0, 1))
        scene[:, :-2] += np.outer(turned, self._distortion(example, _TURN_ERROR))
        return scene

    def talking(self) -> list[Floats]:
        """Every sentence from rest, and again in mid-talk, when the running rest is a talking face."""
        midway = [sentence - np.median(before, axis=0) for before, sentence in pairwise(self._talk)]
        return [sentence * self._rng.uniform(*_TALK_STRENGTHS) for sentence in (*self._talk, *midway)]

    def _acted(
        self, example: Example, rest_steps: int, held_steps: int, strengths: tuple[float, float]
    ) -> Floats:
        rng = self._rng
        scene = example.copy(rest_steps, held_steps, rng.uniform(*strengths), rng)
        first, last = (self._distortion(example, _POSE_ERROR) for _ in range(2))
        sentence = self._talk[int(rng.integers(len(self._talk)))]
        scene[:, :-2] += np.linspace(first, last, len(scene))
        scene[:, :-2] += rng.normal(0, _REST_ERROR) * sentence[rng.integers(len(sentence)), :-2]
        return scene

    def _distortion(self, example: Example, size: float) -> Floats:
        points = np.c_[example.rest[:-2].reshape(-1, 2), np.ones(SHAPE_WIDTH // 2 - 1)]
        moved: Floats = points @ self._rng.normal(0, size, (3, 2))
        return moved.ravel()
