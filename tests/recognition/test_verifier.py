"""From features to log odds, a decision and a reason; and the threshold that a background sets."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from lipwire import Use
from lipwire.model.verifier import ContextFeatures, Logistic, WordFeatures
from lipwire.recognition.confidence import WordEvidence, joint_log_odds, probability
from lipwire.recognition.holes import Holes
from lipwire.recognition.rescoring import Hypothesis
from lipwire_export.training.calibration import MOST_RISE, calibrated
from lipwire_export.training.phones import bundled_verifier

VERIFIER = bundled_verifier(Use.AUDIO, light=False)
CLEAR = WordFeatures(
    mean_llr=2.8,
    worst_llr=2.5,
    mismatch=0,
    missing_phone=0,
    margin_nats=30,
    clarity=3,
    haste=0,
    slowness=0,
    log_frames=3,
    log_words=1.1,
    lone=0,
)
ALONE = ContextFeatures(*[0.0] * len(ContextFeatures._fields))
AFTER_TALK = ALONE._replace(speech_before=3, voice_before=2.5, level_before=1)


def heard(second=CLEAR, context=ALONE, interrupted=False):
    words = [WordEvidence(False, features) for features in (CLEAR, second, CLEAR)]
    return Hypothesis(None, ("turn", "lamp", "on"), Use.AUDIO, words, context, VERIFIER, interrupted)


@given(st.lists(st.floats(-20, 20), min_size=1, max_size=12))
def test_a_phrase_is_as_likely_as_all_its_words_together(each):
    assert probability(joint_log_odds(each)) == pytest.approx(math.prod(map(probability, each)), abs=1e-6)


def test_a_clear_phrase_is_accepted_and_sure():
    assert heard().accepted and heard().confidence > 0.9


@pytest.mark.parametrize(
    ("hypothesis", "objection"),
    [
        (heard(CLEAR._replace(worst_llr=-1.5, mismatch=2.5, missing_phone=2)), ("low_confidence", "lamp")),
        (heard(CLEAR._replace(margin_nats=1.0)), ("ambiguous", "lamp")),
        (
            heard(context=AFTER_TALK),
            ("inside_speech", None),
        ),
        (
            heard(context=ALONE._replace(speech_after=2.4, voice_after=2, level_after=1)),
            ("inside_speech", None),
        ),
        (heard(CLEAR._replace(margin_nats=0), AFTER_TALK), ("inside_speech", None)),
        (heard(interrupted=True), ("interrupted", None)),
    ],
)
def test_a_rejection_says_why(hypothesis, objection):
    assert not hypothesis.accepted and hypothesis.objection() == objection


@pytest.mark.parametrize(
    ("use", "light"), [(Use.AUDIO, False), (Use.AUDIO, True), (Use.LIPS, False), (Use.BOTH, False)]
)
def test_a_better_fit_never_lowers_the_odds_and_other_speech_never_raises_them(use, light):
    verifier = bundled_verifier(use, light=light)
    for words in (verifier.spelt, verifier.taught):
        assert all(words.weights.get(name, 0) >= 0 for name in ("mean_llr", "worst_llr", "similarity"))
        assert all(words.weights.get(name, 0) <= 0 for name in ("mismatch", "missing_phone", "distance"))
    assert verifier.unrivalled.weights["margin_nats"] > 0
    assert all(weight <= 0 for weight in verifier.alone.weights.values())


def test_an_unknown_feature_is_refused():
    with pytest.raises(ValueError, match="does not know"):
        type(VERIFIER)(
            Logistic({"luck": 1.0}, 0.0),
            VERIFIER.taught,
            VERIFIER.unrivalled,
            VERIFIER.alone,
            VERIFIER.calibration,
        )


@pytest.mark.parametrize(
    ("scores", "threshold", "seen"),
    [([-9, -3], 0, 0), ([8, -3], 0, 1), ([8, 0.5, 0.2], 0.6, 1), ([8, 8, 8], MOST_RISE, 3)],
    ids=["quiet", "within the budget", "raised to the budget", "raised no further"],
)
def test_a_background_only_raises_the_threshold(scores, threshold, seen):
    found = calibrated(replace(VERIFIER.calibration, threshold=0.0), scores, hours=1.5)
    assert (found.threshold, found.false_alarms_seen) == (pytest.approx(threshold), seen)


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(1, 9)), max_size=60))
def test_any_number_of_gaps_is_remembered(steps):
    holes, lost, at = Holes(), np.zeros(1200, bool), 0
    for heard_frames, lost_frames in steps:
        at += heard_frames + lost_frames
        holes.lose(at - lost_frames, at)
        lost[at - lost_frames : at] = True
    assert [holes.lost_within(frame, frame + 1) for frame in range(at + 2)] == lost[: at + 2].tolist()
