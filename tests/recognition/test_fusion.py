"""How the sound and the lips share a frame."""

import numpy as np
import pytest

from lipwire.recognition.acoustic import Scores, blend

SEEN = np.full((3, 2), -10.0)


def heard(loop, phones=4):
    return Scores(np.full((3, 2 + phones), 10.0), np.array(loop), np.zeros(3))


def test_the_sound_counts_only_as_far_as_a_voice_is_heard():
    drowned, faint, clear = blend(heard([0, 4, 20]), SEEN, audio_weight=0.75)[:, 0]
    assert drowned == -10 and drowned < faint < clear == pytest.approx(5)


def test_where_the_mouth_is_unseen_the_sound_is_all():
    assert (blend(heard([0, 4, 20]), SEEN, audio_weight=0.75, quality=np.zeros(3)) == 10).all()


def test_a_model_with_no_phone_loop_keeps_one_weight():
    assert blend(heard([0, 0, 0], phones=0), SEEN, audio_weight=0.75) == pytest.approx(np.full((3, 2), 5))
