"""The daemon end to end, with the builtin model."""

import json
import os
import resource
import shutil
import signal
import socket
import stat
import subprocess
import tempfile
import time
from contextlib import ExitStack, suppress

import numpy as np
import psutil
import pytest
import zmq
from msgspec.structs import replace

from lipwire import InputError, Recognizer, Subscriber, load_model
from lipwire.bundled import BUILTIN_MODEL, DEMO_CLIP
from lipwire.daemon.admission import raise_descriptor_limit
from lipwire.daemon.config import load_config
from lipwire.daemon.engine import Engine, load
from lipwire.daemon.launch import open_daemon
from lipwire.model.file import save_model
from lipwire.service import control
from support import LIPWIRE, lipwire


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def test_the_demo_shows_commands(demo_commands):
    result = lipwire("demo", "--fast")
    assert result.returncode == 0
    assert len(demo_commands) >= 3
    assert [event["text"] for event in json_lines(result.stdout)] == [each.text for each in demo_commands]


def test_a_replay_waits_for_a_plain_client_and_gives_it_what_the_stream_gives(folder, demo_commands):
    endpoint = f"ipc://{folder}/events"
    command = [*LIPWIRE, "serve", "builtin", "--replay", DEMO_CLIP, "--fast", "--bind", endpoint]
    with (
        subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as daemon,
        zmq.Context() as context,
        context.socket(zmq.SUB) as client,
    ):
        assert "waiting" in daemon.stderr.readline()
        time.sleep(0.5)
        client.connect(endpoint)
        client.subscribe("command.")
        assert daemon.wait(30) == 0
        for seq, expected in enumerate(demo_commands, 1):
            assert client.poll(5000)
            topic, body = client.recv_multipart()
            event = json.loads(body)
            assert topic.decode() == f"command.{expected.intent}."
            assert (event["seq"], event["source"]) == (seq, str(DEMO_CLIP))
            assert (event["start_s"], event["decided_s"]) == (expected.start_s, expected.decided_s)
    assert not list(folder.rglob("*.sock"))


