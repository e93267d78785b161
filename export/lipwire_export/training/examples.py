"""Augmented copies of every take, as each modality's features."""

import random
from collections import defaultdict
from collections.abc import Sequence, Set
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import chain

import numpy as np

from lipwire.arrays import Bools, Floats, Ints
from lipwire.features.cepstra import LOOKAHEAD_FRAMES
from lipwire.features.lips import LipFrontEnd
from lipwire.grammar.graph import WordGraph
from lipwire.inputs import FRAME_SAMPLES, HOP_FRAMES
from lipwire.recognition.confidence import CONTEXT_FRAMES
from lipwire.recognition.rescoring import SLACK_FRAMES
from lipwire.search.endpointer import ENDING_FRAMES
from lipwire_export.data.augment import roughen
from lipwire_export.data.background import Background
from lipwire_export.lips.front_end import lip_features
from lipwire_export.training.alignment import Aligned
from lipwire_export.training.cuts import Cut, augmented, backwards, join
from lipwire_export.training.phones import acoustic_model
from lipwire_export.workers import run_jobs

_WANTED_FRAMES = 36_000  # of words, over all copies. The encoders undo most of what more copies would add.
_COPIES = (2, 20)
_MOST_FRAMES = 200_000  # past this there are takes enough for one copy of each
_BACKWARDS_SHARE = 0.2  # of the copies, which teach the filler
_EXCERPTS, _EXCERPT_FRAMES = 160, 120  # six minutes
_SPLICED_FRAMES = 12_000  # of words in new company; twice as many gained nothing
_SPLICED_PAUSE_FRAMES = 0.5  # on average: the words of a phrase run on
_MOST_DRAWS = 1000  # a grammar may have no phrase of two taught words
_EXAMPLES_A_JOB = 100
# The second pass's own window, since its encoder's output depends on all that it is shown.
_MARGINS = (CONTEXT_FRAMES + SLACK_FRAMES, ENDING_FRAMES + LOOKAHEAD_FRAMES + HOP_FRAMES)
_KEPT_FRAMES = (16, 8)  # of each margin, for the filler. A mouth makes ready well before its first word.

Phrase = list[tuple[int, Cut]]  # each word, and the take that it came from


class Modality(StrEnum):
    FIRST_PASS = "first pass"
    SECOND_PASS = "second pass"
    LIPS = "lips"


@dataclass(frozen=True, eq=False)
class Examples:
    features: dict[Modality, Floats]  # each (frames, width), float16
    states: Ints  # (frames,): -1 outside the words
    takes: Ints  # (frames,): the take that each frame came from; -1 for the background
    filmed: Bools  # (frames,)
    segments: Ints  # (words said, 3): the word, its first frame and the frame after its last

    @staticmethod
    def joined(parts: Sequence["Examples"]) -> "Examples":
        firsts = np.cumsum([0, *(len(part.states) for part in parts)])
        return Examples(
            {one: np.concatenate([part.features[one] for part in parts]) for one in parts[0].features},
            np.concatenate([part.states for part in parts]),
            np.concatenate([part.takes for part in parts]),
            np.concatenate([part.filmed for part in parts]),
            np.concatenate(
                [part.segments + np.array([0, at, at]) for part, at in zip(parts, firsts, strict=False)]
            ),
        )


