"""A typed grammar, and one that is partly taught, on synthetic sentences that ship with the tests."""

import csv
import json

import numpy as np
import pytest
from scipy import ndimage, signal

from lipwire import Gap, Recognizer, load_model
from lipwire.devices.media import read_audio
from lipwire.inputs import FRAME_SAMPLES, SAMPLE_RATE
from lipwire_export.data.augment import change_speed, reverberate
from lipwire_export.data.levels import frame_powers, speech_power
from lipwire_export.data.noises import _music
from support import ROOT, invoke

CLIPS = ROOT / "tests" / "clips"
SPEAKERS = ("ana", "ben")
TALK = "it was a cold day in the north of the country"
COMMANDS = """
[slots]
device = { light = ["lamp", "bench light"], heater = ["heater"] }
state = ["on", "off"]
minutes = { from = 1, to = 60 }
digit = { from = 0, to = 9 }
[intents.switch]
say = ["(turn|switch) [the] {device} {state}"]
[intents.timer]
say = ["set timer for {minutes} minutes"]
[intents.dial]
say = ["dial {digit}+"]
[intents.stop]
say = ["stop"]
"""
MEANINGS = {
    "turn the lamp on": {"device": "light", "state": "on"},
    "turn the lamp off": {"device": "light", "state": "off"},
    "switch the heater on": {"device": "heater", "state": "on"},
    "switch the bench light off": {"device": "light", "state": "off"},
    "set timer for twenty six minutes": {"minutes": 26},
    "dial zero seven nine": {"digit": [0, 7, 9]},
    "stop": {},
}


def trained(folder, commands, *data):
    (folder / "commands.toml").write_text(commands, "utf-8")
    talk = "--background", CLIPS / "ben" / f"{TALK}.opus"
    invoke("train", *data, "--commands", folder / "commands.toml", *talk, "-o", folder / "run", "--jobs", 1)
    invoke("export", folder / "run", "-o", folder / "model.lwm")
    return folder / "model.lwm"


@pytest.fixture(scope="module")
def typed(tmp_path_factory):
    return Recognizer(load_model(trained(tmp_path_factory.mktemp("typed"), COMMANDS)))


@pytest.fixture(scope="module")
def with_wake(tmp_path_factory):
    return Recognizer(
        load_model(trained(tmp_path_factory.mktemp("wake"), f'wake = "hey workshop"\n{COMMANDS}'))
    )


def said(text, speaker="ana"):
    """Without the silence around it."""
    sound = read_audio(CLIPS / speaker / f"{text}.opus")
    first, last = np.flatnonzero(frame_powers(sound) > speech_power(sound) / 1000)[[0, -1]] * FRAME_SAMPLES
    return sound[first : last + FRAME_SAMPLES] * 0.05 / speech_power(sound) ** 0.5


def hush(seconds):
    return np.random.default_rng(0).normal(0, 3e-4, int(seconds * SAMPLE_RATE))


def hear(recognizer, *items, kinds=("command",)):
    stream = recognizer.stream()
    events = [event for item in (hush(1), *items, hush(1.5)) for event in stream.feed(item)] + stream.finish()
    return [event for event in events if event.type in kinds]


def texts(recognizer, *items):
    return [event.text for event in hear(recognizer, *items)]


def reasons(recognizer, *items):
    return [
        getattr(one, "reason", one.type)
        for one in hear(recognizer, *items, kinds=("command", "wake", "rejected"))
    ]


@pytest.mark.parametrize("speaker", SPEAKERS)
def test_anyone_can_say_a_typed_command_and_its_slots_are_values(typed, speaker):
    commands = [hear(typed, said(text, speaker)) for text in MEANINGS]
    right = [
        [one.slots for one in heard] == [slots]
        for heard, slots in zip(commands, MEANINGS.values(), strict=True)
    ]
    assert right == list(map(bool, commands))
    assert right.count(False) <= (speaker == "ana")  # her British "zero" ends in a vowel that is heard as IY
    assert np.median([one.confidence for heard in commands for one in heard]) >= 0.9


