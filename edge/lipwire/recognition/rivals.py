"""By how much each word of a path beats the best word that would change the meaning."""

from collections.abc import Iterator, Sequence
from itertools import takewhile

import numpy as np

from lipwire.arrays import Floats, Ints
from lipwire.recognition.graph import DecodingGraph
from lipwire.search.viterbi import Path

CLEAR_MARGIN_NATS = 30.0  # a rival further behind is no rival at all
_BORDER_FRAMES = 5  # that a rival may take from a neighbour, or leave to it: about a phone


def margins(
    path: Path, states: Sequence[Ints], scores: Floats, first_frame: int, graph: DecodingGraph
) -> Iterator[float]:
    """In nats. `states` are those of each word's frames, and `scores` begin at `first_frame`.

    The borders may move, or "sixty" would beat "sixteen" just because "minutes" had been given the n.
    """
    spans = [slice(span.start - first_frame, span.stop - first_frame) for span in path.spans]
    along = np.zeros(len(scores))
    for span, own in zip(spans, states, strict=True):
        along[span] = scores[np.arange(span.start, span.stop), own]
    texts, words = graph.texts(path), graph.speech.vocabulary.words
    for place, span in enumerate(spans):
        first, last = max(span.start - _BORDER_FRAMES, 0), span.stop + _BORDER_FRAMES
        spare = min(_BORDER_FRAMES, (span.stop - span.start) // 2)
        # Frames that a rival leaves go to silence, or to the nearest state of the neighbour.
        before = [own[-1] for own in states[:place][-1:]]
        after = [own[0] for own in states[place + 1 :][:1]]
        head = scores[span.start : span.start + spare, before].max(axis=1, initial=0)
        tail = scores[span.stop - spare : span.stop, after].max(axis=1, initial=0)
        starts = np.cumsum(np.concatenate(([0], along[first : span.start], head)))
        ends = np.cumsum(np.concatenate((tail, along[span.stop : last], [0]))[::-1])[::-1]
        rivals = graph.rivals_at(int(graph.network.sources[path.spans[place].arc]))
        totals = rivals.entry_scores(rivals.trellis(scores[first:last], starts), ends)
        ranked = [(words[rivals.entries[one]], float(totals[one])) for one in np.argsort(-totals).tolist()]
        yield _lead(ranked, texts, place, graph)


def _lead(
    ranked: Sequence[tuple[str, float]], texts: Sequence[str], place: int, graph: DecodingGraph
) -> float:
    own = next(total for word, total in ranked if word == texts[place])
    close = takewhile(lambda rival: own - rival[1] < CLEAR_MARGIN_NATS, ranked)
    leads = (own - total for word, total in close if graph.changes_meaning(texts, place, word))
    return next(leads, CLEAR_MARGIN_NATS)
