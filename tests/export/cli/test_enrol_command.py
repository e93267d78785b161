import csv
from pathlib import Path

import pytest
from msgspec.structs import replace

from lipwire.devices.media import read_audio
from lipwire.errors import InputError
from lipwire.model import codec
from lipwire.model.file import load_model, save_model
from lipwire.recordings.manifest import read_takes
from lipwire.speakers.voices import SpeakerNamer
from lipwire_export import pipeline
from lipwire_export.progress import Progress
from lipwire_export.training.options import Options
from support import data_set, lipwire


@pytest.fixture(scope="module")
def clips():
    takes = read_takes(data_set("speechocean"), "train")
    speakers = sorted({take.speaker for take in takes})[::17]
    return {
        name: [take.path for take in takes if take.speaker == speaker]
        for name, speaker in zip(("Ana", "Ben", "Cy"), speakers, strict=True)
    }


def manifest(path, clips):
    with path.open("w", newline="") as file:
        rows = [(clip, name, "") for name, own in clips.items() for clip in own[:6]]
        csv.writer(file).writerows([("path", "speaker", "text"), *rows])
    return path


def enrol(source, data=None, removed=(), output=None):
    return pipeline.enrol(Path(source), data, removed, output, Options(), Progress())


@pytest.fixture(scope="module")
def ana_and_ben(clips, tmp_path_factory):
    """The built-in words, with one intent kept for Ana."""
    folder = tmp_path_factory.mktemp("enrol")
    data = manifest(folder / "people.csv", {name: clips[name] for name in ("Ana", "Ben")})
    model = enrol("builtin", data, output=folder / "model.lwm")
    intents = model.grammar.intents | {"stop": replace(model.grammar.intents["stop"], speakers=("ana",))}
    return replace(model, grammar=replace(model.grammar, intents=intents))


@pytest.fixture
def run(ana_and_ben, tmp_path):
    save_model(ana_and_ben, tmp_path / pipeline.TRAINED_MODEL, quantise=False)
    return tmp_path


def test_people_come_and_go_and_the_words_stay(run, clips):
    done = lipwire("enrol", run, manifest(run / "new.csv", {"Cy": clips["Cy"]}), "--remove", "ben")
    assert done.returncode == 0, done.stderr
    model = load_model(run / pipeline.TRAINED_MODEL)
    assert sorted(model.voices.names) == ["Ana", "Cy"]
    for name in model.voices.names:
        assert SpeakerNamer(model.voices).name(read_audio(clips[name][-1])).nearest == name
    assert codec.encode(model.speech) == codec.encode(load_model("builtin").speech)


def test_a_known_name_is_enrolled_afresh_however_it_is_cased(run, clips):
    voices = enrol(run, manifest(run / "new.csv", {"ana": clips["Cy"]})).voices
    assert sorted(voices.names) == ["Ana", "Ben"]
    assert SpeakerNamer(voices).name(read_audio(clips["Cy"][-1])).nearest == "Ana"


@pytest.mark.parametrize(
    ("removed", "message"),
    [
        (["Ben", "Ana"], "intent 'stop' allows 'Ana'"),
        (["Dee"], "nobody called 'Dee'"),
        ([], "nothing to change"),
    ],
)
def test_a_refusal_changes_nothing(run, removed, message):
    before = (run / pipeline.TRAINED_MODEL).read_bytes()
    with pytest.raises(InputError, match=message):
        enrol(run, removed=removed)
    assert (run / pipeline.TRAINED_MODEL).read_bytes() == before


def test_silent_takes_do_not_cost_a_speaker_their_voice(run):
    soundfile = pytest.importorskip("soundfile")
    soundfile.write(run / "silence.wav", [0.0] * 16_000, 16_000)
    with pytest.raises(InputError, match="'Ben' hold no speech"):
        enrol(run, manifest(run / "new.csv", {"Ben": [run / "silence.wav"]}))
    assert "Ben" in load_model(run / pipeline.TRAINED_MODEL).voices.names


def test_builtin_is_never_changed():
    with pytest.raises(InputError, match="--output"):
        enrol("builtin", removed=["Ana"])
