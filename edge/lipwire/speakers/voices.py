"""The speakers that a model knows, and the naming of whoever spoke."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from lipwire.arrays import Floats
from lipwire.errors import InputError
from lipwire.speakers.bands import FRAMES_A_SECOND
from lipwire.speakers.format_1.gallery import Format1Gallery
from lipwire.speakers.gallery import Gallery, GalleryScorer
from lipwire.speakers.speech import Spans, spoken_powers

LONGEST_S = 48  # of a file: more speech than this no longer changes the answer
_EVENT_FRAMES = 4 * FRAMES_A_SECOND  # the most that are scored of a command, whose event must not wait
_BLOCK_FRAMES = 50  # longer speech is sampled in stretches that span a syllable or two


class Voices(Struct, frozen=True, eq=False, forbid_unknown_fields=True):
    gallery: Gallery | None = None
    format_1: Format1Gallery | None = None  # their recordings are not kept, so they cannot be converted

    def __post_init__(self) -> None:
        if len(set(self.names)) != len(self.names) or not all(self.names):
            raise ValueError("a speaker's name is empty or repeated")

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(name for gallery in (self.gallery, self.format_1) if gallery for name in gallery.names)

    def without(self, name: str) -> "Voices":
        if name not in self.names:
            raise InputError(f"nobody called {name!r} is enrolled. Choose from: {', '.join(self.names)}.")
        if self.format_1 and name in self.format_1.names:
            return replace(self, format_1=self.format_1.without(name) if self.format_1.names[1:] else None)
        assert self.gallery
        others = [other for other in self.gallery.names if other != name]
        return replace(self, gallery=self.gallery.only(others) if others else None)


class Naming(NamedTuple):
    """`nearest` is the best enrolled speaker; `speaker` is the same, or None for someone unknown."""

    nearest: str | None
    speaker: str | None


class SpeakerNamer:
    """Holds no state between calls, so streams can share one."""

    def __init__(self, voices: Voices) -> None:
        self._format_1 = voices.format_1
        self._current = voices.gallery and (voices.gallery.prior.embedder(), GalleryScorer(voices.gallery))

    def name(self, samples: Floats, words: Spans = ()) -> Naming:
        """Who speaks in this 16 kHz sound. Nobody is nearest to silence or to steady noise.

        `words` are the starts and ends, in seconds and in order, of the words that a recognizer found in it.
        """
        candidates = []
        if self._current and len(powers := spoken_powers(samples, words)):
            embed, scorer = self._current
            limit = _EVENT_FRAMES if words else LONGEST_S * FRAMES_A_SECOND
            candidates.append(scorer.best(embed(_sampled(powers, limit))))
        if self._format_1 and (candidate := self._format_1.best(samples, words)):
            candidates.append(candidate)
        if not candidates:
            return Naming(None, None)
        nearest, margin = max(candidates, key=lambda candidate: candidate[1])
        return Naming(nearest, nearest if margin >= 0 else None)


def _sampled(powers: Floats, limit: int) -> Floats:
    if len(powers) <= limit:
        return powers
    starts = np.linspace(0, len(powers) - _BLOCK_FRAMES, limit // _BLOCK_FRAMES, dtype=int)
    return np.concatenate([powers[start : start + _BLOCK_FRAMES] for start in starts])
