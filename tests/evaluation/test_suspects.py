import numpy as np
import pytest
from msgspec.structs import replace

from lipwire.inputs import Use
from lipwire.model.verifier import Logistic
from lipwire.recognition.judge import Examination, Trial
from lipwire_export.evaluation.suspects import Suspect, confused_words, suspect_takes
from lipwire_export.training.trials import Kind, Outcome


@pytest.fixture
def suspects(eager_model):
    fit_is_the_clue = Logistic(np.ones(1, np.float32), np.full(1, 1e9, np.float32), 0.0)
    verifier = replace(eager_model.speech.verifiers[Use.AUDIO], taught=fit_is_the_clue)
    return lambda outcomes: suspect_takes(outcomes, {one.source: one.said for one in outcomes}, verifier)


def heard(take, said, words, times=10, fit=3.0, kind=Kind.COMMAND):
    trial = Trial(None, Use.AUDIO, None, Examination(None, np.array([fit]), 50.0))
    return [Outcome(kind, take, trial, tuple(said.split()), tuple(words.split()))] * times


GOOD = [one for take, word in enumerate(["on", "off"] * 3) for one in heard(take, word, word)]


def test_a_take_of_another_word_is_named(suspects):
    outcomes = GOOD + heard(9, "on", "off")
    assert suspects(outcomes) == [Suspect(9, ("off",))]
    assert confused_words(outcomes, ()) == []


def test_a_take_of_no_taught_word_is_named(suspects):
    assert suspects(GOOD + heard(9, "on", "off", fit=-4)) == [Suspect(9, None)]


@pytest.mark.parametrize(
    "innocent",
    [
        heard(9, "on", "off", 4) + heard(9, "on", "on", 6),  # hard in noise
        heard(9, "on", "off", 1, fit=1),  # one doubtful hearing
        heard(9, "on", "off", fit=-1, kind=Kind.UNTAUGHT),  # its word was not on offer
        heard(9, "bin blue at z", "bin blue at s"),  # a sentence with one hard word
    ],
)
def test_an_innocent_take_is_not(suspects, innocent):
    assert suspects(GOOD + innocent) == []


def test_words_that_are_alike_are_blamed_and_not_their_takes(suspects):
    outcomes = GOOD + heard(8, "of", "off") + heard(9, "of", "off")
    assert suspects(outcomes) == []
    assert confused_words(outcomes, ()) == [("of", "off", 40.0)]
