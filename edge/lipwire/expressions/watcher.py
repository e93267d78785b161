"""A camera's faces as `Expression` events, each followed by its `Release`."""

from lipwire.events import Expression, Release, StreamEvent
from lipwire.expressions.gestures import Gesture, GestureSpotter
from lipwire.expressions.shape import LONGEST_HOLE_S, STEP_S, Steps
from lipwire.expressions.types import Expressions
from lipwire.vision.types import Mouth


class Watcher:
    """A hold may be running a motor, so it lasts only while live pictures show it."""

    def __init__(self, expressions: Expressions) -> None:
        self._expressions = expressions
        self._spotter = GestureSpotter(expressions)
        self._steps: Steps | None = None
        self._held: Expression | None = None
        self._held_until_s = 0.0

    def see(self, mouth: Mouth) -> list[StreamEvent]:
        """A mouth's `quality` is not asked: a broad smile or a gape need not look like a speaking mouth."""
        events: list[StreamEvent] = []
        if self._steps is None or not self._steps.continues_with(mouth):
            events += self.release(mouth.time_s)
            self._steps = Steps(mouth)
            self._spotter.reset()
        for shape in self._steps.add(mouth):
            gesture = self._spotter.step(shape)
            if gesture or not self._spotter.holding:
                events += self.release(mouth.time_s)
            if gesture:
                self._held = self._expression(gesture, self._steps.start_s, mouth.time_s)
                self._held_until_s = self._held.end_s
                events.append(self._held)
        if mouth.frozen:
            return events + self.release(mouth.time_s)
        self._held_until_s = mouth.points_time_s
        return events

    def wait(self, now_s: float) -> list[StreamEvent]:
        """Time has passed, perhaps with no face or no pictures."""
        due_s = self._held_until_s + LONGEST_HOLE_S
        return self.release(due_s) if now_s > due_s else []

    def release(self, now_s: float) -> list[StreamEvent]:
        """End the hold, if there is one."""
        if self._held is None:
            return []
        held, self._held = self._held, None
        end_s = round(self._held_until_s, 3)
        return [
            Release(
                name=held.name,
                start_s=held.start_s,
                end_s=end_s,
                decided_s=max(round(now_s, 3), end_s),
                held_s=round(end_s - held.start_s, 3),
            )
        ]

    def _expression(self, gesture: Gesture, first_step_s: float, now_s: float) -> Expression:
        return Expression(
            name=self._expressions.vocabulary.words[gesture.which],
            start_s=round(first_step_s + gesture.start * STEP_S, 3),
            end_s=round(first_step_s + gesture.last * STEP_S, 3),
            decided_s=round(now_s, 3),
            confidence=round(self._expressions.confidence(gesture.which, gesture.evidence), 3),
        )
