from dataclasses import replace

import numpy as np
import pytest

from lipwire.bundled import synchrony_model
from lipwire.features.lips import LipFrontEnd
from lipwire.vision.synchrony import Synchrony


@pytest.fixture(scope="module")
def pairs(track, clips):
    return [(track(images), samples) for images, samples in clips]


def watching(mouths, late_s=0.0, offset_s=0.0, check=None):
    check = check or Synchrony(synchrony_model(), None, 200, offset_s)
    for mouth in mouths:
        check.see(replace(mouth, time_s=mouth.time_s + late_s))
    return check


def test_true_pairs_pass_at_any_time_volume_and_frame_rate(pairs):
    for mouths, samples in pairs:
        assert watching(mouths).log_odds(samples, 0) > 2
        assert watching(mouths[::2], 86_400).passes(samples / 30, 86_400 * 50)


def test_a_bystander_is_not_believed(pairs):
    log_odds = [
        watching(mouths).log_odds(sound, 0) for mouths, own in pairs for _, sound in pairs if sound is not own
    ]
    assert np.quantile(log_odds, 0.9) < 0


def test_a_silent_face_is_blocked(pairs, track, resting):
    check = watching(track(resting))
    assert not any(check.passes(samples, 0) for _, samples in pairs)


def test_with_nothing_to_go_on_the_odds_are_even_and_nothing_passes(pairs):
    mouths, samples = pairs[0]
    for check, sound in [
        (watching([]), samples),
        (watching(mouths, 10), samples),
        (watching([replace(mouth, quality=0) for mouth in mouths]), samples),
        (watching(mouths), samples[:100]),
    ]:
        assert check.log_odds(sound, 0) == pytest.approx(0, abs=1e-9)
        assert not check.passes(sound, 0)


@pytest.mark.parametrize("late_s", [-0.2, 0.14])
def test_an_offset_is_found_and_allowed_for(pairs, late_s):
    mouths, samples = pairs[0]
    assert watching(mouths, late_s).estimate_offset_s(samples, 0) == pytest.approx(late_s, abs=0.025)
    allowed = watching(mouths, late_s, offset_s=late_s).log_odds(samples, 0)
    assert allowed == pytest.approx(watching(mouths).log_odds(samples, 0), abs=0.2)


def test_the_running_offset_moves_only_when_sure(pairs):
    late, on_time, false = (watching([], offset_s=None) for _ in range(3))
    history = []
    for index, (mouths, samples) in enumerate(pairs):
        start_s, start = 5 * index, 250 * index
        watching(mouths, start_s + 0.16, check=late).learn_offset(samples, start)
        watching(mouths, start_s, check=on_time).learn_offset(samples, start)
        watching(mouths, start_s, check=false).learn_offset(pairs[index - 1][1], start)
        history.append(late.offset_s)
    assert history[:2] == [0, 0]
    assert late.offset_s == pytest.approx(0.16, abs=0.025)
    assert on_time.offset_s == false.offset_s == 0


@pytest.mark.parametrize("pretrained", [False, True])
def test_the_answer_does_not_depend_on_the_lipreader(pairs, pretrained):
    (mouths, samples), model = pairs[0], synchrony_model()
    front_end = LipFrontEnd(np.eye(32 * 48, 3, dtype=np.float32), model.lips if pretrained else None)
    check = watching(mouths, check=Synchrony(model, front_end, 200))
    assert check.log_odds(samples, 0) == watching(mouths).log_odds(samples, 0)
    assert check.lips.features(0, 150).shape == (150, front_end.width)
