"""A word graph with each arc spelt out as a chain of states, in flat arrays."""

from collections.abc import Collection, Sequence
from typing import Protocol

import numpy as np

from lipwire.errors import InputError
from lipwire.search import tokens
from lipwire.search.vocabulary import Vocabulary

MOST_SLOTS = 1 << 21  # with two slots an arc at least, arc numbers fit in a token
_SLOWEST_PACE = 2.5  # times a word's usual length, after which a hum that resembles it is dropped
_SLOWEST_EXTRA_FRAMES = 15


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
        closed: Collection[str] = (),
    ) -> None:
        """Both in nats: `head_start` favours any phrase over the background, and `word_penalty` fewer words.

        No path goes through a `closed` word.
        """
        index_of = {word: index for index, word in enumerate(vocabulary.words)}
        ordered = sorted((arc.target, arc.source, index_of[arc.word]) for arc in arcs)
        targets, self.sources, self.words = np.array(ordered).T.copy()
        if (vocabulary.state_counts[self.words] + 1).sum() > MOST_SLOTS:
            raise InputError(f"the grammar needs over {MOST_SLOTS} states. Use slots, or fewer phrases.")
        self.node_count = int(targets[-1]) + 1
        self.first_arcs_in = np.searchsorted(targets, np.arange(1, self.node_count))
        self.fan_out = np.bincount(self.sources, minlength=self.node_count)

        self.states, self.entries = vocabulary.chains(self.words)
        self.exits = self.entries + vocabulary.state_counts[self.words]
        self.frame_scores = np.log(vocabulary.stay).astype(np.float32)
        # P(W): the arcs that leave a node are equally likely.
        entry_scores = (
            vocabulary.advance_scores[self.words] - np.log(self.fan_out[self.sources]) - word_penalty
        )
        entry_scores += head_start * (self.sources == 0)
        self.entry_tokens = tokens.from_nats(entry_scores) + (np.arange(len(ordered)) << tokens.FRAME_BITS)
        self.entry_tokens[np.isin(self.words, [index_of[word] for word in closed])] = tokens.DEAD

        longest = np.minimum(_SLOWEST_PACE * vocabulary.mean_frames + _SLOWEST_EXTRA_FRAMES, 500).astype(int)
        self.longest_frames = np.repeat(longest[self.words], self.exits - self.entries + 1)
