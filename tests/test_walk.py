"""The tutorial: real speech goes into a PulseAudio microphone, and its meaning reaches a subscriber."""

import json
import shutil
import subprocess
from collections import defaultdict
from itertools import cycle
from pathlib import Path

import numpy as np

from lipwire.devices.media import read_audio
from lipwire.recordings.manifest import read_takes
from support import LIPWIRE, data_set, lipwire

COMMANDS = """
pause_s = 0.5
[slots]
room = ["two", "seven"]
[intents.light]
say = ["zero {room}"]
"""


def voices(split):
    """For each speaker and word, its recordings over and over."""
    paths = defaultdict(list)
    for take in read_takes(data_set("fsdd"), split):
        paths[take.speaker, take.text].append(take.path)
    return {key: map(read_audio, cycle(own)) for key, own in paths.items()}


def phrase(recordings, speaker, text):
    words = [next(recordings[speaker, word]) for word in text.split()]
    sound = np.concatenate([piece for word in words for piece in (np.zeros(1600), word)])
    return 0.4 * sound / np.abs(sound).max()


def record(pulse, recordings, speaker, *options):
    with subprocess.Popen(
        [*LIPWIRE, "record", *options], stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as recorder:
        for line in recorder.stderr:
            if text := line.partition("say: ")[2]:
                pulse.say(phrase(recordings, speaker, text))
    assert recorder.returncode == 0, line


def result_of(*arguments):
    result = lipwire(*arguments)
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_from_an_empty_folder_to_a_subscriber(pulse, folder, monkeypatch):
    taught, unheard = voices("train"), voices("test")
    pulse.start()
    pulse.say(np.random.default_rng(0).normal(0, 5e-4, 16_000 * 300))  # no room is silent
    monkeypatch.chdir(folder)
    result_of("init", "board")
    monkeypatch.chdir("board")
    Path("commands.toml").write_text(COMMANDS)
    board = Path("board.toml").read_text().replace('device = "auto"', 'device = "testmic"')
    Path("board.toml").write_text(board.replace("tcp://127.0.0.1:5556", f"ipc://{folder}/events"))

    for speaker in ("george", "jackson"):
        record(pulse, taught, speaker, "--speaker", speaker, "--takes", "3", "--phrases", "2")
    record(pulse, unheard, "george", "--speaker", "george", "--test", "--takes", "1", "--phrases", "2")
    result_of("record", "--background", "2s")

    shutil.move(folder / "board", folder / "laptop")  # nothing in it may remember where it was made
    monkeypatch.chdir(folder / "laptop")
    result_of("train", "--jobs", 1)
    result_of("export")
    assert result_of("inspect")[0]["speakers"] == ["george", "jackson"]
    result_of("evaluate", "--jobs", 1, "-o", "trial.html")
    assert "george" in Path("trial.html").read_text()
    assert result_of("tune", "--jobs", 1)

    with subprocess.Popen([*LIPWIRE, "serve"]) as daemon:
        try:
            with subprocess.Popen(
                [*LIPWIRE, "subscribe", "--count", "30"], stdout=subprocess.PIPE
            ) as subscriber:
                events = map(json.loads, subscriber.stdout)
                for speaker, room in (("george", "seven"), ("jackson", "two")):
                    assert any(
                        event["type"] == "health" and event["mic"]["state"] == "ok" for event in events
                    )
                    next(events)
                    pulse.say(phrase(unheard, speaker, f"zero {room}"))
                    heard = next(event for event in events if event["type"] in ("command", "rejected"))
                    meaning = heard.get("intent"), heard.get("slots"), heard["speaker"]
                    assert meaning == ("light", {"room": room}, speaker), heard
                subscriber.terminate()
            assert result_of("ctl", "status")[0]["published"]["command"] == 2
        finally:
            daemon.terminate()
