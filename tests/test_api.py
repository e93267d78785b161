"""The public names, and the Python in the docs."""

import os
import re
import subprocess
import sys
from typing import get_args, get_type_hints

import numpy as np
import pytest

import lipwire
import lipwire_export
from lipwire.bundled import DEMO_CLIP
from lipwire.devices.media import read_audio
from lipwire.devices.writer import wav_bytes
from lipwire.inputs import SAMPLE_RATE
from support import ROOT
from support import lipwire as run_lipwire

BLOCKS = [
    block
    for page in ("python.md", "events.md")
    for block in re.findall(r"^```python\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.M | re.S)
]


def documented(word):
    [block] = [block for block in BLOCKS if word in block]
    return block


def test_every_public_name_loads_and_every_kind_of_event_is_one():
    public = [getattr(lipwire, name) for name in lipwire.__all__]
    for kind in get_args(lipwire.AnyEvent):
        assert kind in public
        [literal] = get_args(get_type_hints(kind)["type"])
        assert get_args(literal) == (kind.__struct_config__.tag,)


def test_the_version_is_printed():
    assert run_lipwire("--version").stdout == f"lipwire {lipwire.__version__}\n"


def test_the_embedding_example_runs():
    assert subprocess.check_output([sys.executable, "-c", documented("Recognizer(")], text=True) == "[]\n"


def test_importing_the_training_api_loads_no_numerical_library():
    check = "import sys; from lipwire_export import train, export; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


def test_train_and_export_take_plain_strings(tmp_path, monkeypatch, demo_commands):
    monkeypatch.chdir(tmp_path)
    sentence = read_audio(DEMO_CLIP)[round(demo_commands[-1].end_s * SAMPLE_RATE) :]
    (tmp_path / "ana.wav").write_bytes(wav_bytes(np.tile(sentence, 3)))
    (tmp_path / "takes.csv").write_text("path,speaker,text\nana.wav,ana,\n")
    with pytest.raises(lipwire.InputError, match="trainer"):
        lipwire_export.train("takes.csv", "run", trainer="annealing")
    lipwire_export.train("takes.csv", "run", background=str(DEMO_CLIP.parent), trainer="em", seed=7, jobs=1)
    lipwire_export.export("run", "model.lwm")
    model = lipwire.load_model("model.lwm")
    assert (model.voices.names, model.provenance.seed) == (("ana",), 7)


def test_typed_commands_are_trained_with_no_recordings(tmp_path):
    (tmp_path / "commands.toml").write_text('[intents.halt]\nsay = ["stop"]')
    lipwire_export.train(None, tmp_path / "run", commands=tmp_path / "commands.toml", jobs=1)
    lipwire_export.export(tmp_path / "run", tmp_path / "model.lwm")
    stream = lipwire.Recognizer(lipwire.load_model(tmp_path / "model.lwm")).stream()
    events = stream.feed(read_audio(DEMO_CLIP)) + stream.finish()
    assert [event.intent for event in events if event.type == "command"] == ["halt"]


def test_the_documented_patterns_pass_strict_mypy_and_a_wrong_field_does_not(tmp_path):
    programs = [*BLOCKS, *(path.read_text() for path in sorted((ROOT / "examples").glob("*.py")))]
    wrong = "from lipwire import Subscriber\nfor one in Subscriber(topics=['command.']): one.held_s"
    for number, program in enumerate([wrong, *programs]):
        (tmp_path / f"program{number}.py").write_text(program)
    options = ["--strict", "--follow-imports=silent", "--ignore-missing-imports", "--no-error-summary"]
    errors = subprocess.run(
        [sys.executable, "-m", "mypy", *options, "--config-file=", "."],
        cwd=tmp_path,
        env=os.environ | {"MYPYPATH": os.pathsep.join(str(ROOT / name) for name in ("edge", "export"))},
        capture_output=True,
        text=True,
    ).stdout
    assert [line.partition(":")[0] for line in errors.splitlines()] == ["program0.py"], errors
