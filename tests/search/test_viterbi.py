"""The decoder against brute force, and the same decoder online against offline."""

import itertools
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lipwire.grammar.graph import Arc
from lipwire.search.network import Network
from lipwire.search.segment import IMPOSSIBLE, SegmentScorer
from lipwire.search.spotter import ENDING_FRAMES, Spotter
from lipwire.search.tokens import HISTORY_FRAMES
from lipwire.search.viterbi import Decoder
from lipwire.search.vocabulary import Vocabulary

WORDS = Vocabulary(("a", "b", "c"), np.array([2, 1, 3]), np.array([0.3, 0.6, 0.5, 0.7, 0.4, 0.2], np.float32))
# a, a b, a b b ..., or c
ARCS = [Arc(0, 1, "a"), Arc(1, 1, "b"), Arc(0, 2, "c")]
FINALS = [1, 2]


def word_score(word, scores):
    """The best of every way to share the frames among the word's states."""
    first, count = WORDS.first_states[word], WORDS.state_counts[word]
    best = -np.inf
    for cuts in itertools.combinations(range(1, len(scores)), count - 1):
        total = 0.0
        for state, (start, stop) in enumerate(itertools.pairwise((0, *cuts, len(scores))), first):
            stay = WORDS.stay[state]
            total += scores[start:stop, state].sum() + (stop - start - 1) * np.log(stay) + np.log(1 - stay)
        best = max(best, total)
    return best


def every_path(scores, node=0, frame=0):
    """(score, words) of every placing of every phrase, with free pauses."""
    if node in FINALS:
        yield 0.0, ()
    arcs = [arc for arc in ARCS if arc.source == node]
    for arc, (start, stop) in itertools.product(
        arcs, itertools.combinations(range(frame, len(scores) + 1), 2)
    ):
        word = WORDS.words.index(arc.word)
        own = word_score(word, scores[start:stop]) - np.log(len(arcs))
        for rest, words in every_path(scores, arc.target, stop):
            yield own + rest, ((word, start, stop), *words)


def random_scores(seed, frames):
    return np.random.default_rng(seed).normal(0, 3, (frames, 6)).astype(np.float32)


@given(st.integers(0, 10_000), st.integers(2, 7))
def test_the_best_path_is_the_best_of_all(seed, frames):
    scores, decoder = random_scores(seed, frames), Decoder(Network(ARCS, WORDS))
    decoder.advance(scores)
    path = decoder.best_path(np.array(FINALS))
    by_words = {words: score for score, words in every_path(scores)}
    assert path.score == pytest.approx(max(by_words.values()), abs=0.05)
    assert by_words[tuple(span[1:] for span in path.spans)] == pytest.approx(path.score, abs=0.05)


@given(st.integers(0, 10_000), st.integers(1, 8))
def test_fixed_ends_against_brute_force(seed, frames):
    scores, segments = random_scores(seed, frames), SegmentScorer(WORDS)
    trellis = segments.trellis(scores)
    for word, found in enumerate(segments.word_scores(trellis)):
        wanted = word_score(word, scores)
        assert found == pytest.approx(wanted, abs=1e-3) if np.isfinite(wanted) else found < IMPOSSIBLE / 2
        if np.isfinite(wanted):
            states = segments.align(trellis, word)
            moves = np.r_[np.diff(states), 1]
            transitions = np.log(np.where(moves, 1 - WORDS.stay[states], WORDS.stay[states]))
            assert (scores[np.arange(frames), states] + transitions).sum() == pytest.approx(wanted, abs=1e-3)


def saying(*parts):
    """Scores for a list of words, and of numbers of background frames."""
    states = []
    for part in parts:
        word = None if isinstance(part, int) else WORDS.words.index(part)
        own = [] if word is None else WORDS.first_states[word] + np.arange(WORDS.state_counts[word])
        states += [-1] * part if word is None else list(np.repeat(own, 3))
    return np.where(np.array(states)[:, None] == np.arange(6), 4, -12).astype(np.float32)


def spot(scores, pause_frames=40):
    network = Network(ARCS, WORDS, word_penalty=3)
    ceilings = np.array([np.inf] * 5 + [0], np.float32)
    spotter, found = Spotter(network, FINALS, pause_frames, ceilings), []
    for first in range(0, len(scores), 4):
        if path := spotter.advance(scores[first : first + 4]):
            found.append(
                ("".join(WORDS.words[span.word] for span in path.spans), path, spotter.decoder.frame)
            )
    return found


@given(st.integers(0, 3 * HISTORY_FRAMES), st.integers(0, 10_000))
def test_online_finds_what_offline_finds(lead, seed):
    scores = saying(5, "a", 7, "b", 12, "b", 60)
    scores += random_scores(seed, len(scores)) / 6
    offline = Decoder(Network(ARCS, WORDS, word_penalty=3))
    offline.restart(lead)
    offline.advance(scores)
    [(text, path, _)] = spot(np.vstack((saying(lead + 1)[1:], scores)))
    assert (text, path) == ("abb", offline.best_path(np.array(FINALS)))


def test_a_phrase_that_could_go_on_waits_for_the_pause():
    [(_, closed, closed_at), (_, open_, open_at)] = spot(saying(8, "c", 60, "a", 60))
    assert ENDING_FRAMES <= closed_at - closed.stop < ENDING_FRAMES + 4
    assert 40 <= open_at - open_.stop < 44


def test_noise_like_a_words_last_sound_does_not_draw_it_out():
    scores = saying(8, "c", 60)
    scores[17:, 5] = 3
    [(_, path, _)] = spot(scores)
    assert path.stop <= 17


def test_a_long_pause_ends_the_phrase():
    assert [text for text, _, _ in spot(saying("a", 30, "b", 60))] == ["ab"]
    assert [text for text, _, _ in spot(saying("a", 50, "b", 60))] == ["a"]
    assert [text for text, _, _ in spot(saying("a", 50, "b", 90), pause_frames=70)] == ["ab"]


def test_talk_that_never_ends_costs_no_memory_and_does_not_deafen():
    endless = np.vstack([saying("a"), *[saying("b", 6)] * 300, saying(60, "c", 20)])
    tracemalloc.start()
    found = spot(endless)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [text for text, _, _ in found] == ["c"]
    assert peak_bytes < 100_000
