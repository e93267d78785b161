"""A model's words and grammar, compiled once for every stream."""

from collections.abc import Sequence
from functools import cache
from itertools import compress

import numpy as np

from lipwire.errors import InputError
from lipwire.grammar.graph import compile_grammar
from lipwire.grammar.spec import Grammar
from lipwire.inputs import FRAME_S
from lipwire.model.schema import Speech
from lipwire.search.endpointer import Endpointer
from lipwire.search.network import Network
from lipwire.search.segment import SegmentScorer
from lipwire.search.viterbi import Path

_REDUCED_VOWEL = "AX"


class DecodingGraph:
    def __init__(self, grammar: Grammar, speech: Speech) -> None:
        self.speech, self.words = speech, compile_grammar(grammar)
        vocabulary, search = speech.vocabulary, speech.search
        if not self.words.words or not set(self.words.words) <= set(vocabulary.words):
            raise InputError("the model's grammar does not match its words. Export the model again.")
        self.network = Network(
            self.words.arcs, vocabulary, head_start=search.head_start, word_penalty=search.word_penalty
        )
        self.finals = np.array(sorted(self.words.finals))
        self.pause_frames = round(grammar.pause_s / FRAME_S)
        self.mean_frames = vocabulary.mean_frames
        self.is_taught = vocabulary.first_states < speech.taught_states
        self.after_wake = self.words.node_after(grammar.wake.split()) if grammar.wake else None
        self.handicaps = np.zeros(len(vocabulary.stay), np.float32)
        spelt = set(compress(vocabulary.words, ~self.is_taught))
        for word, states in compress(zip(vocabulary.words, vocabulary.split(), strict=True), self.is_taught):
            self.handicaps[states] = search.taught_handicap * (word in spelt)
        self._spare_entries = np.flatnonzero(~np.isin(vocabulary.words, self.words.words))
        self._weak_words = {
            word
            for word, phones in zip(vocabulary.words, speech.pronunciations(), strict=True)
            if [phone for phone in phones if phone.startswith(tuple("AEIOU"))] == [_REDUCED_VOWEL]
        }
        self.rivals_at = cache(self._rivals_at)
        self.chains_of = cache(self._chains_of)

    def endpointer(self) -> Endpointer:
        open_finals = () if self.after_wake is None else (self.after_wake,)
        return Endpointer(self.network, self.words.finals, self.pause_frames, open_finals)

    def texts(self, path: Path) -> tuple[str, ...]:
        return tuple(self.speech.vocabulary.words[span.entry] for span in path.spans)

    def final_of(self, path: Path) -> int:
        return int(self.network.targets[path.spans[-1].arc])

    def changes_meaning(self, texts: Sequence[str], place: int, rival: str) -> bool:
        """Whether it matters that the word at that place might have been `rival`.

        Words such as "a" and "an" are not told apart even by people, who hear them from the grammar.
        """
        if rival == texts[place] or {rival, texts[place]} <= self._weak_words:
            return False
        other = [*texts[:place], rival, *texts[place + 1 :]]
        if not self.words.accepts(other):
            return rival not in self.words.words  # taught on purpose, so that it does not pass for a command
        one, two = self.words.parse(texts), self.words.parse(other)
        return (one.woke, one.intent, one.slots) != (two.woke, two.intent, two.slots)

    def _chains_of(self, word: str) -> SegmentScorer:
        vocabulary = self.speech.vocabulary
        return SegmentScorer(vocabulary, np.flatnonzero(np.array(vocabulary.words) == word))

    def _rivals_at(self, node: int) -> SegmentScorer:
        """The entries that may follow the node, and those that were taught outside the grammar."""
        entries = np.union1d(self.network.entries[self.network.sources == node], self._spare_entries)
        return SegmentScorer(self.speech.vocabulary, entries)
