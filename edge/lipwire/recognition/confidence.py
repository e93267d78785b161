"""The features that tell a command from everything else, and the log odds that a verifier makes of them."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from lipwire.arrays import Floats, Ints
from lipwire.model.verifier import ContextFeatures, Verifier, WordFeatures
from lipwire.recognition.acoustic import Embedding, Scores
from lipwire.recognition.graph import DecodingGraph
from lipwire.search.segment import IMPOSSIBLE
from lipwire.search.viterbi import Path

CONTEXT_FRAMES = 20  # speech within 0.4 s of a phrase makes it part of something else
_EDGE_FRAMES = 2  # on each side of a word, whose ends are not exact
_PHONE_FRAMES = 3  # a short phone
_USUAL_MISFIT_NATS = 3.0  # a frame: what accents and the borders of phones cost a word that is right
_CLEAR_MARGIN_NATS = 30.0  # a rival further behind is no rival at all
_SURE_SPEECH_NATS = 3.0  # a frame whose best phone beats silence by this much counts as a whole one


class WordEvidence(NamedTuple):
    taught: bool
    features: WordFeatures

    def log_odds(self, verifier: Verifier) -> float:
        features = self.features._asdict()
        fits = (verifier.taught if self.taught else verifier.spelt)(features)
        return joint_log_odds((fits, verifier.unrivalled(features)))


def word_evidence(
    path: Path, scores: Scores, first_frame: int, graph: DecodingGraph, verifier: Verifier
) -> list[WordEvidence]:
    """`scores` begin at `first_frame`. A word both spelt and taught is judged as the likelier of the two."""
    texts, words, found = graph.texts(path), graph.speech.vocabulary.words, []
    for place, span in enumerate(path.spans):
        own = scores.take(slice(span.start - first_frame, span.stop - first_frame))
        rivals = graph.rivals_at(int(graph.network.sources[span.arc]))
        trellis = rivals.trellis(own.states)
        totals = rivals.entry_scores(trellis)
        ranked = [
            (one, int(rivals.entries[one]))
            for one in np.argsort(-totals).tolist()
            if totals[one] > IMPOSSIBLE / 2
        ]
        chains = {
            bool(graph.is_taught[entry]): (one, entry)
            for one, entry in reversed(ranked)
            if words[entry] == texts[place]
        }
        best = max(totals[one] for one, _ in chains.values())
        close = (
            (words[entry], best - totals[one])
            for one, entry in ranked
            if best - totals[one] < _CLEAR_MARGIN_NATS
        )
        margins = (nats for rival, nats in close if graph.changes_meaning(texts, place, rival))
        margin = math.log1p(max(next(margins, _CLEAR_MARGIN_NATS), 0))
        ways = (
            _evidence(own, rivals.align(trellis, one), entry, margin, len(texts), graph)
            for one, entry in chains.values()
        )
        found.append(max(ways, key=lambda way: way.log_odds(verifier)))
    return found


def _evidence(
    scores: Scores, states: Ints, entry: int, margin: float, word_count: int, graph: DecodingGraph
) -> WordEvidence:
    """Of one entry, on just its own frames, with its state in each."""
    frames, taught = np.arange(len(states)), bool(graph.is_taught[entry])
    along = scores.states[frames, states]
    llrs: Floats = along - scores.filler
    if not taught and scores.goodness is not None:
        llrs = scores.goodness[frames, states - graph.speech.taught_states] + _USUAL_MISFIT_NATS
    pace = math.log(len(states) / graph.mean_frames[entry])
    features = WordFeatures(
        mean_llr=float(llrs.mean()),
        worst_llr=float(np.convolve(llrs, np.ones(_PHONE_FRAMES), "valid").min()) / _PHONE_FRAMES,
        mismatch=math.sqrt(-np.minimum(llrs, 0).sum()),
        margin=margin,
        clarity=math.log1p(scores.loop.mean()),
        haste=max(-pace, 0),
        slowness=max(pace, 0),
        log_frames=math.log(len(states)),
        log_words=math.log(word_count),
    )
    if taught:  # of several modalities, the one that fits best speaks for the word
        squares = (np.square(seen - centres[states]).mean() for seen, centres in scores.embeddings)
        features = features._replace(
            shortfall=float((along - scores.states.max(axis=1)).mean()),
            similarity=max(_similarity(one, states) for one in scores.embeddings),
            distance=math.log(min(squares) + 1e-6),
        )
    return WordEvidence(taught, features)


def _similarity(embedding: Embedding, states: Ints) -> float:
    """Noise shrinks and scatters a word's features, which costs only likelihood. Another word turns them."""
    firsts = np.flatnonzero(np.diff(states, prepend=-1))
    heard = np.add.reduceat(embedding.features, firsts) / np.diff(firsts, append=len(states))[:, None]
    wanted = embedding.centres[states[firsts]]
    return float(np.vdot(heard, wanted) / (np.linalg.norm(heard) * np.linalg.norm(wanted) + 1e-9))


def context_features(
    path: Path, loop: Floats, powers: Floats, first_frame: int, counted: range
) -> ContextFeatures:
    """`loop` and `powers` begin at `first_frame`. What is said outside `counted` is not held against it."""
    inside = np.zeros(len(loop), bool)
    for span in path.spans:
        inside[max(span.start - first_frame - _EDGE_FRAMES, 0) : span.stop - first_frame + _EDGE_FRAMES] = (
            True
        )
    speech = np.minimum(loop / _SURE_SPEECH_NATS, 1) * ~inside
    floor = 2 * np.partition(powers, len(powers) // 8)[len(powers) // 8]
    own = powers[inside[: len(powers)]].max()
    levels = np.clip((powers - floor) / own, 0, 1) ** 0.5 * ~inside[: len(powers)]
    start, stop = path.start - first_frame, path.stop - first_frame
    before = slice(min(max(start - CONTEXT_FRAMES, counted.start - first_frame, 0), start), start)
    after = slice(stop, max(counted.stop - first_frame, stop))
    return ContextFeatures(
        *(math.log1p(speech[part].sum()) for part in (before, slice(start, stop), after)),
        *(float(levels[part].max(initial=0)) for part in (before, after)),
    )


def mouthing(path: Path, powers: Floats, first_frame: int) -> Floats:
    """Lips have no phone loop. In its place, a mouth speaks wherever it moves as it does in the words."""
    usual = np.median(powers[path.start - first_frame : path.stop - first_frame])
    speech: Floats = _SURE_SPEECH_NATS * np.pad(np.minimum(powers / usual, 1), (0, 1))
    return speech


def joint_log_odds(each: Iterable[float]) -> float:
    """That all of some independent claims are true."""
    surprise = sum(max(-one, 0) + math.log1p(math.exp(-abs(one))) for one in each)
    return -surprise - math.log(-math.expm1(-max(surprise, 1e-12)))


def probability(log_odds: float) -> float:
    return (1 + math.tanh(log_odds / 2)) / 2
