"""What a speaker is asked for, given the commands and what has been recorded already."""

import random
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from lipwire.devices.media import MediaInfo, probe
from lipwire.grammar.graph import compile_grammar
from lipwire.grammar.spec import Grammar
from lipwire.recordings.manifest import Split, has_takes, read_takes
from lipwire.text import words_of

_DRAWS = 400
_LONGEST_PHRASE_WORDS = 8


def spoken_script(grammar: Grammar, takes: int, phrases: int, seed: str) -> list[str]:
    """Rounds of every word, and then whole phrases. More takes or phrases only add to a script.

    A word said five times running is said the same way five times, so each round is shuffled.
    """
    graph = compile_grammar(grammar)
    wake = words_of(grammar.wake or "")
    rng = random.Random(seed)
    drawn = [graph.sample(rng) for _ in range(_DRAWS)]
    commands = [graph.parse(words).command_words for words in drawn if words]
    only_in_wake = set(wake).difference(*commands)
    units = sorted({*graph.words} - only_in_wake | ({" ".join(wake)} if wake else set()))
    script = [text for _ in range(takes) for text in rng.sample(units, len(units))]
    fitting = (
        " ".join(words) for words in drawn if 1 < len(words) <= _LONGEST_PHRASE_WORDS and words != wake
    )
    distinct = list(dict.fromkeys(fitting))
    return script + [distinct[index % len(distinct)] for index in range(phrases if distinct else 0)]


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
