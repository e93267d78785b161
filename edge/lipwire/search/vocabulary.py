"""The words' state chains, which all streams share."""

import numpy as np
from msgspec import Struct

from lipwire.arrays import Floats, Ints

MOST_STATES_A_WORD = 64


class Vocabulary(Struct, frozen=True, eq=False):
    """Word i owns the `state_counts[i]` score columns that follow those of word i - 1."""

    words: tuple[str, ...]
    state_counts: Ints  # (words,)
    stay: Floats  # (states,): the probability of a state's self-loop

    def __post_init__(self) -> None:
        counts = self.state_counts
        if counts.shape != (len(set(self.words)),) or len(counts) != len(self.words) or not self.words:
            raise ValueError("the words do not match their state counts")
        if counts.dtype.kind != "i" or counts.min() < 1 or counts.max() > MOST_STATES_A_WORD:
            raise ValueError("a word's state count is out of range")
        if self.stay.shape != (counts.sum(),) or self.stay.min() <= 0 or self.stay.max() >= 1:
            raise ValueError("the transition probabilities are out of range")

    @property
    def first_states(self) -> Ints:
        firsts: Ints = np.cumsum(self.state_counts) - self.state_counts
        return firsts

    @property
    def last_states(self) -> Ints:
        return np.cumsum(self.state_counts) - 1

    @property
    def mean_frames(self) -> Floats:
        """(words,): how long each word is expected to last."""
        return np.add.reduceat(1 / (1 - self.stay), self.first_states)

    @property
    def advance_scores(self) -> Floats:
        """(words,): what a pass through each word scores for transitions, beyond log(stay) every frame.

        A path leaves each state exactly once, so this can be paid on entry and the recursion needs no more
        than a maximum and a sum.
        """
        return np.add.reduceat(np.log((1 - self.stay) / self.stay), self.first_states)

    def chains(self, words: Ints) -> tuple[Ints, Ints]:
        """Lay these words end to end, each after an entry slot: every slot's state, and the entry slots."""
        sizes = self.state_counts[words] + 1
        entries = np.cumsum(sizes) - sizes
        within = np.arange(sizes.sum()) - np.repeat(entries, sizes)
        return np.repeat(self.first_states[words], sizes) + np.maximum(within - 1, 0), entries
