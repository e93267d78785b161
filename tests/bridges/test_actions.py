"""Actions files, and the programs that they run."""

import asyncio
import json
import logging
import subprocess
import sys
import time

import psutil
import pytest

from lipwire import Command, Expression, Health, InputError, Release, Wake
from lipwire.bridges.actions import MOST_RUNS_AT_ONCE, Runner, read_actions
from lipwire.bundled import DEMO_CLIP
from support import AWKWARD_WORDS, LIPWIRE, lipwire

TIMES = {"start_s": 1, "end_s": 2, "decided_s": 2.3}
HEARD = {"text": "lamp on", "words": (), "speaker": None, "confidence": 0.9, "streams": (), **TIMES}
NOTE_ARGUMENTS = [sys.executable, "-S", "-c", "import json, sys; print(json.dumps(sys.argv[1:]))"]


def command(intent="switch", **slots):
    return Command(intent=intent, slots=slots, **HEARD)


@pytest.fixture
def read(tmp_path):
    def write_and_read(*tables):
        (tmp_path / "actions.toml").write_text("".join(f"[[action]]\n{table}\n" for table in tables))
        return read_actions(tmp_path / "actions.toml")

    return write_and_read


def run(actions, folder, *events):
    async def each():
        for event in events:
            yield event

    asyncio.run(Runner(actions, folder).run(each()))


@pytest.mark.parametrize(
    "value", ["; rm -rf x", "$(id)", "`id` > y", "a  b\n'", "{event.text}", *AWKWARD_WORDS]
)
def test_a_slots_value_reaches_the_program_as_plain_text(read, tmp_path, capfd, value):
    (tmp_path / "x").touch()
    actions = read(f'intent = "switch"\nrun = {json.dumps([*NOTE_ARGUMENTS, "{device}", "--name={device}"])}')
    run(actions, tmp_path, command(device=value))
    assert json.loads(capfd.readouterr().out) == [value, f"--name={value}"]
    assert {path.name for path in tmp_path.iterdir()} == {"actions.toml", "x"}


def test_the_advised_way_into_a_shell_keeps_a_value_as_text(read, tmp_path, capfd):
    actions = read("""intent = "switch"\nrun = ["sh", "-c", 'echo "$1"', "sh", "{device}"]""")
    run(actions, tmp_path, command(device="$(id)"))
    assert capfd.readouterr().out == "$(id)\n"


@pytest.mark.parametrize(
    ("written", "filled"),
    [
        ("{minutes}m", "5m"),
        ("{digit}", "1 two"),
        ("/tools/{tool:url}", "/tools/a%2Fb%20%22c%22"),
        ('{"n": {minutes:json}, "of": {"tool": {tool:json}}}', r'{"n": 5, "of": {"tool": "a/b \"c\""}}'),
        ("{digit:json} {event.speaker:json}", '[1,"two"] null'),
        ("{event.text}|{event.speaker}|{event.confidence}", "lamp on||0.9"),
        ("%{{http_code}} {}", "%{http_code} {}"),
        ("{नाम}", "दीप"),
    ],
)
def test_placeholders(read, written, filled):
    [action] = read(f"intent = 'switch'\nrun = ['echo', '{written}']")
    event = command(minutes=5, digit=[1, "two"], tool='a/b "c"', **{"नाम": "दीप"})
    assert action.arguments(event)[1:] == [filled]


def test_each_event_starts_the_actions_that_it_matches(read):
    triggers = [
        'intent = "Switch"',
        'intent = "switch"\nslots = { device = "Lamp", level = 3 }',
        'expression = "smile"',
        'release = "smile"\nmax_held_s = 1',
        'release = "smile"\nmin_held_s = 1',
        "wake = true",
    ]
    actions = read(*(f'{trigger}\nrun = ["true"]' for trigger in triggers))
    for event, wanted in [
        (command(device="lamp", level=3), [0, 1]),
        (command(device="lamp", level=30), [0]),
        (command("smile"), []),
        (Expression(name="smile", confidence=1, **TIMES), [2]),
        (Release(name="smile", held_s=0.4, **TIMES), [3]),
        (Release(name="smile", held_s=1, **TIMES), [4]),
        (Release(name="frown", held_s=1, **TIMES), []),
        (Wake(**HEARD), [5]),
    ]:
        assert [index for index, action in enumerate(actions) if action.wants(event)] == wanted


def test_a_hung_program_delays_no_other_and_is_killed_with_its_children(read, tmp_path, caplog):
    stubborn = ["sh", "-c", "trap '' TERM; sleep 600 & echo $! >> pids; wait"]
    actions = read(
        f'intent = "slow"\nrun = {json.dumps(stubborn)}\ntimeout_s = 1.5',
        'intent = "quick"\nrun = ["sh", "-c", "exit 3"]',
    )
    run(actions, tmp_path, *[command("slow")] * (MOST_RUNS_AT_ONCE + 1), command("quick"))
    news = [record.getMessage().split()[2] for record in caplog.records if record.levelno == logging.WARNING]
    assert news == ["skipped,", "ended", *["stopped"] * MOST_RUNS_AT_ONCE]
    assert_all_end((tmp_path / "pids").read_text().split())


