"""Feedback sounds: which are played, and that lipwire does not hear them."""

import shlex
import time
from contextlib import closing

import numpy as np
import pytest

from daemons import commands_in
from lipwire import Command, Expression, Gap, InputError, Rejected, Wake
from lipwire.bridges.feedback import Feedback, ToneFilter, load_sounds, tune
from lipwire.bridges.settings import FeedbackSettings
from lipwire.bundled import DEMO_CLIP
from lipwire.devices.media import read_audio
from lipwire.devices.writer import wav_bytes
from lipwire.grammar.spec import Grammar
from lipwire.inputs import SAMPLE_RATE

DEMO = read_audio(DEMO_CLIP)
NAMES = ("wake", "accepted", "rejected")


def heard(kind, start_s):
    rest = {Command: {"intent": "a", "slots": {}}, Rejected: {"reason": "low_confidence"}, Wake: {}}[kind]
    times = {"start_s": start_s, "end_s": start_s + 1, "decided_s": start_s + 1.3}
    return kind(text="", words=(), speaker=None, confidence=1, streams=(), **times, **rest)


def wait_until(condition):
    deadline_s = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline_s
        time.sleep(0.01)


def player(folder):
    """It keeps each sound, and plays for as long as the file `hold` exists."""
    script = "n=$(ls | grep -c wav); cat > part; mv part $n.wav; while [ -e hold ]; do sleep 0.02; done"
    return f"command:cd {shlex.quote(str(folder))}; {script}"


def played(folder):
    names = {wav_bytes(tune(name)): name for name in NAMES}
    return [names.get(path.read_bytes(), "file") for path in sorted(folder.glob("*.wav"))]


@pytest.mark.parametrize("name", NAMES)
def test_the_filter_takes_a_tune_out_however_it_is_cut(name):
    tones, stop = np.pad(tune(name), (0, 2000)), ToneFilter()
    left = np.concatenate([stop.apply(block) for block in np.split(tones, [0, 100, 1280, 3000])])
    assert len(left) == len(tones)
    assert np.abs(left).max() < 1e-3 * np.abs(tones).max()


def test_commands_spoken_under_loud_tunes_are_still_heard(demo_commands):
    room, rng = DEMO.copy(), np.random.default_rng(0)
    reverberation = rng.normal(size=4000) * np.exp(-np.arange(4000) / 600)
    for command in demo_commands:
        tones, first = np.convolve(tune("accepted"), reverberation), round(command.start_s * SAMPLE_RATE)
        room[first : first + len(tones)] += 4 * np.abs(DEMO).max() * tones / np.abs(tones).max()
    assert demo_commands
    assert [one.text for one in commands_in(ToneFilter().apply(room))] == [one.text for one in demo_commands]


def test_with_a_wake_phrase_only_what_was_said_to_lipwire_is_answered(tmp_path):
    settings = FeedbackSettings(True, True, True, player(tmp_path))
    smile = Expression(name="smile", confidence=1, start_s=30, end_s=31, decided_s=31)
    script = [
        (heard(Rejected, 0), None),
        (heard(Wake, 10), "wake"),
        (heard(Rejected, 12), "rejected"),
        (heard(Command, 14), "accepted"),
        (heard(Rejected, 15), None),
        (smile, "accepted"),
    ]
    wanted = []
    with closing(Feedback(settings, lambda: Grammar(wake="shed"))) as feedback:
        for event, sound in script:
            feedback(event, None)
            wanted.extend([sound] if sound else [])
            wait_until(lambda: len(played(tmp_path)) >= len(wanted))
    assert played(tmp_path) == wanted


def test_nothing_is_heard_while_a_file_plays_and_it_never_answers_itself(tmp_path):
    (tmp_path / "sorry").write_bytes(wav_bytes(DEMO[:SAMPLE_RATE]))
    (tmp_path / "hold").touch()
    settings, block = FeedbackSettings(False, True, str(tmp_path / "sorry"), player(tmp_path)), DEMO[:1600]
    with closing(Feedback(settings, Grammar)) as feedback:
        before_s = time.monotonic() - 0.2
        feedback(heard(Rejected, 0), None)
        wait_until(lambda: played(tmp_path))
        during_s = time.monotonic()
        assert feedback.screen(block, 1.8, before_s) is block
        assert feedback.screen(block, 2.0, during_s) == Gap(0.1)
        (tmp_path / "hold").unlink()
        wait_until(lambda: feedback.screen(block, 3.0, time.monotonic()) is block)
        assert feedback.screen(block, 2.1, during_s) == Gap(0.1)  # decoded late, but captured under it
        feedback(heard(Rejected, 2.05), None)
        feedback(heard(Command, 5), None)
        wait_until(lambda: len(played(tmp_path)) > 1)
    assert played(tmp_path) == ["file", "accepted"]


def test_a_long_file_is_refused():
    with pytest.raises(InputError, match="at most 5 s"):
        load_sounds(FeedbackSettings(wake=str(DEMO_CLIP)))


def test_a_broken_player_is_reported_and_the_daemon_carries_on(serve, talking_mic, folder):
    (folder / "b.toml").write_text('[feedback]\naccepted = true\ndevice = "command:echo no card >&2; false"')
    daemon = serve("--config", folder / "b.toml", "--mic", talking_mic)
    wait_until(lambda: "no card" in daemon.log.read_text())
    daemon.expect("command")
    daemon.stop()


def test_a_daemon_does_not_obey_a_command_that_its_own_loudspeaker_says(serve, pulse, folder, spoken):
    """The sound file is the command itself, so a daemon that heard it would repeat it for ever."""
    command = np.fromfile(spoken, "<i2") / 32768
    (folder / "echo.wav").write_bytes(wav_bytes(np.pad(command, (SAMPLE_RATE, 0))))
    with (folder / ".asoundrc").open("a") as alsa:
        alsa.write("\npcm.speaker { type pulse device mic }")
    (folder / "b.toml").write_text('[feedback]\naccepted = "echo.wav"\ndevice = "speaker"')
    pulse.start()
    daemon = serve("--config", folder / "b.toml", "--mic", "testmic")
    daemon.expect("health", lambda health: health.mic.state in ("ok", "silent"))
    pulse.say(command)
    said = daemon.expect("command")
    daemon.expect("health", lambda health: health.stream_s > said.decided_s + 4)
    peaks = [
        one.mic.peak_db for one in daemon.events if one.type == "health" and one.stream_s > said.decided_s + 1
    ]
    assert max(filter(None, peaks)) > -40  # it did play
    assert [event for event in daemon.events if event.type == "command"] == [said]
