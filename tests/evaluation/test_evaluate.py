import json
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

from lipwire.bundled import DEMO_CLIP
from lipwire.devices.playback import recognize_file
from lipwire.errors import InputError
from lipwire.events import Command
from lipwire.grammar.spec import Grammar, Intent
from lipwire.parts import face_parts
from lipwire.recognition.recognizer import Recognizer
from lipwire.recordings.manifest import Take
from lipwire_export.evaluation.conditions import Condition, Noise, View, parse_levels, parse_views
from lipwire_export.evaluation.evaluate import Plan, evaluate
from lipwire_export.evaluation.figures import figures_of
from lipwire_export.evaluation.footage import read_footage
from lipwire_export.evaluation.takes import Hearing
from lipwire_export.progress import Progress
from support import data_set, lipwire

CLEAN = Plan([], [None], Noise.MIXED)


def test_the_command_marks_test_rows_and_counts_false_alarms(eager, eager_model, yes, manifest, tmp_path):
    rows = [
        ("ana", "Yes", "test"),
        ("ben", "no", "test"),
        ("ben", '<b>"x"</b>', "test"),
        ("cy", "up", "train"),
    ]
    takes = [(yes.with_name(f"{number}.wav"), *row) for number, row in enumerate(rows)]
    for path, *_ in takes:
        path.write_bytes(yes.read_bytes())
    data = manifest(takes, ("path", "speaker", "text", "split"))
    options = "--background", DEMO_CLIP, "--snr", "-30", "--noise", "babble", "--jobs", 1
    done = lipwire("evaluate", eager, data, *options, cwd=tmp_path)
    assert done.returncode == 0, done.stderr

    results = json.loads(done.stdout)
    clean, drowned = results["conditions"]
    assert (clean["commands"], clean["hit_percent"], clean["wrong_percent"]) == (2, 50, 50)
    assert (clean["word_error_percent"], clean["untaught"], clean["untaught_accepted_percent"]) == (
        50,
        1,
        100,
    )
    assert 100 < clean["median_delay_ms"] < 1200
    assert (drowned["snr_db"], drowned["hit_percent"]) == (-30, 0)
    by_speaker = {one["speaker"]: one["hit_percent"] for one in results["speakers"] if one["snr_db"] is None}
    assert by_speaker == {"ana": 100, "ben": 0}
    fired = [one for one in recognize_file(Recognizer(eager_model), DEMO_CLIP) if isinstance(one, Command)]
    assert results["false_alarms"]["audio"]["count"] == len(fired) > 0

    page = (tmp_path / "evaluation.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;&#34;x&#34;&lt;/b&gt;" in page and "<b>" not in page
    assert page.count("<img") == 2 and 'class="matrix"' in page
    assert clean["counts"]["hit"] == [1, 2]
    for said in ("This model is not ready to use.", "It got 50% (1 of 2) of the commands right in quiet."):
        assert said in done.stderr and said in page


def test_a_take_needs_no_wake_word(eager_model, yes, manifest):
    model = replace(
        eager_model, grammar=Grammar("left", intents={"agree": Intent(("yes",))}, wake_window_s=0.5)
    )
    (hearing,) = evaluate(model, manifest([(yes, "", "yes")]), [], CLEAN, Progress()).hearings
    assert hearing.hit and np.isfinite(hearing.score)


def test_a_stream_that_the_model_lacks_is_refused(eager_model, yes, manifest):
    with pytest.raises(InputError, match="trained without video"):
        evaluate(
            eager_model, manifest([(yes, "", "yes")]), [], Plan([View.LIPS], [None], Noise.MIXED), Progress()
        )


def test_an_unreadable_take_is_named(eager_model, yes, manifest):
    yes.write_bytes(b"not sound")
    with pytest.raises(InputError, match=r"row 2.*yes\.wav"):
        evaluate(eager_model, manifest([(yes, "", "yes")]), [], CLEAN, Progress())


def test_naming_is_marked_apart_for_the_enrolled_and_for_strangers():
    answers = [("Ana", "ana"), ("ana", "ben"), ("ben", None), ("ben", "ben"), ("cy", "ana"), ("", "ana")]
    hearings = [
        Hearing(Take(Path(), who, ""), Condition(View.AUDIO, None), False, identified=True, named=named)
        for who, named in answers
    ]
    figures = figures_of(hearings, ["ana", "ben"])
    assert (figures.named_percent, figures.misnamed_percent, figures.strangers_named_percent) == (50, 25, 100)
    assert figures.hit_percent is None


def test_the_cover_hides_the_mouth_from_the_tracker():
    footage = read_footage(data_set("grid") / "video" / "bbaf2n.mp4", face_parts(), cover=True)
    assert np.mean([mouth.quality for mouth in footage.mouths]) > 0.9
    assert sum(mouth.quality for mouth in footage.covered_mouths) < 0.1 * len(footage.mouths)


def test_lists_are_read_as_people_type_them():
    assert parse_levels(["0, 10dB", "clean", "−5", "10"]) == [None, 10, 0, -5]
    assert parse_views(["Audio,lips", "audio"]) == [View.AUDIO, View.LIPS]


@pytest.mark.parametrize("level", ["loud", "nan", "1e9"])
def test_a_bad_level_is_refused(level):
    with pytest.raises(InputError, match=level):
        parse_levels([level])