def assert_all_end(pids):
    def running():
        states = (each.info for each in psutil.process_iter(["pid", "status"]))
        return [
            each for each in states if str(each["pid"]) in pids and each["status"] != psutil.STATUS_ZOMBIE
        ]

    deadline_s = time.monotonic() + 10
    while running() and time.monotonic() < deadline_s:
        time.sleep(0.05)
    assert pids and not running()


def test_names_that_can_never_match_are_reported(read, tmp_path, caplog):
    actions = read('intent = "swich"\nrun = ["true"]', 'intent = "switch"\nrun = ["touch", "{devcie}"]')
    run(actions, tmp_path, Health(intents=("switch",)), command(device="lamp"))
    assert "Did you mean 'switch'?" in caplog.text
    assert "no slot 'devcie'" in caplog.text


@pytest.mark.parametrize(
    ("table", "cure"),
    [
        ('run = ["true"]', "exactly one of"),
        ('intent = "a"\nwake = true\nrun = ["true"]', "exactly one of"),
        ('intent = "a"\nrun = "echo hello"', "square brackets"),
        ('intent = "a"\nrun = ["echo hello"]', "its own quotes"),
        ('intent = "a"\nrun = ["./absent"]', "chmod"),
        ('intent = "a"\nrun = []', "length"),
        ('intent = "a"\nrun = ["{tool}"]', "may not choose"),
        ('intent = "a"\nrun = ["env", "bash", "-ec", "echo {tool}"]', "as code"),
        ('intent = "a"\nrun = ["echo", "{tool:xml}"]', "not a form"),
        ('intent = "a"\nrun = ["echo", "{event.txt}"]', "event.text"),
        ('intent = "a"\nrun = ["echo", "\\u0000"]', "NUL"),
        ('intent = "a"\nrun = ["true"]\ntimeout = 3', "timeout_s"),
        ('wake = true\nrun = ["echo", "{tool}"]', "has no 'tool'"),
        ('wake = true\nslots = {a = "b"}\nrun = ["true"]', "only an intent"),
        ('expression = "a"\nmin_held_s = 1\nrun = ["true"]', "release ="),
        ('release = "a"\nmin_held_s = 2\nmax_held_s = 1\nrun = ["true"]', "no time fits"),
    ],
)
def test_a_mistake_is_named_with_its_place(read, table, cure):
    with pytest.raises(InputError, match=rf"actions\.toml: in .?action.2.*{cure}"):
        read('wake = true\nrun = ["true"]', table)


def test_a_spoken_command_runs_a_script_beside_the_file_and_stopping_ends_it(folder):
    (folder / "note").write_text('#!/bin/sh\necho "$$ $1"\nexec sleep 600\n')
    (folder / "note").chmod(0o755)
    (folder / "a.toml").write_text(
        '[[action]]\nintent = "stop"\nrun = ["./note", "{event.text}"]\ntimeout_s = 600'
    )
    endpoint = f"ipc://{folder}/events"
    bridge = [*LIPWIRE, "bridge", "actions", folder / "a.toml", "--endpoint", endpoint]
    with subprocess.Popen(bridge, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            lipwire(
                "serve",
                "builtin",
                "--replay",
                DEMO_CLIP,
                "--fast",
                "--bind",
                endpoint,
                check=True,
                timeout=60,
            )
            pid, text = process.stdout.readline().split()
        finally:
            process.terminate()
        assert (text, process.wait(20)) == ("stop", 0)
        assert_all_end([pid])
        assert "Traceback" not in process.stderr.read()


def test_in_a_project_with_keys_it_needs_no_options_and_a_dry_run_starts_nothing(project, talking_mic):
    for arguments in (("new", "board"), ("new", "laptop"), ("allow", "keys/laptop.key")):
        lipwire("keys", *arguments, check=True)
    project.config.write_text(
        '[events]\nbind = "ipc://../events"\nsecret_key = "keys/board.key_secret"\n'
        'client_keys = "keys/clients"\n[actions]\nfile = "actions.toml"'
    )
    intents = ("yes", "no", "left", "right", "stop")
    (project.folder / "actions.toml").write_text(
        "".join(f'[[action]]\nintent = "{name}"\nrun = ["touch", "ran"]\n' for name in intents)
    )
    with (
        subprocess.Popen([*LIPWIRE, "serve", "--mic", talking_mic]) as daemon,
        subprocess.Popen(
            [*LIPWIRE, "bridge", "actions", "--dry-run"], stderr=subprocess.PIPE, text=True
        ) as bridge,
    ):
        try:
            for _ in range(2):
                assert "touch ran" in next(
                    line for line in bridge.stderr if "touch" in line or "refuses" in line
                )
        finally:
            daemon.terminate()
            bridge.terminate()
    assert not (project.folder / "ran").exists()
