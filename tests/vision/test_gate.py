from dataclasses import replace

import numpy as np
import pytest

from lipwire.vision.gate import OffsetEstimator, estimate_offset_s, lips_match_sound, match_score


@pytest.fixture(scope="module")
def pairs(track, clips):
    return [(track(images), samples) for images, samples in clips]


def later(mouths, by_s):
    return [replace(mouth, time_s=mouth.time_s + by_s) for mouth in mouths]


def test_true_pairs_pass_at_any_time_volume_and_frame_rate(pairs):
    for mouths, samples in pairs:
        assert lips_match_sound(mouths, samples, 0)
        assert lips_match_sound(later(mouths[::2], 86_400), samples / 30, 86_400)


def test_other_words_are_mostly_blocked(pairs):
    passed = [
        lips_match_sound(mouths, sound, 0) for mouths, own in pairs for _, sound in pairs if sound is not own
    ]
    assert np.mean(passed) <= 0.2


def test_a_silent_face_is_blocked(pairs, track, resting):
    mouths = track(resting)
    assert not any(lips_match_sound(mouths, samples, 0) for _, samples in pairs)


def test_nothing_to_go_on_scores_nothing(pairs):
    mouths, samples = pairs[0]
    assert match_score([], samples, 0) == 0
    assert match_score(mouths[:1], samples, 0) == 0
    assert match_score(later(mouths, 10), samples, 0) == 0
    assert match_score([replace(mouth, quality=0) for mouth in mouths], samples, 0) == 0
    assert match_score(mouths, samples[:100], 0) == 0
    assert match_score(mouths, np.zeros_like(samples), 0) == 0


@pytest.mark.parametrize("offset_s", [-0.21, 0.14])
def test_an_offset_is_found_and_allowed_for(pairs, offset_s):
    mouths, samples = pairs[0]
    assert estimate_offset_s(later(mouths, offset_s), samples, 0) == pytest.approx(offset_s, abs=0.025)
    assert match_score(later(mouths, offset_s), samples, 0, offset_s) == pytest.approx(
        match_score(mouths, samples, 0)
    )


def test_the_running_offset_moves_only_when_sure(pairs):
    late, on_time, false = OffsetEstimator(), OffsetEstimator(), OffsetEstimator()
    history = []
    for index, (mouths, samples) in enumerate(pairs):
        late.add(later(mouths, 0.15), samples, 0)
        on_time.add(mouths, samples, 0)
        false.add(mouths, pairs[index - 1][1], 0)
        history.append(late.offset_s)
    assert history[:3] == [0, 0, 0]
    assert late.offset_s == pytest.approx(0.15, abs=0.02)
    assert on_time.offset_s == false.offset_s == 0
