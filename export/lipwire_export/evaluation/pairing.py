"""Which word of a sentence was heard as which."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import zip_longest


def paired_words(said: Sequence[str], heard: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each word said with the word heard in its place. "" stands for a word that is missing on one side."""
    for _, start, stop, first, last in SequenceMatcher(None, said, heard, autojunk=False).get_opcodes():
        yield from zip_longest(said[start:stop], heard[first:last], fillvalue="")
