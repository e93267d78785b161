"""Fixtures: a real daemon in its own process with a real subscriber, microphones for it, and a project."""

import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

from lipwire import Recognizer, Subscriber, load_model, parts
from lipwire.bundled import DEMO_CLIP
from lipwire.devices.media import read_audio
from lipwire.inputs import SAMPLE_RATE
from lipwire.project import Project
from lipwire.service import control
from support import LIPWIRE, ROOT, program

STAND_INS = shlex.join([sys.executable, "-S", str(ROOT / "tests/stand_ins.py")])


class Served:
    def __init__(self, folder, arguments, **options):
        self.endpoint = f"ipc://{folder}/events"
        self.log = folder / "log"
        with self.log.open("w") as log:
            command = [*LIPWIRE, "serve", *map(str, arguments), "--bind", self.endpoint]
            self.process = subprocess.Popen(command, stderr=log, **options)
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
    """Short enough for socket paths. Daemons keep their sockets and state here, and stand-ins their flags."""
    with tempfile.TemporaryDirectory() as name:
        monkeypatch.setenv("XDG_RUNTIME_DIR", name)
        monkeypatch.setenv("XDG_STATE_HOME", name)
        monkeypatch.delenv("STATE_DIRECTORY", raising=False)
        monkeypatch.setenv("STAND_IN", name)
        monkeypatch.setenv("PATH", f"{name}:{os.environ['PATH']}")
        Path(name, "rpicam-vid").write_text(f'#!/bin/sh\nexec {STAND_INS} rpicam-vid "$@"\n')
        Path(name, "rpicam-vid").chmod(0o755)
        yield Path(name)


@pytest.fixture
def serve(folder):
    daemons = []

    def start(*arguments, place=None, **options):
        daemons.append(Served(place or Path(tempfile.mkdtemp(dir=folder)), arguments, **options))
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


class PulseAudio:
    """A private sound server, whose sink's monitor is the ALSA device `testmic`."""

    def __init__(self, folder):
        self._folder = folder
        self._server, self._players = None, []
        (folder / ".asoundrc").write_text("pcm.testmic { type pulse device mic.monitor }")

    def start(self):
        (self._folder / "pulse.socket").unlink(missing_ok=True)
        command = [program("pulseaudio"), "-n", "--exit-idle-time=-1", "--disable-shm", "--use-pid-file=no"]
        command += ["-L", "module-null-sink sink_name=mic rate=48000 norewinds=1"]
        command += ["-L", f"module-native-protocol-unix socket={self._folder}/pulse.socket auth-anonymous=1"]
        self._server = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        while subprocess.run([program("pactl"), "info"], capture_output=True).returncode:
            assert self._server.poll() is None
            time.sleep(0.05)

    def say(self, samples):
        """Start to play these, on top of whatever is playing."""
        raw = self._folder / f"{len(self._players)}.raw"
        np.round(samples * 32767).astype("<i2").tofile(raw)
        play = [program("paplay"), "--device=mic", "--raw", "--rate=16000", "--channels=1", "--format=s16le"]
        self._players.append(subprocess.Popen([*play, raw], stderr=subprocess.DEVNULL))

    def kill(self):
        for process in filter(None, (self._server, *self._players)):
            process.kill()
            process.wait()

    def freeze(self, frozen):
        self._server.send_signal(signal.SIGSTOP if frozen else signal.SIGCONT)


@pytest.fixture
def pulse(folder, monkeypatch):
    program("arecord")
    parts_folder = parts.location(parts.Part.FACE_MESH).parent
    monkeypatch.setenv("LIPWIRE_PARTS", str(parts_folder))  # or it would move with HOME
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("PULSE_SERVER", f"unix:{folder}/pulse.socket")
    server = PulseAudio(folder)
    yield server
    server.kill()


@pytest.fixture
def project(folder, monkeypatch):
    """A new project, as the working directory."""
    Project(folder / "project").create()
    monkeypatch.chdir(folder / "project")
    return Project()
