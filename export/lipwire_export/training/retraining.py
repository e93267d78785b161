"""What a run keeps of its taught words, so that training again learns only those whose takes have changed.

A word that is added in this way has to do with features that were chosen for the others. That costs it about
a third more false accepts, so once a quarter of the words would be such, all are trained afresh.
"""

import hashlib
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec
from msgspec import Struct

from lipwire import __version__
from lipwire.files import write_atomically
from lipwire.grammar.graph import WordGraph
from lipwire.model import codec
from lipwire_export.data.background import Background
from lipwire_export.training.acoustic import TaughtWords
from lipwire_export.training.alignment import Aligned
from lipwire_export.training.options import Options
from lipwire_export.training.phones import phone_model
from lipwire_export.training.trials import Trial

T = TypeVar("T")
_MOST_ADDED_SHARE = 0.25


class Learnt(NamedTuple):
    words: TaughtWords
    trials: list[Trial]  # of held-out takes
    added: frozenset[str] = frozenset()  # the words that came after the feature spaces


class _Stored(Struct, frozen=True):
    settings: bytes
    takes: list[tuple[bytes, tuple[str, ...]]]  # each one's digest and words
    learnt: Learnt


class WordStore:
    """One file. Anything that is wrong with it only costs time."""

    def __init__(
        self, path: Path, aligned: Aligned, graph: WordGraph, background: Background, options: Options
    ) -> None:
        self._path, self._aligned = path, aligned
        phones = phone_model()
        encoders = [one.encoder for one in (phones.first_pass, phones.second_pass) if one]
        settings = msgspec.msgpack.encode(
            (__version__, options, encoders, graph.joins_words, background.spans.tobytes())
        )
        self._settings = hashlib.sha256(settings).digest()
        self._takes = [
            (hashlib.sha256(b"" if cut.sound is None else cut.sound.tobytes()).digest(), cut.words)
            for cut in aligned.cuts
        ]

    def save(self, learnt: Learnt) -> None:
        if not self._aligned.lip_front_end:  # whose components come from all the takes together
            write_atomically(self._path, codec.encode(_Stored(self._settings, self._takes, learnt)))

    def still_valid(self) -> Learnt | None:
        """The words whose takes are all as they were, and the trials of those takes."""
        try:
            stored = codec.decode(self._path.read_bytes(), _Stored)
        except (OSError, msgspec.DecodeError):
            return None
        taught, trials, added = stored.learnt
        changed = {word for _, words in set(stored.takes) ^ set(self._takes) for word in words}
        now = set(self._aligned.vocabulary.words)
        added = (added | changed) & now
        if (
            stored.settings != self._settings
            or self._aligned.lip_front_end
            or len(added) > _MOST_ADDED_SHARE * len(now)
        ):
            return None
        places = {take: place for place, take in enumerate(self._takes)}
        return Learnt(
            taught._replace(
                hmms={one: _without(hmms, changed) for one, hmms in taught.hmms.items()},
                annealed=_without(taught.annealed, changed),
            ),
            [
                one._replace(take=places[stored.takes[one.take]])
                for one in trials
                if changed.isdisjoint(one.said)
            ],
            added,
        )


def _without(by_word: dict[str, T], words: set[str]) -> dict[str, T]:
    return {word: one for word, one in by_word.items() if word not in words}
