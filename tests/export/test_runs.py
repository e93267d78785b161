"""The run folder: when its model is out of date, and what training leaves alone."""

import json
import resource
import shutil
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import soundfile

from lipwire.bundled import DEMO_CLIP
from lipwire.devices.media import read_audio, read_loudest
from lipwire.errors import InputError
from lipwire.inputs import SAMPLE_RATE
from lipwire.recordings.manifest import Take, append_take, read_takes
from lipwire_export.data.background import BUNDLED_BACKGROUND, load_background
from support import data_set, invoke, lipwire

COMMANDS = '[intents.a]\nsay = ["zero", "seven"]\n'
UNIX_ONLY = ("fcntl", "grp", "pty", "pwd", "resource", "syslog", "termios", "tty")
TRAIN = ("train", "--light", "--trainer", "em", "--refine", "none", "--jobs", 1, "--background", "talk.wav")


def without_unix(*arguments, **options):
    """The standard library and joblib choose by platform, so they are loaded before the modules go."""
    script = (
        "import sys, joblib, subprocess\n"
        f"sys.modules.update(dict.fromkeys({UNIX_ONLY}))\n"
        "from lipwire.cli.main import main; main()"
    )
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **options)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A project with no split column, trained as on Windows, with a file of the user's in its way."""
    folder = tmp_path_factory.mktemp("trained")
    without_unix("init", folder, check=True)
    (folder / "commands.toml").write_text(COMMANDS)
    takes = read_takes(data_set("fsdd"), "train")
    rows = [
        f"{t.path},ana,{t.text}\n" for t in takes if t.speaker == "george" and t.text in ("zero", "seven")
    ]
    (folder / "takes.csv").write_text("".join(["path,speaker,text\n", *rows]))
    soundfile.write(folder / "talk.wav", read_audio(BUNDLED_BACKGROUND)[: 100 * SAMPLE_RATE], SAMPLE_RATE)
    (folder / "run/checkpoints").mkdir(parents=True)
    (folder / "run/checkpoints/mine.checkpoint").write_text("mine")
    for command in (TRAIN, ["export"]):
        done = without_unix(*command, cwd=folder)
        assert done.returncode == 0, done.stderr
    return folder


@pytest.fixture
def moved(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(trained, tmp_path / "moved"))


def test_training_deletes_only_its_own_checkpoints(trained):
    assert [path.name for path in (trained / "run/checkpoints").iterdir()] == ["mine.checkpoint"]


@pytest.mark.parametrize(
    "command",
    [
        "--help",
        "inspect",
        f"recognize model.lwm {DEMO_CLIP}",
        f"tune --background {DEMO_CLIP} --jobs 1",
        "review . --player true",
    ],
)
def test_the_offline_commands_need_no_unix_module(moved, command):
    done = without_unix(*command.split())
    assert done.returncode == 0, done.stderr


def test_a_board_command_says_that_it_needs_linux(moved):
    assert "runs only on Linux" in without_unix("serve", "--mic", "command:true", timeout=60).stderr


def fail_to_train():
    with pytest.raises(InputError):
        invoke("train", "missing.csv", "-o", "run", "--jobs", 1)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (
            lambda: Path("commands.toml").write_text(COMMANDS + 'speakers = ["ana"]'),
            r"commands\.toml has changed",
        ),
        (lambda: append_take(Path("takes.csv"), Take(DEMO_CLIP, "ana", "zero")), r"takes\.csv have changed"),
        (fail_to_train, "did not finish"),
    ],
)
def test_an_old_model_is_exported_only_on_request(moved, change, reason):
    Path("model.lwm").unlink()
    change()
    with pytest.raises(InputError, match=reason):
        invoke("export", "run", "-o", "model.lwm")
    assert not Path("model.lwm").exists()
    invoke("export", "--stale")
    assert Path("model.lwm").exists()


def test_a_run_that_names_no_sources_is_held_to_the_projects_commands(moved):
    Path("run/trained.json").unlink()
    invoke("export")
    Path("commands.toml").write_text('[intents.a]\nsay = ["zero"]\n')
    with pytest.raises(InputError, match="has changed"):
        invoke("export")


def test_a_comment_or_a_missing_manifest_makes_nothing_old(moved):
    Path("commands.toml").write_text(f"# mine\n{COMMANDS}")
    Path("takes.csv").unlink()
    assert "Wrote" in invoke("export").stderr


def test_training_takes_are_never_scored(moved):
    evaluate = "evaluate", "model.lwm", "takes.csv", "--background", "talk.wav", "--jobs", 1
    with pytest.raises(InputError, match="trained on every take"):
        invoke(*evaluate)
    unheard = next(take for take in read_takes(data_set("fsdd"), "test") if take.text == "zero")
    append_take(Path("takes.csv"), unheard)
    done = without_unix(*evaluate)
    assert {one["commands"] for one in json.loads(done.stdout)["conditions"]} == {1}
    assert "1 of 1 background files are left out" in done.stderr


def test_no_speakers_cannot_go_with_a_speakers_rule(moved):
    Path("commands.toml").write_text(COMMANDS + 'speakers = ["ana"]')
    with pytest.raises(InputError, match="--no-speakers enrols nobody"):
        invoke(*TRAIN, "--no-speakers")


@pytest.mark.parametrize("room_kb", [100, 1500])
def test_a_full_disk_gets_one_message_and_costs_no_model(moved, room_kb):
    before = Path("run/trained.lwm").read_bytes()
    done = lipwire(*TRAIN, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, [1000 * room_kb] * 2))
    assert done.returncode == 2 and "Free some space" in done.stderr and "Traceback" not in done.stderr
    assert Path("run/trained.lwm").read_bytes() == before


@pytest.mark.parametrize(
    "read", [lambda path: load_background([path], path.parent), lambda path: read_loudest(path, 48)]
)
def test_memory_does_not_follow_the_length_of_a_file(tmp_path, read):
    minutes = 20
    noise = np.random.default_rng(0).integers(-999, 999, 60 * SAMPLE_RATE, np.int16)
    soundfile.write(tmp_path / "long.wav", np.tile(noise, minutes), SAMPLE_RATE)
    read(tmp_path / "long.wav")  # imports are not the file's doing
    tracemalloc.start()
    read(tmp_path / "long.wav")
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < minutes * noise.nbytes / 2


def test_the_loudest_parts_come_in_their_order(tmp_path):
    tone = np.sin(np.arange(6 * SAMPLE_RATE))
    soundfile.write(tmp_path / "a.wav", np.outer([0.1, 0.5, 0.2, 0.9], tone).ravel(), SAMPLE_RATE)
    assert read_loudest(tmp_path / "a.wav", 12).reshape(2, -1).max(axis=1) == pytest.approx([0.5, 0.9], 0.01)
