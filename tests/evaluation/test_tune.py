import json
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from msgspec.structs import replace
from scipy.stats import norm

from lipwire.bundled import DEMO_CLIP
from lipwire.errors import InputError
from lipwire.inputs import SAMPLE_RATE, Use
from lipwire.model.verifier import Calibration, proven_per_h
from lipwire_export.evaluation.room import Exposure
from lipwire_export.evaluation.tuning import retuned
from support import lipwire

# A threshold of 1 misses a tenth of these takes.
TRAINED = Calibration(1.0, 0.2, 2.0, 0, np.linspace(0.5, 5.5, 200, dtype=np.float32))


def room(hours, scores=()):
    return Exposure([hours * 3600], list(map(float, scores)))


def talk(hours, level):
    """A normal score each second, of which one an hour passes `level`."""
    shares = (np.arange(3600 * hours) + 0.5) / (3600 * hours)
    return room(hours, level + (norm.isf(shares) - norm.isf(1 / 3600)))


def tuned(exposure, per_h):
    calibrations, (account,) = retuned({Use.AUDIO: TRAINED}, {Use.AUDIO: exposure}, per_h)
    return calibrations[Use.AUDIO], account


@pytest.mark.parametrize("per_h", [0.01, 0.2, 10])
@pytest.mark.parametrize("exposure", [room(1 / 6), room(1 / 6, [-30, -22, -15, -9, -5, -2])])
def test_a_quiet_room_changes_nothing(exposure, per_h):
    calibration, account = tuned(exposure, per_h)
    assert calibration is TRAINED and account.change == "kept"


def test_one_false_alarm_is_enough_to_raise_it():
    calibration, account = tuned(room(1 / 6, [-5, 1.5]), 0.2)
    assert 1.5 < calibration.threshold < 2
    assert account.after.miss_percent > account.before.miss_percent == 10
    assert account.after.proven_per_h == pytest.approx(18, rel=0.02)


def test_harder_talk_raises_it_to_the_budget():
    calibration, _ = tuned(talk(4, level=2), 1)
    assert calibration.threshold == pytest.approx(2, abs=0.2) and calibration.false_alarms_seen <= 4


def test_easier_talk_lowers_it_only_with_the_hours_to_prove_the_budget():
    assert tuned(talk(1, level=-0.5), 1)[0] is TRAINED
    assert tuned(talk(4, level=-0.5), 1)[0].threshold == pytest.approx(-0.5, abs=0.2)


def test_it_never_falls_to_where_more_fired_than_the_budget_allows():
    exposure = talk(4, level=-0.5)
    exposure.add(room(0, [0.3] * 5))
    calibration, _ = tuned(exposure, 1)
    assert 0.3 < calibration.threshold < 1 and calibration.false_alarms_seen == 0


def test_a_threshold_that_would_deafen_the_model_is_refused():
    exposure = room(1, [25])
    exposure.alarms.append(SimpleNamespace(source="room.wav", start_s=61.0, confidence=0.99))
    with pytest.raises(InputError, match=r"real commands.*room\.wav at 61"):
        tuned(exposure, 0.2)


@pytest.mark.parametrize(("exposure", "rise"), [(room(1, [1.9]), 1), (talk(4, level=-0.5), 0)])
def test_with_no_face_both_follows_the_sound_up_and_never_down(exposure, rise):
    trained = {use: replace(TRAINED, threshold=1.0 if use is Use.AUDIO else 0.5) for use in Use}
    calibrations, _ = retuned(trained, {Use.AUDIO: exposure}, 0.9)
    assert (calibrations[Use.BOTH].threshold, calibrations[Use.LIPS].threshold) == pytest.approx(
        (0.5 + rise, 0.5)
    )


def test_the_proof_is_the_poisson_bound():
    assert [proven_per_h(count, 2) for count in (0, 1)] == pytest.approx([2.996 / 2, 4.744 / 2], rel=0.01)


def tune(model, background, *options):
    return lipwire(
        "tune", model, "--background", background, "--max-false-alarms-per-hour", 0.2, "--jobs", 1, *options
    )


def test_the_tuned_model_ignores_what_fired_before(eager, yes):
    assert '"command"' in lipwire("recognize", eager, yes).stdout
    assert json.loads(tune(eager, yes).stdout)["change"] == "raised"
    again = lipwire("recognize", eager, yes)
    assert again.returncode == 0 and '"command"' not in again.stdout


def test_silence_leaves_the_file_alone(eager, tmp_path):
    soundfile.write(tmp_path / "quiet.wav", np.zeros(60 * SAMPLE_RATE), SAMPLE_RATE)
    before = eager.read_bytes()
    assert json.loads(tune(eager, tmp_path / "quiet.wav").stdout)["change"] == "kept"
    assert eager.read_bytes() == before


def test_builtin_is_never_changed_in_place():
    done = tune("builtin", DEMO_CLIP)
    assert done.returncode == 2 and "-o" in done.stderr
