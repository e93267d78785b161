"""The features that tell a command from everything else, and the log odds that a verifier makes of them."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from lipwire.arrays import Floats, Ints
from lipwire.model.schema import STATES_A_PHONE
from lipwire.model.verifier import ContextFeatures, Verifier, WordFeatures
from lipwire.recognition.acoustic import Embedding, Scores
from lipwire.recognition.graph import DecodingGraph
from lipwire.recognition.rivals import margins
from lipwire.search.segment import IMPOSSIBLE
from lipwire.search.viterbi import Path

CONTEXT_FRAMES = 20  # speech within 0.4 s of a phrase makes it part of something else
_EDGE_FRAMES = 2  # on each side of a word, whose ends are not exact
_PHONE_FRAMES = 3  # a short phone
_USUAL_MISFIT_NATS = 3.0  # a frame: what accents and the borders of phones cost a word that is right
_SURE_SPEECH_NATS = 3.0  # a frame whose best phone beats silence by this much counts as a whole one


class WordEvidence(NamedTuple):
    taught: bool
    features: WordFeatures

    def log_odds(self, verifier: Verifier) -> float:
        features = self.features._asdict()
        fits = (verifier.taught if self.taught else verifier.spelt)(features)
        return joint_log_odds((fits, verifier.unrivalled(features)))


def word_evidence(
    path: Path, scores: Scores, searched: Floats, first_frame: int, graph: DecodingGraph, verifier: Verifier
) -> list[WordEvidence]:
    """`scores`, and the state scores that were `searched`, begin at `first_frame`.

    A word both spelt and taught is judged as the likelier of the two.
    """
    texts, found = graph.texts(path), []
    spans = [slice(span.start - first_frame, span.stop - first_frame) for span in path.spans]
    chains = [_best_chains(word, searched[span], graph) for word, span in zip(texts, spans, strict=True)]
    states = [next(iter(own.values())) for own in chains]
    for span, own, margin in zip(
        spans, chains, margins(path, states, searched, first_frame, graph), strict=True
    ):
        ways = (
            _evidence(scores.take(span), aligned, entry, margin, len(texts), graph)
            for entry, aligned in own.items()
        )
        found.append(max(ways, key=lambda way: way.log_odds(verifier)))
    return found


def _best_chains(word: str, scores: Floats, graph: DecodingGraph) -> dict[int, Ints]:
    """The word's best spelt entry and its taught one, the better first, with their state in each frame."""
    own = graph.chains_of(word)
    trellis = own.trellis(scores)
    totals, places = own.entry_scores(trellis), dict[bool, int]()
    for place in np.argsort(-totals)[: np.sum(totals > IMPOSSIBLE / 2)].tolist():
        places.setdefault(bool(graph.is_taught[own.entries[place]]), place)
    return {int(own.entries[place]): own.align(trellis, place) for place in places.values()}


def _evidence(
    scores: Scores, states: Ints, entry: int, margin: float, word_count: int, graph: DecodingGraph
) -> WordEvidence:
    """Of one entry, on just its own frames, with its state in each."""
    frames, taught = np.arange(len(states)), bool(graph.is_taught[entry])
    along = scores.states[frames, states]
    llrs: Floats = along - scores.filler
    firsts, gap = np.flatnonzero(np.diff(states, prepend=-1)), 0.0  # of each state
    if scores.fit and not taught:
        phone_states = states - graph.speech.taught_states
        llrs = scores.fit.goodness[frames, phone_states] + _USUAL_MISFIT_NATS
        gaps = scores.fit.gaps[frames, phone_states // STATES_A_PHONE]
        gap = np.minimum.reduceat(gaps, firsts[::STATES_A_PHONE]).max()
    pace = math.log(len(states) / graph.mean_frames[entry])
    features = WordFeatures(
        mean_llr=float(llrs.mean()),
        worst_llr=float(np.convolve(llrs, np.ones(_PHONE_FRAMES), "valid").min()) / _PHONE_FRAMES,
        mismatch=math.sqrt(-np.minimum(llrs, 0).sum()),
        missing_phone=math.log1p(gap),
        margin_nats=margin,
        clarity=math.log1p(scores.loop.mean()),
        haste=max(-pace, 0),
        slowness=max(pace, 0),
        log_frames=math.log(len(states)),
        log_words=math.log(word_count),
        lone=float(word_count == 1),
    )
    if taught:  # of several modalities, the one that fits best speaks for the word
        squares = (np.square(seen - centres[states]).mean() for seen, centres in scores.embeddings)
        features = features._replace(
            shortfall=float((along - scores.states.max(axis=1)).mean()),
            similarity=max(_similarity(one, states, firsts) for one in scores.embeddings),
            distance=math.log(min(squares) + 1e-6),
        )
    return WordEvidence(taught, features)


def _similarity(embedding: Embedding, states: Ints, firsts: Ints) -> float:
    """Noise shrinks and scatters a word's features, which costs only likelihood. Another word turns them."""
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
    voice = speech[: len(levels)] * levels
    return ContextFeatures(
        *(math.log1p(speech[part].sum()) for part in (before, slice(start, stop), after)),
        *(math.log1p(voice[part].sum()) for part in (before, after)),
        *(float(levels[part].max(initial=0)) for part in (before, after)),
    )


def joint_log_odds(each: Iterable[float]) -> float:
    """That all of some independent claims are true."""
    surprise = sum(max(-one, 0) + math.log1p(math.exp(-abs(one))) for one in each)
    return -surprise - math.log(-math.expm1(-max(surprise, 1e-12)))


def probability(log_odds: float) -> float:
    return (1 + math.tanh(log_odds / 2)) / 2