def make_examples(
    aligned: Aligned,
    background: Background,
    seed: int,
    *,
    light: bool,
    graph: WordGraph | None = None,
    words: Set[str] | None = None,
) -> Examples:
    """With a `graph`, some are its phrases, spliced from the takes' words.

    With `words`, there are only examples that say them, and none for a filler to learn from.
    """
    spoken_frames = sum(cut.stop - cut.start for cut in aligned.cuts)
    copies = max(
        min(int(np.clip(_WANTED_FRAMES // spoken_frames, *_COPIES)), _MOST_FRAMES // spoken_frames), 1
    )
    step, wanted = max(_EXAMPLES_A_JOB // copies, 1), words or set(aligned.vocabulary.words)
    extractor = _Extractor(aligned.vocabulary.words, aligned.lip_front_end, background, light, copies, seed)
    takes = list(aligned.saying(wanted).items())
    jobs = ((takes[first : first + step],) for first in range(0, len(takes), step))
    parts = list(chain.from_iterable(run_jobs(extractor.takes, jobs, local=True)))
    if aligned.has_sound and not words:
        parts += chain.from_iterable(run_jobs(extractor.excerpts, [(0,), (1,)], local=True))
    if aligned.has_sound and graph:
        phrases = _draw_phrases(aligned.cuts, graph, random.Random(seed))
        phrases = [one for one in phrases if any(word.words[0] in wanted for _, word in one)]
        halves = [(phrases[half::2], half) for half in (0, 1)]
        parts += chain.from_iterable(run_jobs(extractor.spliced, halves, local=True))
    return Examples.joined(parts)


def _draw_phrases(cuts: Sequence[Cut], graph: WordGraph, rng: random.Random) -> list[Phrase]:
    """An encoder hears a word's neighbours too, and a few takes would tie each word to the ones it had."""
    said = defaultdict(list)
    for take, cut in enumerate(cuts):
        for place, word in enumerate(cut.words):
            said[word].append((take, place))
    phrases, frames = [], 0
    for _ in range(_MOST_DRAWS):
        chosen = [rng.choice(said[word]) for word in graph.sample(rng) if word in said]
        if len(chosen) > 1 and frames < _SPLICED_FRAMES:
            phrases.append([(take, replace(cuts[take], film=None).word(place)) for take, place in chosen])
            frames += sum(len(word.states) for _, word in phrases[-1])
    return phrases


@dataclass(frozen=True)
class _Extractor:
    words: tuple[str, ...]
    lip_front_end: LipFrontEnd | None
    background: Background
    light: bool
    copies: int
    seed: int

    def takes(self, cuts: Sequence[tuple[int, Cut]]) -> list[Examples]:
        examples = []
        for take, cut in cuts:
            rng = np.random.default_rng((self.seed, take))
            # Played backwards it is the same voice and face saying no word, so they alone make none.
            reversals = rng.binomial(self.copies, _BACKWARDS_SHARE)
            for source in [cut] * self.copies + [backwards(cut)] * reversals:
                examples.append(self._example(augmented(source, _MARGINS, self.background, rng), [take]))
        return examples

    def spliced(self, phrases: Sequence[Phrase], half: int) -> list[Examples]:
        rng, examples = np.random.default_rng((self.seed, 1, half)), []
        for phrase in phrases:
            takes, words = zip(*phrase, strict=True)
            cut = augmented(join(words, rng, _SPLICED_PAUSE_FRAMES), _MARGINS, self.background, rng)
            examples.append(self._example(cut, takes))
        return examples

    def excerpts(self, half: int) -> list[Examples]:
        """Of the background, for the filler. Half are roughened, or added noise alone would mark a word."""
        rng, examples = np.random.default_rng((self.seed, 0, half)), []
        for _ in range(_EXCERPTS // 2):
            sound = self.background.excerpt(_EXCERPT_FRAMES * FRAME_SAMPLES, rng, steady=rng.random() < 0.15)
            sound = roughen(sound, self.background, rng) if half else sound
            spans = np.array([[_KEPT_FRAMES[0], _EXCERPT_FRAMES - _KEPT_FRAMES[1]]])
            examples.append(
                self._example(Cut(self.words[:1], spans, np.full(_EXCERPT_FRAMES, -1), sound, None), [-1])
            )
        return examples

    def _example(self, cut: Cut, takes: Sequence[int]) -> Examples:
        """From one take, or from one for each word."""
        cut = cut.window(0, len(cut.states) // HOP_FRAMES * HOP_FRAMES)
        start, stop = cut.start - _KEPT_FRAMES[0], cut.stop + _KEPT_FRAMES[1]
        features, filmed = {}, np.zeros(stop - start, bool)
        if cut.sound is not None:
            model, sound = acoustic_model(), cut.sound.astype(np.float32)
            decodable = model.decodable_of(sound)
            features[Modality.FIRST_PASS] = decodable.first_pass_features(start, stop)
            if model.encoder and not self.light:
                both = np.hstack((model.encoder(sound), decodable.detail(0, len(cut.states))))
                features[Modality.SECOND_PASS] = both[start:stop]
        if self.lip_front_end:
            features[Modality.LIPS] = np.zeros((stop - start, self.lip_front_end.width))
            if cut.film:
                raw, quality = lip_features(self.lip_front_end, cut.film, stop)
                features[Modality.LIPS], filmed = raw[start:], quality[start:] > 0
        words = np.array([self.words.index(word) for word in cut.words], int)
        return Examples(
            {modality: rows.astype(np.float16) for modality, rows in features.items()},
            cut.states[start:stop],
            np.array(takes)[np.searchsorted(cut.spans[1 : len(takes), 0], np.arange(start, stop), "right")],
            filmed,
            np.c_[words, cut.spans - start][cut.states[cut.spans[:, 0]] >= 0],
        )
