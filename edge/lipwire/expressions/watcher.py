"""A camera's faces as `Expression` events."""

from lipwire.events import Expression
from lipwire.expressions.gestures import GestureSpotter
from lipwire.expressions.shape import STEP_S, Steps
from lipwire.expressions.types import Expressions
from lipwire.vision.types import Mouth


class Watcher:
    def __init__(self, expressions: Expressions) -> None:
        self._expressions = expressions
        self._spotter = GestureSpotter(expressions)
        self._steps: Steps | None = None

    def see(self, mouth: Mouth) -> list[Expression]:
        """A mouth's `quality` is not asked: a broad smile or a gape need not look like a speaking mouth."""
        if self._steps is None or not self._steps.continues_with(mouth):
            self._steps = Steps(mouth)
            self._spotter.reset()
        return [
            Expression(
                name=self._expressions.vocabulary.words[gesture.which],
                start_s=round(self._steps.start_s + gesture.start * STEP_S, 3),
                end_s=round(self._steps.start_s + gesture.last * STEP_S, 3),
                decided_s=round(mouth.time_s, 3),
                confidence=round(self._expressions.confidence(gesture.which, gesture.evidence), 3),
            )
            for shape in self._steps.add(mouth)
            if (gesture := self._spotter.step(shape))
        ]
