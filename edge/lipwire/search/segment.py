"""Viterbi over single words: how well some entries explain a stretch of frames, and by which states."""

from itertools import pairwise

import numpy as np

from lipwire.arrays import Floats, Ints
from lipwire.search.vocabulary import Vocabulary

IMPOSSIBLE = -1e6  # nats: the score of an entry with more states than there are frames
_AT_THE_EDGE: Floats = np.zeros(1, np.float32)


class SegmentScorer:
    def __init__(self, vocabulary: Vocabulary, entries: Ints | None = None) -> None:
        """For those `entries`, or for all."""
        self.entries = np.arange(len(vocabulary.words)) if entries is None else entries
        self._states, self._doorways = vocabulary.chains(self.entries)
        self._exits = self._doorways + vocabulary.state_counts[self.entries]
        self._advance_scores = vocabulary.advance_scores[self.entries]
        self._frame_scores = np.log(vocabulary.stay[self._states], dtype=np.float32)
        self._frame_scores[self._doorways] = IMPOSSIBLE

    def trellis(self, scores: Floats, starts: Floats = _AT_THE_EDGE) -> Floats:
        """(frames, states) to (frames, slots): the best score of reaching each slot.

        `starts` has the score of starting in each of the first frames.
        """
        trellis: Floats = scores.take(self._states, axis=1) + self._frame_scores
        doorways = np.full((len(starts), len(self._states)), IMPOSSIBLE, np.float32)
        doorways[:, self._doorways] = starts[:, None] + self._advance_scores
        trellis[0, 1:] += doorways[0, :-1]
        for frame, (last, row) in enumerate(pairwise(trellis), 1):
            moved = np.maximum(last, doorways[frame]) if frame < len(starts) else last
            row[1:] += np.maximum(last[1:], moved[:-1])
        return trellis

    def entry_scores(self, trellis: Floats, ends: Floats = _AT_THE_EDGE) -> Floats:
        """`ends` has the score of ending in each of the last frames."""
        scores: Floats = (trellis[-len(ends) :, self._exits] + ends[:, None]).max(axis=0, initial=IMPOSSIBLE)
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
