"""A command that writes a model is killed at each of its dealings with that folder in turn."""

import itertools
import shutil
import signal
import subprocess
import sys

import pytest

from lipwire.bundled import BUILTIN_MODEL
from lipwire.model.file import load_model

# Before a call that names the folder, and again just after it.
DOOMED = """
import os, signal, sys
from lipwire.cli.main import main
folder, left = sys.argv.pop(1), [int(sys.argv.pop(1))]
def count(*_):
    sys.setprofile(None)
    left[0] -= 1
    if left[0] < 0:
        os.kill(os.getpid(), signal.SIGKILL)
def watch(event, arguments):
    changes = event in ("os.rename", "os.remove", "os.truncate") or (event == "open" and arguments[2] & 3)
    if changes and folder in str(arguments[0]):
        count()
        sys.setprofile(count)
sys.addaudithook(watch)
main()
"""


@pytest.mark.parametrize("command", ["export", "tune"])
def test_a_kill_leaves_the_old_model_or_the_new(command, eager, yes, tmp_path):
    run, model = tmp_path / "run", tmp_path / "models" / "model.lwm"
    for folder in run, model.parent:
        folder.mkdir()
    shutil.copy(BUILTIN_MODEL, run / "trained.lwm")
    arguments = {
        "export": [run, "-o", model],
        "tune": [model, "--background", yes, "--max-false-alarms-per-hour", "0.2", "--jobs", "1"],
    }[command]
    left_behind = []
    for steps in itertools.count():
        shutil.copy(eager, model)
        doomed = [sys.executable, "-c", DOOMED, model.parent, str(steps), command, *arguments]
        status = subprocess.run(doomed, capture_output=True).returncode
        if status != -signal.SIGKILL:
            break
        left_behind.append(model.read_bytes())
    assert status == 0 and load_model(model)
    assert set(left_behind) == {eager.read_bytes(), model.read_bytes()}
    assert len(set(left_behind)) == 2