@pytest.mark.parametrize("speaker", SPEAKERS)
@pytest.mark.parametrize("text", ["please do not turn the lamp on", "turn the heater down", TALK])
def test_what_was_not_said_does_not_fire(typed, text, speaker):
    assert not texts(typed, said(text, speaker))


def test_a_command_that_runs_on_into_other_words_does_not_fire(typed):
    assert not texts(typed, said("turn the lamp on and leave it"))


@pytest.mark.xfail(strict=True, reason="the known faults in docs/figures.md")
@pytest.mark.parametrize(
    ("text", "speaker"),
    [
        ("turn the meter on", "ana"),
        ("turn the lamp on and leave it", "ben"),  # he pauses for 0.4 s after "on"
    ],
)
def test_a_near_miss_gives_no_other_command(typed, text, speaker):
    assert texts(typed, said(text, speaker)) in ([], [text])


def test_a_word_whose_end_runs_into_the_next_gives_no_other_command(typed):
    """The n of "sixteen" is lost in the m of "minutes", which leaves "sixty"."""
    events = hear(typed, said("set timer for sixteen minutes"), kinds=("command", "rejected"))
    assert [getattr(one, "reason", one.text) for one in events] in (
        ["ambiguous"],
        ["set timer for sixteen minutes"],
    )


def test_a_word_that_is_one_sound_off_does_not_fire(typed):
    [rejected] = hear(typed, said("turn the meter on", "ben"), kinds=("command", "rejected"))
    assert (rejected.type, rejected.word) == ("rejected", "heater")


def test_a_rejection_says_what_was_wrong(typed):
    assert reasons(typed, said("please do not turn the lamp on")) == ["inside_speech"]
    [rejected] = hear(typed, said("turn the heater down", "ben"), kinds=("rejected",))
    assert (rejected.reason, rejected.word) == ("low_confidence", "on")


@pytest.mark.parametrize(
    "before",
    [said(TALK), said(TALK, "ben"), 0.05 * _music(3 * SAMPLE_RATE, np.random.default_rng(0))],
    ids=["own talk", "other talk", "music"],
)
def test_a_command_is_heard_a_second_after_other_sound(typed, before):
    assert texts(typed, before, hush(1), said("stop")) == ["stop"]


@pytest.mark.parametrize(
    "change",
    [
        lambda sound: reverberate(np.pad(sound, 8000), np.random.default_rng(0)),
        lambda sound: np.clip(4 * sound / np.abs(sound).max(), -1, 1),
        lambda sound: change_speed(sound, 1.2),
        lambda sound: whispered(sound),
        lambda sound: np.pad(sound, 16_000) + np.resize(said(TALK), len(sound) + 32_000) / 6,
    ],
    ids=["hall", "clipped", "higher voice", "whispered", "over talk"],
)
def test_a_command_is_heard_however_it_reaches_the_microphone(typed, change):
    assert texts(typed, change(said("turn the lamp on", "ben"))) == ["turn the lamp on"]


def whispered(sound):
    """The same spectral envelope, with noise for a voice."""
    stft = signal.ShortTimeFFT(signal.windows.hann(400), 100, SAMPLE_RATE)
    envelope = ndimage.uniform_filter1d(np.abs(stft.stft(sound)) ** 2, 7, axis=0) ** 0.5
    breath = stft.istft(envelope * stft.stft(np.random.default_rng(0).normal(size=len(sound))), k1=len(sound))
    return 0.02 * breath / breath.std()


@pytest.mark.parametrize("pause_s", [0.12, 0.3, 0.6])
@pytest.mark.parametrize("pair", [("stop", "stop"), ("turn the lamp on", "switch the heater on")])
def test_a_run_of_commands_is_commands(typed, pair, pause_s):
    assert texts(typed, said(pair[0]), hush(pause_s), said(pair[1])) == list(pair)


