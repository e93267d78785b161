"""The stream's own promises, on the builtin model and the demo clip."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lipwire import Gap, InputError, Recognizer, Use, load_model
from lipwire.bundled import DEMO_CLIP
from lipwire.devices.media import read_audio
from lipwire.inputs import SAMPLE_RATE
from support import ROOT

RECOGNIZER = Recognizer(load_model("builtin"))
DEMO = read_audio(DEMO_CLIP)


def events_of(*items):
    stream = RECOGNIZER.stream()
    return [event for item in items for event in stream.feed(item)] + stream.finish()


def commands_of(*items):
    return [event for event in events_of(*items) if event.type == "command"]


def texts(events):
    return [event.text for event in events]


WHOLE = events_of(DEMO)
SAID = commands_of(DEMO)


def test_the_demo_has_five_commands_and_a_sentence_that_is_none():
    assert texts(SAID) == ["yes", "left", "stop", "right", "no"]
    assert all(0.2 <= event.decided_s - event.end_s <= 0.33 for event in SAID)
    assert any(event.type == "partial" and event.decided_s < SAID[0].decided_s for event in WHOLE)


@settings(max_examples=10)
@given(st.lists(st.integers(0, len(DEMO)), max_size=60), st.sampled_from([160, 1000, 1280, len(DEMO)]))
def test_events_do_not_depend_on_how_the_input_is_cut(cuts, block):
    def outline(events):
        return [(event.type, event.text, event.start_s, event.end_s, event.decided_s) for event in events]

    pieces = np.split(DEMO, sorted([*cuts, *range(0, len(DEMO), block)]))
    assert outline(events_of(*pieces)) == outline(WHOLE)


def test_a_word_at_the_very_start_or_end():
    first = DEMO[round(SAID[0].start_s * SAMPLE_RATE) : round(SAID[0].end_s * SAMPLE_RATE)]
    assert texts(commands_of(first)) == [SAID[0].text]


def test_int16_is_heard_like_floats():
    assert texts(commands_of((DEMO * 32767).astype(np.int16))) == texts(SAID)


def test_a_gap_moves_the_clock_however_long_it_is():
    year_s = 365 * 86_400
    later = commands_of(DEMO, Gap(year_s), DEMO)[len(SAID) :]
    assert texts(later) == texts(SAID)
    assert later[0].end_s == pytest.approx(len(DEMO) / SAMPLE_RATE + year_s + SAID[0].end_s, abs=0.07)


def test_a_word_with_a_hole_in_it_is_not_guessed():
    middle = round((SAID[0].start_s + SAID[0].end_s) / 2 * SAMPLE_RATE)
    assert texts(commands_of(DEMO[:middle], Gap(0.05), DEMO[middle + 800 :])) == texts(SAID[1:])


def test_ignored_time_gives_no_commands():
    stream = RECOGNIZER.stream()
    stream.ignore(SAID[-1].end_s + 0.2)
    assert not [event for event in stream.feed(DEMO) if event.type == "command"]
    assert [event.text for event in stream.feed(DEMO) if event.type == "command"][-2:] == texts(SAID[-2:])


def test_digital_silence_and_steady_noise_say_nothing():
    noise = np.random.default_rng(0).normal(0, 0.1, 30 * SAMPLE_RATE)
    assert not commands_of(np.zeros(30 * SAMPLE_RATE), noise, np.zeros(SAMPLE_RATE))


@pytest.mark.parametrize("item", [np.full(9, np.nan), np.zeros((9, 2)), np.zeros(9, np.int64), Gap(-1)])
def test_bad_input_is_refused(item):
    with pytest.raises(InputError):
        RECOGNIZER.stream().feed(item)


def test_lips_cannot_be_asked_of_a_sound_model():
    with pytest.raises(InputError, match="without video"):
        RECOGNIZER.stream(Use.LIPS)


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"numpy", "zmq", "av"}),
        (["recognize", "builtin", DEMO_CLIP], {"cv2", "scipy"}),
    ],
)
def test_libraries_load_only_when_needed(arguments, unwanted):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "lipwire", *arguments], capture_output=True, text=True
    )
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0
    assert "typer" in loaded
    assert not loaded & unwanted


def test_talk_is_taken_in_long_blocks_and_seldom_rescored():
    sentence = read_audio(
        ROOT / "tests" / "clips" / "ana" / "it was a cold day in the north of the country.opus"
    )
    first, last = np.flatnonzero(np.abs(sentence) > np.abs(sentence).max() / 10)[[0, -1]]
    talk, rescored, events, feeds = np.tile(sentence[first:last], 10), [], [], 0
    stream = RECOGNIZER.stream(observer=rescored.append)
    while (fed := round(stream.time_s * SAMPLE_RATE)) < len(talk):
        events += stream.feed(talk[fed : fed + round(stream.idle_s * SAMPLE_RATE)])
        feeds += 1
    assert feeds / stream.time_s < 4
    assert len(rescored) / stream.time_s < 0.5
    assert [(each.type, each.decided_s) for each in events + stream.finish()] == [
        (each.type, each.decided_s) for each in events_of(talk)
    ]
