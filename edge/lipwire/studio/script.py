"""What a speaker is asked for, given the commands and what has been recorded already."""

import random
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator
from importlib import import_module
from itertools import accumulate, islice, pairwise
from pathlib import Path

from lipwire.devices.media import MediaInfo, probe
from lipwire.errors import InputError
from lipwire.grammar.graph import WordGraph, compile_grammar
from lipwire.grammar.spec import Grammar
from lipwire.recordings.manifest import Split, has_takes, read_takes
from lipwire.text import words_of

Words = tuple[str, ...]

_DRAWS = 1000
_LONGEST_PHRASE_WORDS = 8  # more cannot be read at a glance
_MOST_NAMED_WORDS = 12


def spoken_script(
    grammar: Grammar, takes: int, phrases: int, seed: str, recorded: Iterable[str] = ()
) -> list[str]:
    """Rounds of every word, and then whole phrases. More takes or phrases only add to a script.

    A word said five times running is said the same way five times, so each round is shuffled.
    Phrases that are `recorded` already count first, so an edit of the grammar does not waste them.
    """
    graph, wake, rng = compile_grammar(grammar), words_of(grammar.wake or ""), random.Random(seed)
    walker = _Walker(graph)
    drawn = dict.fromkeys(walker.draw(rng) for _ in range(_DRAWS))
    commands = [graph.parse(words).command_words for words in drawn if words]
    only_in_wake = set(wake).difference(*commands)
    units = sorted({*graph.words} - only_in_wake | ({" ".join(wake)} if wake else set()))
    script = [text for _ in range(takes) for text in rng.sample(units, len(units))]

    def is_phrase(words: Words) -> bool:
        return 1 < len(words) <= _LONGEST_PHRASE_WORDS and words != wake and walker.accepts(words)

    kept = [*filter(is_phrase, map(words_of, recorded))]
    ordered = _widest_first(walker, kept, [*filter(is_phrase, drawn)])
    return script + [" ".join(words) for words in islice(ordered, phrases)]


class _Walker:
    """Sees the graph as branches: all the words that lead from one node to another, such as a slot's."""

    def __init__(self, graph: WordGraph) -> None:
        self._graph = graph
        self._next = {(arc.source, arc.word): arc.target for arc in graph.arcs}
        self._branches = defaultdict[int, defaultdict[int, list[str]]](lambda: defaultdict(list))
        for arc in graph.arcs:
            self._branches[arc.source][arc.target].append(arc.word)

    def draw(self, rng: random.Random) -> Words:
        """Every branch is as likely as its neighbours, or a large slot would crowd out the word beside it."""
        node, words = 0, []
        for _ in range(_LONGEST_PHRASE_WORDS):
            choices = [*self._branches[node].items(), *[None] * (node in self._graph.finals)]
            if not (choices and (branch := rng.choice(choices))):
                break
            node = branch[0]
            words.append(rng.choice(branch[1]))
        return tuple(words) if node in self._graph.finals else self._graph.sample(rng)

    def nodes(self, words: Words) -> list[int]:
        """Those that the words lead through, and -1 from where they leave the graph."""
        return list(accumulate(words, lambda node, word: self._next.get((node, word), -1), initial=0))

    def accepts(self, words: Words) -> bool:
        return self.nodes(words)[-1] in self._graph.finals


def _widest_first(walker: _Walker, kept: Iterable[Words], candidates: Collection[Words]) -> Iterator[Words]:
    """Greedy set cover, without end: the phrase with the most new words and branches, then new joins.

    Once all are covered it starts over, and it repeats a phrase only after using all the others.
    """

    def features(words: Words) -> tuple[set[Hashable], set[Hashable]]:
        return {*words, *pairwise(walker.nodes(words))}, set(pairwise(words))

    offers, queued = {words: features(words) for words in candidates}, iter(kept)
    unused: dict[Words, None] = {}
    units, joins = set[Hashable](), set[Hashable]()

    def novelty(words: Words) -> tuple[int, int]:
        return len(offers[words][0] - units), len(offers[words][1] - joins)

    while offers:
        unused = unused or dict.fromkeys(offers)
        if not any(novelty(best := max(unused, key=novelty))):
            units.clear()
            joins.clear()
            best = max(unused, key=novelty)
        chosen = next(queued, best)
        unused.pop(chosen, None)
        for covered, new in zip((units, joins), features(chosen), strict=True):
            covered |= new
        yield chosen


def _words_needing_takes(grammar: Grammar) -> set[str] | None:
    """Those that training cannot build from their spelling. None on a board, which has no dictionary."""
    try:
        spelling = import_module("lipwire_export.spelling")
        return set(spelling.unspellable(compile_grammar(grammar).words, grammar.pronounce))
    except ImportError:
        return None


def needed_texts(grammar: Grammar, script: Iterable[str]) -> list[str]:
    if (needed := _words_needing_takes(grammar)) is None:
        raise InputError(
            "--needed: only `lipwire[export]` has the dictionary. Install that, or record every word."
        )
    return [text for text in script if not needed.isdisjoint(text.split())]


def optional_takes_note(grammar: Grammar) -> str:
    words, needed = set(compile_grammar(grammar).words), _words_needing_takes(grammar)
    why = "Takes of them teach it your voice, your lips, or another language."
    if needed is None:
        return f"English words need no takes, and `lipwire train` names any word that does. {why}"
    if not needed:
        return f"None of these words needs takes: `lipwire train` can say them as English. {why}"
    if needed == words:
        return "All of these words need takes, since none is spelt as English is."
    return (
        f"Need takes: {_listed(needed)}. --needed asks for those alone. "
        f"Need none, if said as English: {_listed(words - needed)}. {why}"
    )


def _listed(words: Collection[str]) -> str:
    unnamed = len(words) - _MOST_NAMED_WORDS
    return ", ".join(sorted(words)[:_MOST_NAMED_WORDS]) + f" and {unnamed} more" * (unnamed > 0)


def already_recorded(manifest: Path, speaker: str, split: Split, tracks: MediaInfo) -> Counter[str]:
    """The speaker's takes of each text that have all of `tracks`: sound alone is no stand-in for video."""
    counts = Counter[str]()
    for take in read_takes(manifest, split) if has_takes(manifest, split) else ():
        if take.speaker == speaker:
            has = probe(take.path)
            counts[take.text] += has.has_audio >= tracks.has_audio and has.has_video >= tracks.has_video
    return counts


def remaining(script: Iterable[str], recorded: Counter[str]) -> list[str]:
    asked, left = Counter[str](), []
    for text in script:
        asked[text] += 1
        if asked[text] > recorded[text]:
            left.append(text)
    return left
