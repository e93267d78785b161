"""Helpers for tests that need real data, system programs or the command line."""

import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings
from typer.testing import CliRunner

from lipwire.cli.main import build_app

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("LIPWIRE_DATA", ROOT.parent / "shared" / "data"))
LIPWIRE = [sys.executable, "-m", "lipwire"]
AWKWARD_WORDS = ('<b>"x"</b>', "a/#", "../x", "=1+1")  # markup, a topic, a path and a formula
fuzzed = settings(
    max_examples=int(os.environ.get("LIPWIRE_FUZZ_ROUNDS", 300)),
    derandomize=True,
    deadline=None,
    database=None,
)


def data_set(name):
    if not (DATA / name).is_dir():
        pytest.skip(f"needs the {name} data set; set LIPWIRE_DATA")
    return DATA / name


def program(name):
    return shutil.which(name) or pytest.skip(f"needs the {name} program")


def lipwire(*arguments, **options):
    return subprocess.run([*LIPWIRE, *map(str, arguments)], capture_output=True, text=True, **options)


def invoke(*arguments):
    """A command in this process, where bad input raises InputError."""
    return CliRunner().invoke(build_app(), list(map(str, arguments)), catch_exceptions=False)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
