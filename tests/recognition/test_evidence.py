import numpy as np
import pytest

from lipwire.inputs import Use
from lipwire.recognition import clues, evidence
from lipwire.search.viterbi import Path, Span

WORD = Path((Span(0, 0, 500, 525),), 0.0)
SYLLABLES = np.tile([1.0] * 6 + [0.001] * 4, 30)


def surroundings(earlier, commands=()):
    """Of a word of power 1, two quiet seconds after `earlier`."""
    powers = np.full(600, 0.001)
    powers[400 - len(earlier) : 400], powers[WORD.start : WORD.stop] = earlier, 1
    return evidence.surroundings(lambda start, stop: powers[start:stop], WORD, commands)


def test_talk_as_loud_as_the_word_counts_and_a_machine_or_faint_talk_does_not():
    assert surroundings(SYLLABLES).loud_talk == pytest.approx(0.45)
    assert surroundings(np.random.default_rng(0).uniform(0.7, 1.3, 300)).soft_talk == 0
    assert surroundings(SYLLABLES / 30).soft_talk == 0


def test_an_earlier_command_is_no_talk():
    assert surroundings(SYLLABLES[:40]).loud_talk > 0
    assert surroundings(SYLLABLES[:40], [Path((Span(0, 0, 360, 400),), 0.0)]).loud_talk == 0


def test_the_same_voice_after_a_word_shows_on_that_side_alone():
    silence = np.full(55, 4.0)
    silence[15:40] = silence[46:] = -4
    voice = evidence.same_voice(WORD, silence, WORD.start - 15)
    assert (voice.least_before, voice.during, voice.least_after) == (4, -4, -4)
    assert voice.either_side == voice.after < 0 < voice.just_after


def test_a_clue_is_found_by_name_for_each_sense():
    found = [clues.names(Use.BOTH)[place] for place in clues.places(Use.BOTH, "worst.margin", "*.floor")]
    assert found == ["worst.margin", "audio.floor", "lips.floor"]
