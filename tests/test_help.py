"""Every command explains itself, and completes in a shell."""

import os
import shlex
import subprocess

import pytest
import typer
from typer.testing import CliRunner

from lipwire.cli.main import build_app
from support import LIPWIRE, program

APP = build_app()


def commands_under(command, path=()):
    yield path, command
    for name, inner in getattr(command, "commands", {}).items():
        yield from commands_under(inner, (*path, name))


COMMANDS = dict(commands_under(typer.main.get_command(APP)))
every_command = pytest.mark.parametrize("path", COMMANDS, ids=" ".join)


def completions(*words):
    line = {"COMP_WORDS": " ".join(["lipwire", *words]), "COMP_CWORD": str(len(words))}
    environment = {"_LIPWIRE_COMPLETE": "complete_bash", **line}
    return set(CliRunner().invoke(APP, prog_name="lipwire", env=environment).output.split())


@every_command
def test_help_shows_a_sentence_for_the_command_and_each_parameter(path):
    shown = " ".join(CliRunner().invoke(APP, [*path, "--help"], env={"COLUMNS": "400"}).output.split())
    for described in (COMMANDS[path], *COMMANDS[path].params):
        sentence = " ".join((described.help or "").split())
        assert sentence.endswith("."), described.name
        assert sentence in shown  # words in square brackets are easily lost as markup


@every_command
def test_the_shell_completes_the_command_and_its_options(path):
    options = {
        name for parameter in COMMANDS[path].params for name in parameter.opts if name.startswith("--")
    }
    assert options <= completions(*path, "--")
    if path:
        assert path[-1] in completions(*path[:-1], path[-1][:2])


def test_the_shell_completes_choices():
    assert completions("ctl", "r") == {"reload", "rollback"}
    assert completions("record", "--pace", "c") == {"countdown"}


def test_completion_installs_for_bash(tmp_path):
    script = f"{shlex.join(LIPWIRE)} --install-completion && source ~/.bashrc && complete -p lipwire"
    shown = subprocess.check_output([program("bash"), "-c", script], env=os.environ | {"HOME": str(tmp_path)})
    assert b"_lipwire_completion lipwire" in shown
