"""The word HMMs, trained on the leading stream with each word's segments frozen."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lipwire.arrays import Bools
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

HELD_OUT_EVERY = 5  # takes, to choose the refinement's iteration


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
    segments = word_segments(corpus, fitter, shapes, np.ones(len(corpus.segments), bool))
    sizes = zip(shapes.words, shapes.state_counts.tolist(), fitter.mixture_counts().tolist(), strict=True)
    jobs = {word: WordJob(segments[word], states, mixtures) for word, states, mixtures in sizes}
    trained = train_words(jobs, fitter.floor, options, checkpoints, on_done)
    hmms, background = {word: result.hmm for word, result in trained.items()}, fitter.background()
    if refinement is not Refinement.NONE:
        spare = corpus.takes[corpus.segments[:, 1]] % HELD_OUT_EVERY == 0
        fitting, held_out = (
            segments | word_segments(corpus, fitter, shapes, part) for part in (~spare, spare)
        )
        hmms = refine(hmms, fitting, held_out, fitter.floor, refinement, background)
    emissions = Emissions(fitter.projection, to_mixtures([*hmms.values(), background]), fitter.bend)
    return WordModels(vocabulary_of(hmms), emissions, _realigned(corpus, segments, hmms), trained)


def _realigned(corpus: Corpus, segments: Mapping[str, Segments], hmms: Mapping[str, WordHmm]) -> Corpus:
    """Annealing moves states about, so the first alignment no longer fits."""
    states, first_state = corpus.states.copy(), 0
    words, starts, stops = corpus.segments.T
    for index, (word, hmm) in enumerate(hmms.items()):
        score, chain = MixtureScorer(to_mixtures([hmm])), SegmentScorer(vocabulary_of({word: hmm}))
        own = (words == index) & (stops - starts >= hmm.states)
        for start, frames in zip(starts[own], segments[word], strict=True):
            states[start : start + len(frames)] = first_state + chain.align(chain.trellis(score(frames)), 0)
        first_state += hmm.states
    return replace(corpus, states=states)
