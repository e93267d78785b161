"""What `enrol` and `tune` decided outlives `train` and `export`."""

import shutil
from pathlib import Path

import pytest

from lipwire.bundled import BUILTIN_MODEL, DEMO_CLIP
from lipwire.devices.media import read_audio
from lipwire.errors import InputError
from lipwire.inputs import Use
from lipwire.model.file import load_model, save_model
from lipwire.recordings.manifest import read_takes
from lipwire.speakers.voices import SpeakerNamer
from lipwire_export.evaluation import tuning
from lipwire_export.evaluation.tuning import thresholds_of, with_thresholds
from support import data_set, invoke


@pytest.fixture(scope="module")
def clips():
    takes = read_takes(data_set("speechocean"), "train")
    speakers = sorted({take.speaker for take in takes})[::13]
    return {
        name: [take.path for take in takes if take.speaker == speaker]
        for name, speaker in zip(("Ana", "Ben", "Cy", "Dee"), speakers, strict=True)
    }


@pytest.fixture
def people(clips, tmp_path, monkeypatch):
    """A run and a model that know Ana and Ben, and a manifest for each person."""
    monkeypatch.chdir(tmp_path)
    for file, names in ({"takes": ("Ana", "Ben")} | {name: (name,) for name in clips}).items():
        rows = [f"{clip},{name},\n" for name in names for clip in clips[name][:3]]
        Path(f"{file}.csv").write_text("".join(["path,speaker,text\n", *rows]))
    retrain()


def retrain():
    invoke("train", "takes.csv", "-o", "run", "--background", DEMO_CLIP, "--jobs", 1)
    return export()


def export():
    invoke("export", "run", "-o", "model.lwm")
    return sorted(load_model("model.lwm").voices.names)


@pytest.mark.parametrize("edited", ["model.lwm", "run"])
def test_speakers_stay_added_and_removed(people, clips, edited):
    invoke("enrol", edited, "Cy.csv", "--remove", "ben")
    Path("Cy.csv").unlink()
    assert export() == retrain() == ["Ana", "Cy"]
    assert SpeakerNamer(load_model("model.lwm").voices).name(read_audio(clips["Cy"][-1])).nearest == "Cy"


def test_the_run_and_its_model_may_both_be_edited_and_the_later_decision_stands(people):
    invoke("enrol", "model.lwm", "Cy.csv", "--remove", "Ben")
    invoke("enrol", "run", "Dee.csv")
    assert export() == ["Ana", "Cy", "Dee"]
    invoke("enrol", "run", "Ben.csv", "--remove", "Dee")
    assert export() == ["Ana", "Ben", "Cy"]


def test_enrolled_speech_is_private_and_goes_with_its_speaker(people):
    invoke("enrol", "model.lwm", "Cy.csv")
    assert not Path("model.edits").stat().st_mode & 0o077
    invoke("enrol", "model.lwm", "--remove", "Cy")
    assert Path("model.edits").stat().st_size < 200


def test_damaged_edits_stop_the_export(people):
    invoke("enrol", "model.lwm", "--remove", "Ben")
    Path("model.edits").write_text("x")
    with pytest.raises(InputError, match=r"model\.edits: cannot be read"):
        export()
    assert load_model("model.lwm").voices.names == ("Ana",)


@pytest.mark.parametrize(("tuned", "retrained", "kept"), [(10, 9, 10), (10, 12, 12), (6, 7, 6), (6, 11, 9)])
def test_a_tuned_threshold_stays_unless_new_words_need_more(tmp_path, monkeypatch, tuned, retrained, kept):
    def train(threshold):
        save_model(
            with_thresholds(load_model(BUILTIN_MODEL), {Use.AUDIO: threshold}), Path("run/trained.lwm")
        )
        invoke("export", "run", "-o", "model.lwm")
        return thresholds_of(load_model("model.lwm"))[Use.AUDIO]

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tuning, "tune", lambda model, *_: (with_thresholds(model, {Use.AUDIO: tuned}), []))
    Path("run").mkdir()
    train(8)
    invoke("tune", "model.lwm", "-o", "model.lwm", "--background", DEMO_CLIP, "--jobs", 1)
    assert (train(8), train(retrained)) == (tuned, kept)


@pytest.mark.parametrize(
    "command", ["export run", "enrol run Cy.csv", f"tune builtin --background {DEMO_CLIP}"]
)
def test_no_other_file_is_replaced_by_a_model(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    Path("run").mkdir()
    shutil.copy(BUILTIN_MODEL, "run/trained.lwm")
    Path("Cy.csv").write_text("path,speaker,text\n")
    with pytest.raises(InputError, match=r"Cy\.csv: is not a model"):
        invoke(*command.split(), "-o", "Cy.csv")
    assert Path("Cy.csv").read_text() == "path,speaker,text\n"