def test_a_command_that_touches_lost_sound_is_never_published_in_part(typed):
    sound = said("dial zero seven nine", "ben")
    last_word = round((hear(typed, sound)[0].words[-1].start_s - 1) * SAMPLE_RATE)
    gap = Gap((len(sound) - last_word) / SAMPLE_RATE)
    assert reasons(typed, sound[:last_word], gap) == ["interrupted"]
    assert not texts(typed, sound[:last_word], gap, hush(0.1), Gap(0.02), hush(0.1), Gap(0.02))
    assert not texts(typed, Gap(0.5), said("stop"))


def test_ignored_sound_voids_a_command_that_it_touches_and_not_one_straight_after_it(typed):
    def heard(ignored, rest):
        stream = typed.stream()
        stream.ignore(len(ignored) / SAMPLE_RATE)
        events = [event for item in (ignored, rest, hush(1.5)) for event in stream.feed(item)]
        return [event.text for event in events if event.type == "command"]

    command = said("turn the lamp on")
    assert heard(said(TALK, "ben"), command) == heard(said("stop", "ben"), command) == ["turn the lamp on"]
    assert not heard(np.r_[hush(1), command[:6000]], command[6000:])


@pytest.mark.parametrize("speaker", SPEAKERS)
def test_the_wake_phrase_gets_an_answer_whatever_follows_it(with_wake, speaker):
    wake, command = said("hey workshop", speaker), said("turn the lamp on", speaker)
    assert reasons(with_wake, said("hey workshop turn the lamp on", speaker)) == ["wake", "command"]
    assert reasons(with_wake, wake, hush(1), command) == ["wake", "command"]
    assert reasons(with_wake, wake, hush(1), said(TALK, speaker)) == ["wake", "not_a_command"]
    answers = reasons(with_wake, said("hey workshop what time is it", speaker))
    assert answers[:2] == ["wake", "not_a_command"] and "command" not in answers
    assert reasons(with_wake, command, hush(1), said(TALK, speaker)) == ["no_wake"]


def test_feeding_only_when_asked_delays_no_event(typed):
    sound = np.concatenate(
        [part for text in (*MEANINGS, TALK) for part in (hush(1.3), said(text))] + [hush(2)]
    )
    stream, feeds, delays_s = typed.stream(), 0, []
    while (fed := round(stream.time_s * SAMPLE_RATE)) < len(sound):
        events, feeds = stream.feed(sound[fed : fed + round(stream.idle_s * SAMPLE_RATE)]), feeds + 1
        delays_s += [stream.time_s - one.decided_s for one in events if one.type == "command"]
    assert delays_s == pytest.approx([0] * len(MEANINGS), abs=1e-6)
    assert feeds < len(sound) / SAMPLE_RATE / 0.08 / 1.7


def test_typed_and_taught_words_mix_and_takes_overrule_a_spelling(tmp_path):
    """Ana's takes call the lamp 등불, and the heater a kettle. Only her sentences say where the words are."""
    labels = {"lamp": "등불", "heater": "kettle"}
    takes = [
        (CLIPS / "ana" / f"{text}.opus", "", " ".join(labels.get(word, word) for word in text.split()))
        for text in ("turn the lamp on", "turn the lamp off", "switch the heater on", "turn the heater down")
    ]
    with (tmp_path / "takes.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("path", "speaker", "text"), *takes])
    commands = COMMANDS.replace('["lamp"', '["등불"').replace('["heater"]', '["kettle"]')
    path = trained(tmp_path, commands, tmp_path / "takes.csv")
    ways = json.loads(invoke("inspect", path).stdout)["pronunciations"]
    assert ways["등불"] == ways["kettle"] == ["taught"] and ways["turn"] == ["taught", "T ER N"]
    mixed = Recognizer(load_model(path))
    assert texts(mixed, change_speed(said("turn the lamp off"), 0.95)) == ["turn the 등불 off"]
    assert texts(mixed, said("switch the bench light off", "ben")) == ["switch the bench light off"]


def test_a_word_can_be_respelt(tmp_path):
    path = trained(tmp_path, '[intents.a]\nsay = ["xj9"]\n[pronounce]\nxj9 = "stop"')
    assert texts(Recognizer(load_model(path)), said("stop")) == ["xj9"]
