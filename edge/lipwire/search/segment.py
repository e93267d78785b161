"""Viterbi with both ends fixed: how well some entries explain a stretch of frames, and by which states."""

import numpy as np

from lipwire.arrays import Floats, Ints
from lipwire.search.vocabulary import Vocabulary

IMPOSSIBLE = -1e6  # nats: the score of an entry with more states than there are frames


class SegmentScorer:
    def __init__(self, vocabulary: Vocabulary, entries: Ints | None = None) -> None:
        """For those `entries`, or for all."""
        self.entries = np.arange(len(vocabulary.words)) if entries is None else entries
        self._states, self._doorways = vocabulary.chains(self.entries)
        self._exits = self._doorways + vocabulary.state_counts[self.entries]
        self._start = np.full(len(self._states), IMPOSSIBLE, np.float32)
        self._start[self._doorways] = vocabulary.advance_scores[self.entries]
        self._frame_scores = np.log(vocabulary.stay[self._states], dtype=np.float32)
        self._frame_scores[self._doorways] = IMPOSSIBLE

    def trellis(self, scores: Floats) -> Floats:
        """(frames, states) to (frames, slots): the best score of reaching each slot."""
        trellis: Floats = scores.take(self._states, axis=1) + self._frame_scores
        trellis[0, 1:] += self._start[:-1]
        for row, stayed, moved in zip(trellis[1:, 1:], trellis[:-1, 1:], trellis[:-1, :-1], strict=True):
            row += np.maximum(stayed, moved)
        return trellis

    def entry_scores(self, trellis: Floats) -> Floats:
        scores: Floats = np.maximum(trellis[-1, self._exits], IMPOSSIBLE)
        return scores

    def align(self, trellis: Floats, place: int) -> Ints:
        """(frames,): the state in each frame of the best path through the entry at that place."""
        doorway, exit_ = self._doorways[place], self._exits[place]
        step, steps = exit_ - doorway, []
        for row in reversed(trellis[:-1, doorway : exit_ + 1].tolist()):
            steps.append(step)
            step -= step > 1 and row[step - 1] > row[step]
        states: Ints = self._states[doorway + np.array([step, *reversed(steps)])]
        return states
