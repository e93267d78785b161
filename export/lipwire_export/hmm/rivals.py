"""Labelled segments, and the few models that are worth scoring each one against."""

from collections.abc import Mapping, Sequence

import numpy as np

from lipwire.arrays import Bools, Floats, Ints
from lipwire_export.hmm.criteria import right_models
from lipwire_export.hmm.model import Segments, WordHmm
from lipwire_export.hmm.statistics import batched, segment_log_likelihoods

RIVALS = 6  # wrong words that stay in competition for each segment
_SCOUTS = 8  # takes of a word that meet every other word
_SHORTLIST = 24  # the words that did best on those, which all its takes then meet
_SEGMENTS_AT_ONCE = 512


class Rivals:
    """`takes` maps a model's place to its segments. Models from place `words` on never change."""

    def __init__(self, models: Sequence[WordHmm], takes: Mapping[int, Segments], words: int) -> None:
        self.words = words
        self.segments = Segments.of([take for segments in takes.values() for take in segments])
        self.labels: Ints = np.repeat(list(takes), [len(segments) for segments in takes.values()])
        scores = np.vstack([self._screen(models, label, segments) for label, segments in takes.items()])
        right = right_models(scores, self.labels)
        if not np.isfinite(scores[right]).all():
            raise ValueError("a segment has fewer frames than its word has states")
        always = right | (np.arange(len(models)) >= words)
        kept = always | _highest(np.where(always, -np.inf, scores), RIVALS)
        self.first_scores: Floats = np.where(kept, scores, -np.inf)

    def scores(self, models: Sequence[WordHmm]) -> Floats:
        """(segments, models) of log-likelihoods; -inf where the model is no rival for the segment."""
        scores = self.first_scores.copy()
        for place in range(self.words):
            batches = batched(self.segments, np.flatnonzero(np.isfinite(scores[:, place])))
            scores[:, place] = segment_log_likelihoods(models[place], batches, len(scores))
        return scores

    def _screen(self, models: Sequence[WordHmm], label: int, segments: Segments) -> Floats:
        """Scores of one class's segments. In a large vocabulary, a word's takes meet only its shortlist."""
        listed = np.ones(len(models), bool)
        if label < self.words and self.words > _SHORTLIST and len(segments) > 2 * _SCOUTS:
            scouts = segments.take(np.arange(_SCOUTS) * len(segments) // _SCOUTS)
            scores = _scores(models[: self.words], listed[: self.words], scouts)
            nearest = (scores - scores.max(axis=1, keepdims=True)).max(axis=0, keepdims=True)
            listed[: self.words] = _highest(nearest, _SHORTLIST)[0]
            listed[label] = True
        return _scores(models, listed, segments)


def _scores(models: Sequence[WordHmm], listed: Bools, segments: Segments) -> Floats:
    scores = np.full((len(segments), len(models)), -np.inf)
    for first in range(0, len(segments), _SEGMENTS_AT_ONCE):
        chosen = np.arange(first, min(first + _SEGMENTS_AT_ONCE, len(segments)))
        batches = list(batched(segments, chosen))
        for place in np.flatnonzero(listed).tolist():
            scores[chosen, place] = segment_log_likelihoods(models[place], batches, len(segments))[chosen]
    return scores


def _highest(scores: Floats, count: int) -> Bools:
    """Marks that many in each row."""
    marks = np.zeros(scores.shape, bool)
    np.put_along_axis(marks, np.argsort(-scores, axis=1, kind="stable")[:, :count], True, axis=1)
    return marks
