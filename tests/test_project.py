"""Which files a command uses inside a project folder, and which it leaves alone."""

import json
import re
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from lipwire import InputError
from lipwire.bundled import BUILTIN_MODEL, DEMO_CLIP
from lipwire.daemon.config import load_config
from lipwire.grammar.spec import read_grammar
from lipwire.model.file import load_model
from lipwire_export import pipeline
from lipwire_export.data.background import BUNDLED_BACKGROUND
from support import LIPWIRE, invoke, lipwire


@pytest.fixture
def training(project, monkeypatch):
    """What `train` is given in a project with takes, a background and reviewed clips."""
    project.manifest.write_text(f"path,speaker,text\n{DEMO_CLIP},ana,stop\n")
    for folder in (project.background(), project.background(test=True), project.not_commands):
        folder.mkdir()
        shutil.copy(DEMO_CLIP, folder)
    calls = []

    def note(*arguments):
        calls.append(arguments[:4])
        return load_model("builtin")

    monkeypatch.setattr(pipeline, "train", note)

    def train(*arguments):
        messages = invoke("train", "--jobs", 1, *arguments).stderr
        return calls[-1], messages

    return train


def test_init_replaces_nothing(tmp_path):
    (tmp_path / "commands.toml").write_text("mine")
    assert json.loads(lipwire("init", tmp_path).stdout) == {"write": str(tmp_path / "board.toml")}
    assert (tmp_path / "commands.toml").read_text() == "mine"
    assert "a project already" in lipwire("init", tmp_path).stderr
    assert lipwire("init", tmp_path / "board.toml").returncode == 2


def test_every_line_that_the_templates_offer_is_valid(project):
    for path in (project.commands, project.config):
        path.write_text(re.sub(r"(?m)^# (\w+ = )", r"\1", path.read_text()))
    grammar, config = read_grammar(project.commands), load_config(project.config)
    assert grammar.wake and grammar.expressions and grammar.intents["switch"].require_lips
    assert Path(config.review.folder) == Path.cwd() / "review"


def test_train_takes_all_that_the_project_has_and_says_so(project, training):
    given, messages = training()
    heard = [BUNDLED_BACKGROUND, project.background(), project.not_commands]
    assert given == (project.manifest, project.run, project.commands, heard)
    assert "commands.toml, takes.csv, background, not-commands" in messages


def test_train_with_data_takes_nothing_from_the_project(project, training):
    assert training("takes.csv", "-o", "other")[0] == (project.manifest, Path("other"), None, [])
    with pytest.raises(InputError, match="-o RUN"):
        training("takes.csv")


def test_an_option_replaces_its_own_part_of_the_project(project, training):
    given, messages = training("--commands", "b.toml", "--background", "street")
    assert given[2:] == (Path("b.toml"), [Path("street"), project.not_commands])
    assert "this project's takes.csv, not-commands\n" in messages


def test_the_daemon_uses_the_board_file_only_when_given_no_model(project, serve, talking_mic):
    project.config.write_text(
        f'name = "shed"\nmodel = "model.lwm"\n[mic]\ndevice = {json.dumps(talking_mic)}'
    )
    stand_in = serve()
    assert (stand_in.expect("health").model, stand_in.expect("command").source) == ("builtin", "shed")
    assert "no model.lwm yet" in stand_in.log.read_text()
    shutil.copy(BUILTIN_MODEL, project.model)
    assert serve().expect("health").model == str(project.model.absolute())
    assert serve("model.lwm", "--mic", talking_mic).expect("health").source != "shed"


def test_a_project_installs_as_a_service(project, folder):
    shutil.copy(BUILTIN_MODEL, project.model)
    project.config.write_text(project.config.read_text().replace("# folder =", "folder ="))
    assert invoke("service", "install", "--root", folder).stdout
    installed = load_config(folder / "etc/lipwire/board.toml")
    assert Path(installed.model).read_bytes() == project.model.read_bytes()
    assert installed.review.folder in (folder / "etc/tmpfiles.d/lipwire.conf").read_text().split()
    assert not invoke("service", "install", "model.lwm", "--config", "board.toml", "--root", folder).stdout


def test_a_project_on_the_network(project):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        bind = f"tcp://127.0.0.1:{probe.getsockname()[1]}"
    for arguments in (("new", "laptop"), ("new", "board"), ("allow", "keys/laptop.key")):
        invoke("keys", *arguments)
    events = f'bind = "{bind}"\nsecret_key = "keys/board.key_secret"\nclient_keys = "keys/clients"'
    project.config.write_text(f'name = "shed"\n[events]\n{events}')
    with subprocess.Popen([*LIPWIRE, "serve", "--mic", "command:sleep 60"]) as daemon:
        try:
            keys = "--key", "keys/laptop.key_secret", "--server-key", "keys/board.key"
            assert (
                json.loads(lipwire("subscribe", *keys, "--count", 1, timeout=30).stdout)["source"] == "shed"
            )
            assert json.loads(lipwire("ctl", "status").stdout)["source"] == "shed"
        finally:
            daemon.terminate()


@pytest.mark.parametrize(
    ("command", "cure"),
    [
        ("export", "lipwire train"),
        ("inspect", "lipwire export"),
        ("evaluate", "lipwire export"),
        ("tune", "lipwire export"),
        ("service install --root . --dry-run", "lipwire export"),
    ],
)
def test_a_step_out_of_order_names_the_one_before(project, command, cure):
    with pytest.raises(InputError, match=cure):
        invoke(*command.split())


@pytest.mark.parametrize(
    ("command", "cure"), [("evaluate", "record --test"), ("tune", "record --background")]
)
def test_a_missing_recording_is_named(project, command, cure):
    shutil.copy(BUILTIN_MODEL, project.model)
    with pytest.raises(InputError, match=cure):
        invoke(command)


@pytest.mark.parametrize("command", ["record", "train", "export", "inspect", "evaluate", "tune", "review"])
def test_elsewhere_a_bare_command_points_to_init(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="lipwire init"):
        invoke(command)
