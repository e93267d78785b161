"""What each released version stored still opens, and still hears what it heard."""

import csv
import shutil

import pytest

from lipwire import Recognizer, Use, load_model
from lipwire.devices.playback import recognize_file
from lipwire.model.file import dump_model, parse_model
from support import DATA, lipwire

RELEASED = DATA.parent / "released"


@pytest.fixture(params=["3e5d08a"])
def release(request):
    if not (RELEASED / request.param).is_dir():
        pytest.skip("needs the released samples beside the data sets")
    return RELEASED / request.param


def test_nine_clips_in_ten_give_the_same_command_and_speaker(release):
    with (release / "expected.csv").open() as file:
        rows = list(csv.DictReader(file))
    recognizers = {name: Recognizer(load_model(release / name)) for name in {row["model"] for row in rows}}
    same = 0
    for row in rows:
        events = recognize_file(recognizers[row["model"]], release / row["clip"], Use.BOTH)
        heard = [(event.text, event.speaker or "") for event in events if event.type == "command"]
        same += heard == [(row["text"], row["speaker"])]
    assert same >= 0.9 * len(rows)


def test_expressions_are_still_seen(release):
    events = recognize_file(
        Recognizer(load_model(release / "expressions.lwm")), release / "clips/smile.mp4", Use.BOTH
    )
    assert [event.name for event in events if event.type == "expression"] == ["smile"]


def test_a_migrated_model_is_saved_whole_in_the_new_format(release):
    content = dump_model(load_model(release / "lips.lwm"))
    assert dump_model(parse_model(content)) == content


def test_a_project_exports_its_old_run(release, tmp_path):
    shutil.copytree(release / "project", tmp_path / "project", copy_function=shutil.copyfile)
    (tmp_path / "project").chmod(0o755)
    lipwire("export", cwd=tmp_path / "project", check=True)
    old, new = (load_model(folder / "project/model.lwm") for folder in (release, tmp_path))
    assert (new.grammar, new.voices.names) == (old.grammar, old.voices.names)
