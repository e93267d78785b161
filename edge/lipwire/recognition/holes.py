"""The stretches of a stream that hold no command: sound that was lost or muted, and sound to be ignored."""

from collections import deque

from lipwire.search.tokens import HISTORY_FRAMES

_MEMORY_FRAMES = 2 * HISTORY_FRAMES  # past the longest utterance and its context


class Holes:
    def __init__(self) -> None:
        self._lost: deque[range] = deque()
        self._ignored: deque[range] = deque()

    def lose(self, start: int, stop: int) -> None:
        _add(self._lost, start, stop)

    def ignore(self, start: int, stop: int) -> None:
        """This takes the place of an earlier call that reached further."""
        if self._ignored and self._ignored[-1].stop > start:
            start = self._ignored.pop().start
        if stop > start:
            _add(self._ignored, start, stop)

    def lost_within(self, start: int, stop: int) -> bool:
        return bool(_overlap(self._lost, start, stop))

    def ignored_frames(self, start: int, stop: int) -> int:
        return _overlap(self._ignored, start, stop)

    def ignored_until(self, frame: int) -> int:
        """The end of the last ignored stretch that began before the frame."""
        return next((hole.stop for hole in reversed(self._ignored) if hole.start < frame), 0)


def _add(holes: deque[range], start: int, stop: int) -> None:
    while holes and holes[0].stop < start - _MEMORY_FRAMES:
        holes.popleft()
    if holes and holes[-1].stop >= start:
        start = holes.pop().start
    holes.append(range(start, stop))


def _overlap(holes: deque[range], start: int, stop: int) -> int:
    return sum(max(min(hole.stop, stop) - max(hole.start, start), 0) for hole in holes) if holes else 0
