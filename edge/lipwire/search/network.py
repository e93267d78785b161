"""A word graph with each arc laid out as a chain of states for each entry of its word, in flat arrays."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from lipwire.errors import InputError
from lipwire.search import tokens
from lipwire.search.vocabulary import Vocabulary

MOST_SLOTS = 1 << 21  # with two slots an arc at least, arc numbers fit in a token
_SLOWEST_PACE = 3.0  # times a word's usual length, after which a hum that resembles it is dropped
_SLOWEST_EXTRA_FRAMES = 25  # said alone, even the shortest word may last half a second


class Arc(Protocol):
    @property
    def source(self) -> int: ...
    @property
    def target(self) -> int: ...
    @property
    def word(self) -> str: ...


class Network:
    """Node 0 is the start, and no arc enters it. Every other node has an arc that does."""

    def __init__(
        self,
        arcs: Sequence[Arc],
        vocabulary: Vocabulary,
        *,
        head_start: float = 0.0,
        word_penalty: float = 0.0,
    ) -> None:
        """Both in nats: `head_start` favours any phrase over the filler, and `word_penalty` fewer words."""
        entries_of = vocabulary.entries_of_words()
        ordered = sorted((arc.target, arc.source, entry) for arc in arcs for entry in entries_of[arc.word])
        self.targets, self.sources, self.entries = np.array(ordered).T.copy()
        if (vocabulary.state_counts[self.entries] + 1).sum() > MOST_SLOTS:
            raise InputError(f"the grammar needs over {MOST_SLOTS} states. Use slots, or fewer phrases.")
        self.node_count = int(self.targets[-1]) + 1
        self.first_arcs_in = np.searchsorted(self.targets, np.arange(1, self.node_count))
        self.fan_out = np.bincount([arc.source for arc in arcs], minlength=self.node_count)

        self.states, self.doorways = vocabulary.chains(self.entries)
        self.exits = self.doorways + vocabulary.state_counts[self.entries]
        self.frame_scores = np.log(vocabulary.stay).astype(np.float32)
        # P(W): the words that leave a node are equally likely.
        arc_scores = (
            vocabulary.advance_scores[self.entries] - np.log(self.fan_out[self.sources]) - word_penalty
        )
        arc_scores += head_start * (self.sources == 0)
        self.arc_tokens = tokens.from_nats(arc_scores) + (np.arange(len(ordered)) << tokens.FRAME_BITS)

        longest = _SLOWEST_PACE * vocabulary.mean_frames + _SLOWEST_EXTRA_FRAMES
        longest = np.minimum(longest, tokens.HISTORY_FRAMES // 2).astype(int)
        self.longest_frames = np.repeat(longest[self.entries], self.exits - self.doorways + 1)
