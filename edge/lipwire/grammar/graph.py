"""The smallest deterministic graph of words that accepts a grammar's phrases."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from lipwire.errors import InputError
from lipwire.grammar.automaton import Automaton, Parse, too_large
from lipwire.grammar.types import Grammar
from lipwire.text import quoted

__all__ = ["Arc", "Parse", "WordGraph", "compile_grammar"]

MAX_ARCS = 50_000  # the decoder's work on each frame is proportional to the arcs
MAX_WORK = 1_000_000  # steps followed while determinising, which can take exponential time
_SAMPLE_WORDS = 20  # past this length, a sampled phrase ends as soon as it can

Table = list[dict[str, int]]  # by node, where each word leads


class Arc(NamedTuple):
    source: int
    target: int
    word: str


@dataclass(frozen=True)
class WordGraph:
    """Node 0 is the start, and no arc enters it. Every node leads to a final one.

    With a wake phrase, the graph accepts it alone, any command after it, and any command without it.
    """

    words: tuple[str, ...]
    node_count: int
    arcs: tuple[Arc, ...]  # sorted by source, then word
    finals: frozenset[int]
    _automaton: Automaton = field(repr=False, compare=False)

    @property
    def joins_words(self) -> bool:
        """Whether any phrase has more than one."""
        return any(arc.source for arc in self.arcs)

    def parse(self, words: Sequence[str]) -> Parse:
        """What a phrase means. Raises ValueError if the graph does not accept it."""
        return self._automaton.parse(words)

    def accepts(self, words: Sequence[str]) -> bool:
        return self.node_after(words) in self.finals

    def node_after(self, words: Sequence[str]) -> int | None:
        """None if no phrase begins so."""
        node: int | None = 0
        for word in words:
            node = self._targets.get((node, word))
        return node

    @cached_property
    def _targets(self) -> dict[tuple[int | None, str], int]:
        return {(arc.source, arc.word): arc.target for arc in self.arcs}

    def sample(self, rng: random.Random) -> tuple[str, ...]:
        """An accepted phrase, by a random walk. Empty only if the grammar has no phrases."""
        node = 0
        words: list[str] = []
        while arcs := self._arcs_from[node]:
            if node in self.finals and (len(words) >= _SAMPLE_WORDS or rng.random() < 0.4):
                break
            arc = rng.choice(arcs) if len(words) < _SAMPLE_WORDS else self._way_out[node]
            words.append(arc.word)
            node = arc.target
        return tuple(words)

    @cached_property
    def _arcs_from(self) -> list[list[Arc]]:
        arcs_from: list[list[Arc]] = [[] for _ in range(self.node_count)]
        for arc in self.arcs:
            arcs_from[arc.source].append(arc)
        return arcs_from

    @cached_property
    def _way_out(self) -> dict[int, Arc]:
        """For each node that is not final, the first arc of a shortest path to one that is."""
        arcs_into = defaultdict(list)
        for arc in self.arcs:
            arcs_into[arc.target].append(arc)
        way_out: dict[int, Arc] = {}
        reached = sorted(self.finals)
        for node in reached:
            for arc in arcs_into[node]:
                if arc.source not in self.finals and arc.source not in way_out:
                    way_out[arc.source] = arc
                    reached.append(arc.source)
        return way_out


def compile_grammar(grammar: Grammar) -> WordGraph:
    """Raises InputError for a grammar that is malformed, too large, or gives one phrase two meanings."""
    automaton = Automaton(grammar)
    table, finals = _determinise(automaton)
    block_of = _equivalent_nodes(table, finals)

    number_of_block = {block_of[0]: 0}
    representatives = [0]
    arcs = []
    for source, node in enumerate(representatives):
        for word, target in sorted(table[node].items()):
            if block_of[target] not in number_of_block:
                number_of_block[block_of[target]] = len(representatives)
                representatives.append(target)
            arcs.append(Arc(source, number_of_block[block_of[target]], word))
    if len(arcs) > MAX_ARCS:
        raise too_large()
    return WordGraph(
        words=tuple(sorted({arc.word for arc in arcs})),
        node_count=len(representatives),
        arcs=tuple(arcs),
        finals=frozenset(number_of_block[block_of[node]] for node in finals),
        _automaton=automaton,
    )


def _determinise(automaton: Automaton) -> tuple[Table, set[int]]:
    """The subset construction. A subset that holds the ends of two intents is a phrase with two meanings."""
    subsets = [frozenset([automaton.start])]
    number_of = {subsets[0]: 0}
    first_arc_into: dict[int, Arc] = {}
    table: Table = []
    finals = set()
    work = 0
    for number, subset in enumerate(subsets):
        targets_of: dict[str, list[int]] = defaultdict(list)
        reached, seen = list(subset), set(subset)
        for node in reached:
            work += 1 + len(automaton.steps[node])
            for word, target, _ in automaton.steps[node]:
                if word is not None:
                    targets_of[word].append(target)
                elif target not in seen:
                    seen.add(target)
                    reached.append(target)
        if work > MAX_WORK:
            raise too_large()

        if intents := [automaton.intent_at[node] for node in reached if node in automaton.intent_at]:
            if len(intents) > 1:
                raise _two_meanings(number, first_arc_into, intents)
            finals.add(number)
        table.append({})
        for word, targets in targets_of.items():
            successor = frozenset(targets)
            if successor not in number_of:
                first_arc_into[len(subsets)] = Arc(number, len(subsets), word)
                number_of[successor] = len(subsets)
                subsets.append(successor)
            table[number][word] = number_of[successor]
    return table, finals


def _two_meanings(node: int, first_arc_into: dict[int, Arc], intents: list[str | None]) -> InputError:
    words = []
    while node:
        node, _, word = first_arc_into[node]
        words.append(word)
    names = sorted("the wake phrase" if name is None else f"the intent {quoted(name)}" for name in intents)
    phrase = quoted(" ".join(reversed(words)))
    return InputError(f"{phrase} would be both {names[0]} and {names[1]}. Reword one of them.")


def _equivalent_nodes(table: Table, finals: set[int]) -> list[int]:
    """Hopcroft's algorithm: a block number for each node, shared by nodes that accept the same endings.

    The start gets a block of its own, so that no arc comes to enter it.
    """
    arcs_into: list[list[tuple[str, int]]] = [[] for _ in table]
    for source, row in enumerate(table):
        for word, target in row.items():
            arcs_into[target].append((word, source))
    blocks = [{0}, set(finals), set(range(1, len(table))) - finals]
    block_of = [0] + [1 if node in finals else 2 for node in range(1, len(table))]
    splitters = {1, 2}
    while splitters:
        sources_of = defaultdict(list)
        for node in blocks[splitters.pop()]:
            for word, source in arcs_into[node]:
                sources_of[word].append(source)
        for sources in sources_of.values():
            parts = defaultdict(set)
            for source in sources:
                parts[block_of[source]].add(source)
            for old, part in parts.items():
                if len(part) < len(blocks[old]):
                    new = len(blocks)
                    blocks.append(part)
                    blocks[old] -= part
                    for node in part:
                        block_of[node] = new
                    splitters.add(new if old in splitters or len(part) < len(blocks[old]) else old)
    return block_of
