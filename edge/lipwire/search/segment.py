"""Viterbi with both ends fixed: how well each word explains a stretch of frames, and by which states."""

from collections.abc import Collection

import numpy as np

from lipwire.arrays import Floats, Ints
from lipwire.search.vocabulary import Vocabulary

IMPOSSIBLE = -1e6  # nats: the score of a word with more states than there are frames


class SegmentScorer:
    def __init__(self, vocabulary: Vocabulary, closed: Collection[str] = ()) -> None:
        words = np.arange(len(vocabulary.words))
        self._states, self._entries = vocabulary.chains(words)
        self._exits = self._entries + vocabulary.state_counts
        is_closed = [word in closed for word in vocabulary.words]
        self._advance_scores = np.where(is_closed, IMPOSSIBLE, vocabulary.advance_scores)
        self._frame_scores = np.log(vocabulary.stay[self._states], dtype=np.float32)

    def trellis(self, scores: Floats) -> Floats:
        """(frames, states) to (frames, slots): the best score of reaching each slot."""
        trellis: Floats = scores.take(self._states, axis=1) + self._frame_scores
        trellis[:, self._entries] = IMPOSSIBLE
        start = np.full(len(self._states), IMPOSSIBLE, np.float32)
        start[self._entries] = self._advance_scores
        trellis[0, 1:] += start[:-1]
        for row, stayed, moved in zip(trellis[1:, 1:], trellis[:-1, 1:], trellis[:-1, :-1], strict=True):
            row += np.maximum(stayed, moved)
        return trellis

    def word_scores(self, trellis: Floats) -> Floats:
        scores: Floats = np.maximum(trellis[-1, self._exits], IMPOSSIBLE)
        return scores

    def align(self, trellis: Floats, word: int) -> Ints:
        """(frames,): the state in each frame of that word's best path."""
        entry, exit_ = self._entries[word], self._exits[word]
        step, steps = exit_ - entry, []
        for row in reversed(trellis[:-1, entry : exit_ + 1].tolist()):
            steps.append(step)
            step -= step > 1 and row[step - 1] > row[step]
        states: Ints = self._states[entry + np.array([step, *reversed(steps)])]
        return states
