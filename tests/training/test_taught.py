import numpy as np
import pytest

from lipwire.inputs import Use
from lipwire.recognition.clues import names, places
from lipwire_export.training.taught import fit_taught
from lipwire_export.training.trials import Kind, Outcome

FITS = places(Use.AUDIO, "worst.*")
COMMANDS, OTHERS = 1000, 300


def fitted(lost_share):
    """Commands, and untaught words that are three spreads worse in every clue."""
    clues = np.random.default_rng(0).normal(size=(COMMANDS + OTHERS, len(names(Use.AUDIO))))
    clues[COMMANDS:, FITS] -= 3
    outcomes = [Outcome(Kind.COMMAND, 0, None, ("on",), ("on",))] * COMMANDS
    outcomes += [Outcome(Kind.UNTAUGHT, 1, None, ("off",), ("on",))] * OTHERS
    return fit_taught(Use.AUDIO, outcomes, clues, np.ones(len(clues), bool), lost_share), clues[:COMMANDS]


@pytest.mark.parametrize(("lost_share", "cost"), [(0.0, 0.05), (0.12, 0.03), (0.4, 0.01)])
def test_a_model_that_is_hard_of_hearing_pays_less_to_keep_other_words_out(lost_share, cost):
    taught, commands = fitted(lost_share)
    assert np.mean(taught(commands) < 0) == pytest.approx(cost, abs=0.002)


def test_a_word_nearer_than_any_that_was_tried_is_refused_and_no_worse_fit_helps():
    taught, commands = fitted(0.0)
    near = np.zeros(commands.shape[1])
    near[FITS] = -1.3
    assert taught(near) < 0
    assert taught.weights[FITS].min() >= 0
