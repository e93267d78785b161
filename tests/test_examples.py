"""Each example, run as its first lines say."""

import asyncio
import os
import select
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest

from lipwire import load_model
from lipwire.bridges.actions import Runner, read_actions
from lipwire.bundled import DEMO_CLIP
from lipwire.daemon.config import EventSettings
from lipwire.daemon.publisher import Publisher
from lipwire.devices.media import read_audio
from lipwire.events import Command, Release
from support import ROOT, lipwire, program

EXAMPLES = ROOT / "examples"
# Runs an example with gpiozero's mock pins, each of which prints its changes.
MOCK_PINS = """
import runpy, sys
from gpiozero import Device
from gpiozero.pins.mock import MockFactory, MockPin

class LoudPin(MockPin):
    def _change_state(self, value):
        if changed := super()._change_state(value):
            print(self.info.name, bool(value), flush=True)
        return changed

Device.pin_factory = MockFactory(pin_class=LoudPin)
del sys.argv[0]
runpy.run_path(sys.argv[0])
"""


@contextmanager
def running(*command):
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout
        finally:
            process.kill()


@pytest.mark.parametrize("name", ["subscriber.py", "async_subscriber.py", "plain_pyzmq.py", "subscriber.mjs"])
def test_subscribers_print_the_demo_clips_commands(name, folder, demo_commands):
    runner, example = sys.executable, EXAMPLES / name
    if name.endswith(".mjs"):
        runner, modules = (
            program("node"),
            Path(os.environ.get("LIPWIRE_NODE_MODULES", EXAMPLES / "node_modules")),
        )
        if not (modules / "zeromq").is_dir():
            pytest.skip("needs `npm install` in examples/")
        (folder / "node_modules").symlink_to(modules.absolute())
        (example := folder / name).write_bytes((EXAMPLES / name).read_bytes())
    endpoint = f"ipc://{folder}/events"
    with running(runner, example, endpoint) as lines:
        lipwire(
            "serve", "builtin", "--replay", DEMO_CLIP, "--fast", "--bind", endpoint, check=True, timeout=60
        )
        assert demo_commands
        assert [next(lines).split()[0] for _ in demo_commands] == [
            command.intent for command in demo_commands
        ]


def test_commands_switch_a_pin(folder):
    pytest.importorskip("gpiozero")
    rest = {"text": "", "words": (), "speaker": None, "confidence": 1, "streams": ("audio",)}
    rest |= {"start_s": 0, "end_s": 0, "decided_s": 0}
    with (
        closing(Publisher(EventSettings(f"ipc://{folder}/events"), "shed")) as publisher,
        running(sys.executable, "-c", MOCK_PINS, EXAMPLES / "gpio_pin.py", publisher.endpoint) as changes,
    ):
        assert publisher.socket.poll(30_000)
        time.sleep(0.2)
        publisher.take_subscriptions()
        for device, state in (("lamp", "on"), ("heater", "on"), ("lamp", "off")):
            publisher.publish(Command(intent="switch", slots={"device": device, "state": state}, **rest))
        publisher.publish(Command(intent="stop", slots={}, **rest))
        expected = ["GPIO17 True", "GPIO27 True", "GPIO17 False", "GPIO27 False"]
        assert [next(changes).strip() for _ in expected] == expected


def test_an_embedded_stream_hears_the_demo_clip(demo_commands):
    pcm = np.round(read_audio(DEMO_CLIP) * 32768).astype("<i2").tobytes()
    lines = subprocess.check_output([sys.executable, EXAMPLES / "embed_stream.py"], input=pcm).decode()
    assert demo_commands
    assert [line.split()[0] for line in lines.splitlines()] == [command.intent for command in demo_commands]


def test_a_microphone_that_sounddevice_opens_is_heard(pulse, folder, spoken):
    pytest.importorskip("sounddevice")
    (folder / ".asoundrc").write_text("pcm.!default { type pulse device mic.monitor }")
    pulse.start()
    pulse.say(np.tile(np.fromfile(spoken, "<i2") / 32768, 40))
    with running(sys.executable, EXAMPLES / "microphone.py") as lines:
        assert select.select([lines], [], [], 50)[0]
        assert next(lines).split()[0] in load_model("builtin").grammar.intents


def test_the_actions_switch_a_pin_call_a_server_and_press_a_key(folder, capfd):
    calls = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            calls.append((self.path, self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    for name in ("pinctrl", "xdotool"):
        (folder / name).write_text(f'#!/bin/sh\necho {name} "$@"\n')
        (folder / name).chmod(0o755)
    program("curl")

    async def events():
        times = {"start_s": 0, "end_s": 0, "decided_s": 0}
        rest = {"text": "", "words": (), "speaker": None, "confidence": 1, "streams": (), **times}
        for device in ("lamp", "bench light"):
            yield Command(intent="switch", slots={"device": device, "state": "on"}, **rest)
        yield Release(name="smile", held_s=1.4, **times)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            text = (EXAMPLES / "actions.toml").read_text().replace(":8000", f":{server.server_port}")
            (folder / "actions.toml").write_text(text)
            asyncio.run(Runner(read_actions(folder / "actions.toml"), folder).run(events()))
        finally:
            server.shutdown()
    assert sorted(capfd.readouterr().out.splitlines()) == ["pinctrl set 17 op dh", "xdotool key Return"]
    assert sorted(calls) == [(f"/devices/{name}", b'{"state": "on"}') for name in ("bench%20light", "lamp")]
