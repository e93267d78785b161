"""The decoder against brute force, and the same decoder online against offline."""

import itertools
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lipwire.grammar.graph import Arc
from lipwire.search.endpointer import ENDING_FRAMES, Endpointer
from lipwire.search.network import Network
from lipwire.search.segment import IMPOSSIBLE, SegmentScorer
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
    for word, found in enumerate(segments.entry_scores(trellis)):
        wanted = word_score(word, scores)
        assert found == pytest.approx(wanted, abs=1e-3) if np.isfinite(wanted) else found < IMPOSSIBLE / 2
        if np.isfinite(wanted):
            states = segments.align(trellis, word)
            moves = np.r_[np.diff(states), 1]
            transitions = np.log(np.where(moves, 1 - WORDS.stay[states], WORDS.stay[states]))
            assert (scores[np.arange(frames), states] + transitions).sum() == pytest.approx(wanted, abs=1e-3)


@given(st.integers(0, 10_000), st.integers(6, 9))
def test_free_ends_against_brute_force(seed, frames):
    scores, segments = random_scores(seed, frames), SegmentScorer(WORDS)
    starts, ends = np.random.default_rng(seed).normal(0, 3, (2, 3))
    for word, found in enumerate(segments.entry_scores(segments.trellis(scores, starts), ends)):
        wanted = max(
            starts[first] + word_score(word, scores[first : frames - 2 + last]) + ends[last]
            for first in range(3)
            for last in range(3)
        )
        assert found == pytest.approx(wanted, abs=1e-3)


def saying(*parts):
    """Scores for a list of words, and of numbers of background frames."""
    states = []
    for part in parts:
        word = None if isinstance(part, int) else WORDS.words.index(part)
        own = [] if word is None else WORDS.first_states[word] + np.arange(WORDS.state_counts[word])
        states += [-1] * part if word is None else list(np.repeat(own, 3))
    return np.where(np.array(states)[:, None] == np.arange(6), 4, -12).astype(np.float32)


def spot(scores, pause_frames=40, filler=None, open_finals=()):
    endpointer, found = (
        Endpointer(Network(ARCS, WORDS, word_penalty=3), FINALS, pause_frames, open_finals),
        [],
    )
    for first in range(0, len(scores), 4):
        if path := endpointer.advance(
            scores[first : first + 4], None if filler is None else filler[first : first + 4]
        ):
            found.append(("".join(WORDS.words[span.entry] for span in path.spans), path, endpointer.frame))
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


def talking(frames, *stretches):
    """The filler's scores, with other speech in these stretches of frames."""
    filler = np.zeros(frames, np.float32)
    for stretch in stretches:
        filler[slice(*stretch)] = 8
    return filler


def test_filler_may_come_before_a_phrase_but_not_inside_or_after():
    scores = saying(20, "a", 12, "b", 60)
    assert [text for text, _, _ in spot(scores, filler=talking(len(scores), (0, 20)))] == ["ab"]
    assert not spot(scores, filler=talking(len(scores), (26, 38)))
    assert not spot(scores, filler=talking(len(scores), (41, 60)))


def test_speech_may_follow_an_open_final_which_never_waits_for_the_pause():
    scores = saying(20, "a", 60)
    [(text, path, frame)] = spot(scores, filler=talking(len(scores), (26, 60)), open_finals=[1])
    assert text == "a" and frame - path.stop < ENDING_FRAMES + 4


def test_weeks_of_talk_do_not_overflow_the_scores():
    scores = saying(6000, "c", 20)
    filler = talking(len(scores), (0, 5990)) * 5000  # each frame stands for minutes
    [(text, path, _)] = spot(scores, filler=filler)
    assert (text, path.score) == ("c", spot(saying(8, "c", 20))[0][1].score)


def test_a_word_may_have_several_entries_that_share_states():
    tied = Vocabulary(("x", "x", "y"), np.array([2, 2, 1]), WORDS.stay, np.array([0, 1, 3, 1, 2]))
    decoder = Decoder(Network([Arc(0, 1, "x"), Arc(0, 1, "y")], tied))
    decoder.advance(np.where(np.array([3, 3, 1, 1])[:, None] == np.arange(6), 4, -12).astype(np.float32))
    assert [span[1:] for span in decoder.best_path(np.array([1])).spans] == [(1, 0, 4)]


@given(st.integers(0, 10_000))
def test_no_candidate_comes_sooner_than_was_promised(seed):
    scores = saying(5, "c", 30, "a", 9, "b", 60)
    scores += random_scores(seed, len(scores)) / 6
    endpointer, not_before, found = Endpointer(Network(ARCS, WORDS, word_penalty=3), FINALS, 40), 0, 0
    for row in scores:
        if endpointer.advance(row[None]):
            assert endpointer.frame >= not_before
            found += 1
        not_before = max(not_before, endpointer.frame + endpointer.frames_before_a_candidate())
    assert found == 2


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
