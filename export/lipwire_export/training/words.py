"""The word HMMs, trained on the leading stream with each word's segments frozen."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lipwire.arrays import Bools, Floats
from lipwire.scoring.emissions import Emissions
from lipwire.scoring.gaussians import MixtureScorer
from lipwire.search.segment import SegmentScorer
from lipwire.search.vocabulary import Vocabulary
from lipwire_export.hmm.jobs import Trained, TrainerOptions, WordJob, train_words
from lipwire_export.hmm.model import Segments, WordHmm, to_mixtures
from lipwire_export.hmm.refine import refine
from lipwire_export.methods import Refinement
from lipwire_export.training.corpus import Corpus
from lipwire_export.training.segmentation import vocabulary_of
from lipwire_export.training.streams import StreamFitter

_HELD_OUT_EVERY = 5  # takes, to choose the refinement's iteration


class WordModels(NamedTuple):
    vocabulary: Vocabulary
    emissions: Emissions
    corpus: Corpus  # aligned to these models' states, for the other streams to follow
    trained: dict[str, Trained]


def word_segments(
    corpus: Corpus, fitter: StreamFitter, vocabulary: Vocabulary, chosen: Bools
) -> dict[str, Segments]:
    """The features of the `chosen` ones among the corpus's segments, for each word that has some."""
    words, starts, stops = corpus.segments.T
    long_enough = stops - starts >= vocabulary.state_counts[words]
    segments = {}
    for index, word in enumerate(vocabulary.words):
        own = (words == index) & chosen & long_enough
        if own.any():
            rows = np.concatenate([np.arange(*span) for span in zip(starts[own], stops[own], strict=True)])
            segments[word] = Segments(fitter.features(rows), np.r_[0, np.cumsum((stops - starts)[own])])
    return segments


def split_for_refinement(
    corpus: Corpus, fitter: StreamFitter, vocabulary: Vocabulary, chosen: Bools
) -> tuple[dict[str, Segments], dict[str, Segments]]:
    """The `chosen` segments to fit, and those that pick the iteration. A word with one take is in both."""
    spare = corpus.takes[corpus.segments[:, 1]] % _HELD_OUT_EVERY == 0
    fitting, held_out = (word_segments(corpus, fitter, vocabulary, chosen & part) for part in (~spare, spare))
    return held_out | fitting, fitting | held_out


def train_word_models(
    corpus: Corpus,
    fitter: StreamFitter,
    shapes: Vocabulary,
    options: TrainerOptions,
    refinement: Refinement,
    checkpoints: Path | None,
    on_done: Callable[[str], None],
) -> WordModels:
    """`shapes` gives the words and their state counts."""
    every = np.ones(len(corpus.segments), bool)
    segments = word_segments(corpus, fitter, shapes, every)
    sizes = zip(shapes.words, shapes.state_counts.tolist(), fitter.mixture_counts().tolist(), strict=True)
    jobs = {word: WordJob(segments[word], states, mixtures) for word, states, mixtures in sizes}
    trained = train_words(jobs, fitter.floor, options, checkpoints, on_done)
    hmms, background = {word: result.hmm for word, result in trained.items()}, fitter.background()
    if refinement is not Refinement.NONE:
        fitting, held_out = split_for_refinement(corpus, fitter, shapes, every)
        hmms = refine(hmms, fitting, held_out, fitter.floor, refinement, background)
    emissions = Emissions(fitter.projection, to_mixtures([*hmms.values(), background]), fitter.bend)
    return WordModels(vocabulary_of(hmms), emissions, _realigned(corpus, segments, hmms, background), trained)


def _realigned(
    corpus: Corpus, segments: Mapping[str, Segments], hmms: Mapping[str, WordHmm], background: WordHmm
) -> Corpus:
    """Annealing moves states about, so the first alignment no longer fits.

    All the copies of a word follow the one that is clearest, since noise blurs the others' borders.
    """
    states, first_state = corpus.states.copy(), 0
    words, starts, stops = corpus.segments.T
    for index, (word, hmm) in enumerate(hmms.items()):
        score, chain = (
            MixtureScorer(to_mixtures([hmm, background])),
            SegmentScorer(vocabulary_of({word: hmm})),
        )
        own = words == index
        originals = list(zip(corpus.takes[starts[own]].tolist(), corpus.places[own].tolist(), strict=True))
        clearest: dict[tuple[int, int], tuple[float, Floats]] = {}
        for original, frames in zip(
            compress(originals, (stops - starts)[own] >= hmm.states), segments[word], strict=True
        ):
            scores = score(frames)
            trellis = chain.trellis(scores[:, :-1] - scores[:, -1:])
            clarity = float(chain.word_scores(trellis)[0]) / len(frames)
            if original not in clearest or clarity > clearest[original][0]:
                clearest[original] = clarity, trellis
        paths = {original: chain.align(trellis, 0) for original, (_, trellis) in clearest.items()}
        for original, start, stop in zip(originals, starts[own], stops[own], strict=True):
            path = paths.get(original, np.arange(hmm.states))
            states[start:stop] = (
                first_state + path[((np.arange(stop - start) + 0.5) * len(path) / (stop - start)).astype(int)]
            )
        first_state += hmm.states
    return replace(corpus, states=states)
