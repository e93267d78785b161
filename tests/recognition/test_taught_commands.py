"""A default model taught from five takes of Arabic words under other names, and tried on five other takes."""

import csv

import numpy as np
import pytest
from msgspec.structs import replace

from lipwire import Gap, Recognizer, load_model
from lipwire.bundled import DEMO_CLIP
from lipwire.devices.media import read_audio
from lipwire.inputs import SAMPLE_RATE
from lipwire.model.summary import summarise
from lipwire.recordings.manifest import read_takes
from lipwire_export.data.levels import frame_powers, speech_power
from support import data_set, lipwire

NAMES = {
    "open": "lamp",
    "yes": "on",
    "no": "off",
    "start": "workshop",
    "stop": "stop",
    "one": "one",
    "five": "five",
}
COMMANDS = """
wake = "workshop"
[slots]
digit = ["one", "five"]
[intents.light]
say = ["lamp on"]
needs_wake = false
[intents.stop]
say = ["stop"]
needs_wake = false
[intents.dial]
say = ["lamp {digit}+"]
"""
TAKES = range(5)


def takes_of(split):
    return [take for take in read_takes(data_set("arabic_commands"), split) if take.speaker == "ar02"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("taught")
    rows = [(take.path, "ana", NAMES[take.text]) for take in takes_of("train") if take.text in NAMES]
    with (folder / "takes.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("path", "speaker", "text"), *rows])
    (folder / "commands.toml").write_text(COMMANDS)
    lipwire("train", "takes.csv", "--commands", "commands.toml", "-o", "run", cwd=folder, check=True)
    lipwire("export", "run", "-o", "model.lwm", cwd=folder, check=True)
    return folder


@pytest.fixture(scope="module")
def model(folder):
    return load_model(folder / "model.lwm")


@pytest.fixture(scope="module")
def say():
    """Sound from a list of words and of pauses in seconds, over faint noise."""
    words = {}
    for take in takes_of("test"):
        sound = read_audio(take.path)
        loud = np.flatnonzero(frame_powers(sound) > speech_power(sound) / 100) * 320
        trimmed = sound[max(loud[0] - 640, 0) : loud[-1] + 960]
        words.setdefault(NAMES.get(take.text, take.text), []).append(
            trimmed * 0.05 / speech_power(sound) ** 0.5
        )

    def say(take, *parts):
        pieces = [
            words[part][take] if isinstance(part, str) else np.zeros(int(part * SAMPLE_RATE))
            for part in parts
        ]
        sound = np.concatenate([np.zeros(SAMPLE_RATE), *pieces, np.zeros(2 * SAMPLE_RATE)])
        return sound + np.random.default_rng(take).normal(0, 5e-4, len(sound))

    return say


def hear(model, *items, kinds=("command",)):
    stream = Recognizer(model).stream()
    events = [event for item in items for event in stream.feed(item)] + stream.finish()
    return [event for event in events if event.type in kinds]


def texts(model, *items):
    return [event.text for event in hear(model, *items)]


def test_words_taught_one_by_one_are_heard_in_a_phrase(model, say):
    heard = [(one.intent, one.text) for take in TAKES for one in hear(model, say(take, "lamp", "on"))]
    assert heard == [("light", "lamp on")] * len(TAKES)


@pytest.mark.parametrize("take", TAKES)
def test_lamp_on_fires_for_nothing_else(model, say, take):
    for other in ("off", "close", "three", 0):  # taught but in no command; never taught; missing
        assert not texts(model, say(take, "lamp", other))


@pytest.mark.parametrize("take", TAKES)
def test_a_word_said_twice_gives_two_events(model, say, take):
    assert texts(model, say(take, "stop", 0.35, "stop")) == ["stop", "stop"]


@pytest.mark.parametrize("take", TAKES)
def test_a_word_inside_the_owners_own_talk_does_not_fire(model, say, take):
    assert not texts(model, say(take, "close", "three", "stop"))
    if take != 3:  # which ends in a breath of 0.3 s, and that is a pause
        assert not texts(model, say(take, "stop", "close", "three"))


def test_labels_that_are_not_what_was_said_lose_their_spelling(model):
    assert set(summarise(model).pronunciations["stop"]) == {"taught"}
    assert not texts(model, read_audio(DEMO_CLIP))


def test_what_came_before_changes_nothing(model, say):
    noise = np.random.default_rng(0).normal(0, 0.03, 600 * SAMPLE_RATE)
    for take, before in enumerate((noise, 10 * say(0, "three"), say(0, "three") / 10)):
        [alone], [after] = hear(model, say(take, 2, "stop")), hear(model, before, say(take, 2, "stop"))
        assert after.text == alone.text == "stop"
        assert after.end_s - len(before) / SAMPLE_RATE == pytest.approx(alone.end_s, abs=0.07)


@pytest.mark.parametrize("gain", [0.03, 0.1, 10])
def test_gain_changes_nothing(model, say, gain):
    assert texts(model, say(1, "stop", 2), gain * say(1, 2, "lamp", "on")) == ["stop", "lamp on"]


@pytest.mark.parametrize("pause_s", [0, 0.3, 2])
def test_the_wake_word_in_one_breath_or_before_a_pause(model, say, pause_s):
    sound = say(2, "workshop", pause_s, "lamp", "five", 0.1, "one", "five")
    wake, command = hear(model, sound, kinds=("wake", "command"))
    assert (wake.type, command.text) == ("wake", "lamp five one five")
    assert command.slots == {"digit": ["five", "one", "five"]}


@pytest.mark.parametrize("before", [(), ("workshop", 7)])
def test_without_a_fresh_wake_word_the_reason_is_given(model, say, before):
    [rejected] = hear(model, say(2, *before, "lamp", "five"), kinds=("command", "rejected"))
    assert (rejected.reason, rejected.text) == ("no_wake", "lamp five")


def test_a_slow_speaker_can_pause_longer(model, say):
    sound = say(3, "lamp", 1.5, "on")
    assert not texts(model, sound)
    assert texts(replace(model, grammar=replace(model.grammar, pause_s=2.0)), sound) == ["lamp on"]


def test_sound_lost_in_the_pause_may_have_been_more_digits(model, say):
    sound = say(2, "workshop", "lamp", "five")
    [command] = hear(model, sound)
    assert not texts(model, sound[: int((command.end_s + 0.3) * SAMPLE_RATE)], Gap(0.5), sound[-SAMPLE_RATE:])


def test_only_the_listed_speakers_may_command(model, say):
    def allowing(name):
        intents = model.grammar.intents | {"stop": replace(model.grammar.intents["stop"], speakers=(name,))}
        return replace(model, grammar=replace(model.grammar, intents=intents))

    sound = np.concatenate([say(take, "stop") for take in TAKES])
    named = [event.start_s for event in hear(model, sound) if event.speaker == "ana"]
    assert named
    assert [event.start_s for event in hear(allowing("ana"), sound)] == named
    refused = hear(allowing("ben"), sound, kinds=("command", "rejected"))
    assert [event.reason for event in refused] == ["speaker"] * 5


def test_quantising_changes_no_decision(model, folder, say):
    sound = np.concatenate(
        [say(take, word) for take in TAKES for word in ("stop", "workshop", "close", "off")]
    )
    exact, quantised = (
        [event.text for event in hear(one, sound, kinds=("command", "wake"))]
        for one in (load_model(folder / "run" / "trained.lwm"), model)
    )
    assert exact == quantised == ["stop", "workshop"] * 5
