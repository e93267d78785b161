"""The words' state chains, which all modalities share."""

import numpy as np
from msgspec import Struct

from lipwire.arrays import Floats, Ints

MOST_STATES_A_WORD = 128


class Vocabulary(Struct, frozen=True, eq=False):
    """Each entry is one way to say a word, so a word may have several.

    Entry i is a chain of `state_counts[i]` states. A state is a column of the scores, and `tying` lists the
    chains' states end to end. Without it each entry has states of its own, in order.
    """

    words: tuple[str, ...]
    state_counts: Ints  # (entries,)
    stay: Floats  # (states,): the probability of a state's self-loop
    tying: Ints | None = None

    def __post_init__(self) -> None:
        counts, states = self.state_counts, self.tying
        if counts.shape != (len(self.words),) or not self.words:
            raise ValueError("the words do not match their state counts")
        if counts.dtype.kind != "i" or counts.min() < 1 or counts.max() > MOST_STATES_A_WORD:
            raise ValueError("a word's state count is out of range")
        if self.stay.ndim != 1 or self.stay.min() <= 0 or self.stay.max() >= 1:
            raise ValueError("the self-loop probabilities are out of range")
        if (self.stay if states is None else states).shape != (counts.sum(),):
            raise ValueError("the words do not match their states")
        if states is not None and not (
            states.dtype.kind == "i" and 0 <= states.min() <= states.max() < len(self.stay)
        ):
            raise ValueError("a word has a state that the model lacks")

    @property
    def states(self) -> Ints:
        return np.arange(len(self.stay)) if self.tying is None else self.tying

    @property
    def first_states(self) -> Ints:
        return self.states[self._offsets]

    @property
    def last_states(self) -> Ints:
        return self.states[self._offsets + self.state_counts - 1]

    @property
    def mean_frames(self) -> Floats:
        """(entries,): how long each is expected to last."""
        return np.add.reduceat(1 / (1 - self.stay[self.states]), self._offsets)

    @property
    def advance_scores(self) -> Floats:
        """(entries,): what a pass through each scores for transitions, beyond log(stay) every frame.

        A path leaves each state exactly once, so this can be paid on entry and the recursion needs no more
        than a maximum and a sum.
        """
        return np.add.reduceat(np.log((1 - self.stay) / self.stay)[self.states], self._offsets)

    @property
    def _offsets(self) -> Ints:
        offsets: Ints = np.cumsum(self.state_counts) - self.state_counts
        return offsets

    def entries_of_words(self) -> dict[str, list[int]]:
        entries: dict[str, list[int]] = {}
        for entry, word in enumerate(self.words):
            entries.setdefault(word, []).append(entry)
        return entries

    def split(self) -> list[Ints]:
        """Each entry's states."""
        return np.split(self.states, self._offsets[1:])

    def chains(self, entries: Ints) -> tuple[Ints, Ints]:
        """Lay these entries end to end, each after a doorway slot: every slot's state, and the doorways."""
        sizes = self.state_counts[entries] + 1
        doorways = np.cumsum(sizes) - sizes
        within = np.arange(sizes.sum()) - np.repeat(doorways, sizes)
        places = np.repeat(self._offsets[entries], sizes) + np.maximum(within - 1, 0)
        return self.states[places].astype(np.intp), doorways