def test_health_greets_each_subscriber_and_systemd_is_kept_informed(serve, talking_mic, folder, monkeypatch):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(folder / "notify"))
        systemd.settimeout(30)
        monkeypatch.setenv("NOTIFY_SOCKET", str(folder / "notify"))
        daemon = serve("--mic", talking_mic)
        assert [systemd.recv(99) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
    daemon.expect("command")
    health = daemon.expect("health", lambda health: health.ok)
    assert (health.streams, health.camera.state) == (("audio",), "off")
    assert "stop" in health.intents
    assert -60 < health.mic.level_db < health.mic.peak_db <= 0
    assert health.memory_mb > 20
    assert psutil.Process(daemon.process.pid).net_connections("inet") == []
    with Subscriber(daemon.endpoint) as newcomer:
        assert newcomer.receive(5).unix_s - health.unix_s < 0.9
    printed = lipwire("subscribe", daemon.endpoint, "--topic", "command.", "--count", 1, timeout=30)
    assert [event["type"] for event in json_lines(printed.stdout)] == ["command"]
    daemon.stop()


def test_muting(serve, talking_mic):
    daemon = serve("--mic", talking_mic, "--camera", "ribbon")
    daemon.expect("health", lambda health: health.ok)
    picture = daemon.ask(control.Picture()).picture
    assert (picture.jpeg[:2], picture.width, picture.height) == (b"\xff\xd8", 640, 480)
    assert lipwire("ctl", "mute").returncode == 0
    muted = daemon.expect("health", lambda health: health.muted)
    for request in (control.Picture(), control.Listen()):
        with pytest.raises(InputError, match="muted"):
            daemon.ask(request)
    daemon.ask(control.Mute(2))
    unmuted = daemon.expect("health", lambda health: not health.muted)
    assert daemon.expect("command").start_s > muted.stream_s + 1.8
    meanwhile = [each for each in daemon.events if muted.unix_s < each.unix_s < muted.unix_s + 2]
    assert {event.type for event in meanwhile} == {"health"}
    assert unmuted.stream_s > muted.stream_s + 1.8
    daemon.stop()


def test_reload_and_rollback(serve, talking_mic, folder):
    path = folder / "model.lwm"
    shutil.copy(BUILTIN_MODEL, path)
    daemon = serve(path, "--mic", talking_mic)
    first = daemon.expect("command")
    with pytest.raises(InputError, match="no earlier model"):
        daemon.ask(control.Rollback())

    path.write_bytes(BUILTIN_MODEL.read_bytes()[:-9])
    refused = lipwire("ctl", "reload")
    assert (refused.returncode, "damaged" in refused.stderr, "still running" in refused.stderr) == (
        2,
        True,
        True,
    )
    with pytest.raises(InputError, match="still running"):
        daemon.ask(control.Reload("x" * 5000))
    assert not daemon.expect("command").intent.startswith("new.")

    model = load_model("builtin")
    renamed = {f"new.{name}": intent for name, intent in model.grammar.intents.items()}
    save_model(replace(model, grammar=replace(model.grammar, intents=renamed)), path)
    daemon.ask(control.Reload())
    second = daemon.expect("command")
    assert (second.intent, second.boot) == (f"new.{second.text}", first.boot)
    assert second.start_s > first.end_s + 1
    daemon.ask(control.Rollback())
    assert not daemon.expect("command").intent.startswith("new.")


def test_a_daemon_killed_while_reloading_leaves_a_whole_model_and_can_start_again(serve, folder):
    path = shutil.copy(BUILTIN_MODEL, folder / "model.lwm")
    arguments = [path, "--mic", "command:true", "--control", folder / "control"]
    daemon = serve(*arguments)
    daemon.expect("health")
    with suppress(InputError):
        control.ask(control.Reload(), folder / "control", timeout_s=0.002)
    daemon.process.kill()
    daemon.process.wait()
    assert path.read_bytes() == BUILTIN_MODEL.read_bytes()
    serve(*arguments).expect("health")
    assert control.ask(control.Reload(), folder / "control").ok


def test_two_daemons_have_a_private_control_socket_each(serve, folder):
    daemons = [serve("--mic", "command:sleep 60") for _ in range(2)]
    boots = [daemon.expect("health").boot for daemon in daemons]
    assert [daemon.ask(control.Status()).health.boot for daemon in daemons] == boots
    assert [stat.S_IMODE(path.stat().st_mode) for path in folder.rglob("*.sock")] == [0o660] * 2
    with pytest.raises(InputError, match="several daemons"):
        control.find_daemon()
    daemons[0].stop()
    assert json.loads(lipwire("ctl", "status").stdout)["boot"] == boots[1]


def test_after_a_stall_old_sound_is_a_gap_and_no_old_command_is_fresh(serve, talking_mic):
    daemon = serve("--mic", talking_mic)
    daemon.expect("command")
    before = daemon.expect("health")
    daemon.process.send_signal(signal.SIGSTOP)
    time.sleep(4)
    daemon.process.send_signal(signal.SIGCONT)
    command = daemon.expect("command")
    assert (command.unix_s - before.unix_s) - (command.decided_s - before.stream_s) < 2
    assert daemon.expect("health").mic.lost_s > before.mic.lost_s + 2


def test_a_command_that_took_too_long_to_decode_is_rejected_as_late(folder, talking_mic, monkeypatch):
    def slowly(engine, item, now_s, feed=Engine.feed):
        events = feed(engine, item, now_s)
        time.sleep(0.6 * any(event.type == "command" for event in events))
        return events

    monkeypatch.setattr(Engine, "feed", slowly)
    (folder / "board.toml").write_text('[events]\nbind = "ipc://events"\nmax_late_s = 0.5')
    decided = []
    with open_daemon(load_config(folder / "board.toml", mic=talking_mic)) as daemon:
        daemon.observers.append(
            lambda event, _: event.type == "partial" or decided.append(event) or daemon.stop()
        )
        daemon.run()
    assert (decided[0].type, decided[0].reason) == ("rejected", "late")


def test_sound_that_waited_in_the_pipe_during_a_mute_is_not_heard_after_it(folder, talking_mic):
    def turn_for(seconds):
        until_s = time.monotonic() + seconds
        while time.monotonic() < until_s:
            daemon.turn()
            time.sleep(0.02)

    with open_daemon(load_config(mic=talking_mic, bind=f"ipc://{folder}/events")) as daemon:
        stream = daemon.engine.stream
        while stream.time_s < 0.3:
            turn_for(0.1)
        daemon.obey(control.Mute())
        daemon.turn()
        muted_s = stream.time_s
        time.sleep(1)  # as while a model loads
        daemon.obey(control.Unmute())
        turn_for(0.5)
        assert not stream.recent_sound(muted_s, muted_s + 0.9).any()
        assert stream.recent_sound(muted_s + 1, stream.time_s).any()


@pytest.mark.parametrize("lacking", ["ctl", "daemon"])
def test_ctl_finds_a_daemon_whichever_of_them_has_no_runtime_folder(folder, monkeypatch, lacking):
    def run_as(side):
        session.mkdir(exist_ok=True)
        monkeypatch.setenv("XDG_RUNTIME_DIR", str(session))
        if side == lacking:
            monkeypatch.delenv("XDG_RUNTIME_DIR")

    session, bind = folder / str(os.getuid()), f"ipc://{folder}/events"
    monkeypatch.setattr(control, "_SESSION_FOLDERS", folder)
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    run_as("daemon")
    with open_daemon(load_config(mic="command:sleep 60", bind=bind)):
        run_as("ctl")
        assert [control.find_daemon()] == [control.running_path(bind)] == list(folder.rglob("*.sock"))


def test_more_subscribers_than_descriptors_cost_only_the_last_comers(serve):
    limit, count = 1024, 1100
    raise_descriptor_limit()
    daemon = serve(
        "--mic",
        "command:sleep 60",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit)),
    )
    daemon.expect("health")
    with zmq.Context() as context, ExitStack() as crowd:
        context.max_sockets, context.linger = count, 0
        for _ in range(count):
            subscriber = crowd.enter_context(context.socket(zmq.SUB))
            subscriber.subscribe("")
            subscriber.connect(daemon.endpoint)
        daemon.expect("health", lambda _: "turned away" in daemon.log.read_text())
        for _ in range(3):
            daemon.expect("health")
            assert daemon.ask(control.Status()).ok


def test_nothing_heard_while_muted_reaches_the_stream(spoken):
    engine = Engine(load("builtin"), Recognizer(load_model("builtin")), has_sound=True, video_offset_s=None)
    engine.muted_until_s = 10
    assert engine.feed(np.fromfile(spoken, "<i2"), captured_s=8) == []
    assert engine.stream.time_s == 1.4
    assert not engine.stream.recent_sound(0, 1.4).any()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["serve", "nowhere.lwm"], "nowhere.lwm"),
        (["serve", "--replay", "nowhere.wav"], "nowhere.wav"),
        (["serve", "--mic", "none"], "nothing to listen to"),
        (["serve", "--fast"], "--replay"),
        (["ctl", "mute", "soon"], "seconds"),
        (["ctl", "status", "--control", "nowhere.sock"], "no daemon"),
        (["subscribe", "5556"], "not an endpoint"),
    ],
)
def test_bad_input_gets_one_message(folder, arguments, message):
    result = lipwire(*arguments, cwd=folder, timeout=60)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert message in result.stderr
