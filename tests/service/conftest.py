"""A real daemon in its own process, with a real subscriber."""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

from lipwire import Recognizer, Subscriber, load_model
from lipwire.bundled import DEMO_CLIP
from lipwire.devices.media import read_audio
from lipwire.inputs import SAMPLE_RATE
from lipwire.service import control
from support import LIPWIRE, ROOT

STAND_INS = shlex.join([sys.executable, "-S", str(ROOT / "tests/stand_ins.py")])


class Served:
    def __init__(self, folder, arguments):
        self.endpoint = f"ipc://{folder}/events"
        self.log = folder / "log"
        with self.log.open("w") as log:
            command = [*LIPWIRE, "serve", *map(str, arguments), "--bind", self.endpoint]
            self.process = subprocess.Popen(command, stderr=log)
        self.events = []
        self.subscriber = Subscriber(self.endpoint, max_age_s=60, on_notice=lambda _: None)

    def expect(self, kind, test=lambda _: True, *, within_s=30):
        """The next such event. Time limits go by when it was published, not by when we got to read it."""
        since_s = time.time()
        while event := self.subscriber.receive(since_s + within_s + 1 - time.time()):
            self.events.append(event)
            if event.type == kind and event.unix_s > since_s - 0.001 and test(event):
                assert event.unix_s - since_s <= within_s
                return event
        pytest.fail(f"no such {kind} in {within_s} s after {self.events[-3:]}\n{self.log.read_text()}")

    def ask(self, request):
        return control.ask(request, control.default_path(self.endpoint))

    def stop(self):
        """SIGTERM must end it within a second, and leave no child."""
        children = psutil.Process(self.process.pid).children(recursive=True)
        self.process.terminate()
        assert self.process.wait(1) == 0
        assert not [each for each in children if each.is_running() and each.status() != psutil.STATUS_ZOMBIE]
        assert "Traceback" not in self.log.read_text()


@pytest.fixture
def folder(monkeypatch):
    """Short enough for socket paths. Daemons keep their control sockets here, and stand-ins their flags."""
    with tempfile.TemporaryDirectory() as name:
        monkeypatch.setenv("XDG_RUNTIME_DIR", name)
        monkeypatch.setenv("STAND_IN", name)
        monkeypatch.setenv("PATH", f"{name}:{os.environ['PATH']}")
        Path(name, "rpicam-vid").write_text(f'#!/bin/sh\nexec {STAND_INS} rpicam-vid "$@"\n')
        Path(name, "rpicam-vid").chmod(0o755)
        yield Path(name)


@pytest.fixture
def serve(folder):
    daemons = []

    def start(*arguments):
        daemons.append(Served(Path(tempfile.mkdtemp(dir=folder)), arguments))
        return daemons[-1]

    yield start
    for daemon in daemons:
        daemon.subscriber.close()
        daemon.process.terminate()
        daemon.process.wait()


def commands_in(samples):
    stream = Recognizer(load_model("builtin")).stream()
    return [event for event in stream.feed(samples) + stream.finish() if event.type == "command"]


@pytest.fixture(scope="session")
def demo_commands():
    return commands_in(read_audio(DEMO_CLIP))


@pytest.fixture(scope="session")
def spoken(demo_commands, tmp_path_factory):
    """A raw file of 1.4 s with one command, which ends after 0.9 s: the demo's that best bears repeating."""
    sound = np.round(read_audio(DEMO_CLIP) * 16384).astype("<i2")
    stops = [round((command.end_s + 0.5) * SAMPLE_RATE) for command in demo_commands]
    best = max(
        (sound[stop - 22_400 : stop] for stop in stops),
        key=lambda excerpt: sum(command.confidence for command in commands_in(np.tile(excerpt, 12))),
    )
    path = tmp_path_factory.mktemp("spoken") / "command.raw"
    best.tofile(path)
    return path


@pytest.fixture
def talking_mic(spoken):
    """A microphone that hears the command again and again. It takes no notice of the stand-ins' flags."""
    return f"command:env -u STAND_IN {STAND_INS} mic {shlex.quote(str(spoken))}"
