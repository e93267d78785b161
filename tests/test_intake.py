"""What a program may feed a stream, on the builtin model and the demo clip."""

import numpy as np
import pytest
import soxr

from lipwire import Gap, InputError, Recognizer, load_model
from lipwire.bundled import DEMO_CLIP
from lipwire.devices.media import read_audio
from lipwire.inputs import SAMPLE_RATE
from lipwire.intake import SoundIntake

RECOGNIZER = Recognizer(load_model("builtin"))
DEMO = read_audio(DEMO_CLIP)


def commands_of(*items, sample_rate=SAMPLE_RATE):
    stream = RECOGNIZER.stream(sample_rate=sample_rate)
    events = [event for item in items for event in stream.feed(item)] + stream.finish()
    return [event for event in events if event.type == "command"]


@pytest.mark.parametrize("rate", [16_000, 22_050, 44_100.0, np.float64(48_000)])
def test_the_blocks_that_sounddevice_gives_are_heard(rate, demo_commands):
    column = soxr.resample(DEMO, SAMPLE_RATE, rate)[:, None]
    heard = commands_of(*np.split(column, range(512, len(column), 512)), sample_rate=rate)
    assert demo_commands
    assert [event.text for event in heard] == [event.text for event in demo_commands]
    assert [event.end_s for event in heard] == pytest.approx([one.end_s for one in demo_commands], abs=0.05)


def test_resampling_does_not_depend_on_how_the_input_is_cut():
    def resampled(pieces):
        intake = SoundIntake(44_100)
        return np.concatenate([*map(intake.take, pieces), intake.drain()])

    np.testing.assert_array_equal(resampled(np.split(DEMO, [0, 1, 1, 700, 50_000])), resampled([DEMO]))


def test_a_gap_comes_after_all_the_sound_before_it():
    stream = RECOGNIZER.stream(sample_rate=48_000)
    for count in range(1, 4):
        stream.feed(np.zeros(48_000, np.int16))
        stream.feed(Gap(0.5))
        assert stream.time_s == 1.5 * count


def test_a_caller_may_reuse_its_buffer(demo_commands):
    stream, buffer, events = RECOGNIZER.stream(), np.zeros((1000, 1), np.float32), []
    for first in range(0, len(DEMO) - len(buffer), len(buffer)):
        buffer[:, 0] = DEMO[first : first + len(buffer)]
        events += stream.feed(buffer)
    heard = [event.text for event in events + stream.finish() if event.type == "command"]
    assert heard == [event.text for event in demo_commands]


@pytest.mark.parametrize(
    "samples",
    [
        np.array([-1, 0, 0.5], np.float16),
        np.array([[-1, 9], [0, 9], [0.5, 9]])[:, 0],
        np.array([-128, 0, 64], np.int8),
        np.array([0, 128, 192], np.uint8),
        np.array([-(2**15), 0, 2**14], ">i2"),
        np.array([[-(2**31)], [0], [2**30]], np.int32),
    ],
)
def test_every_sample_type_has_one_full_scale(samples):
    taken = SoundIntake().take(samples)
    assert (taken.dtype, taken.tolist()) == (np.float32, [-1, 0, 0.5])


@pytest.mark.parametrize(
    ("item", "cure"),
    [
        (bytes(640), "frombuffer"),
        ([0.0] * 320, "numpy.array"),
        (None, "finish"),
        ("clip.wav", "fed str"),
        (np.zeros((320, 2)), r"samples\[:, 0\]"),
        (np.array(0.5), "shape"),
        (np.zeros((48, 64, 3), np.uint8), "VideoFrame"),
        (np.array([1, 2]), "int16"),
        (np.array([np.inf]), "Full scale"),
    ],
)
def test_what_cannot_be_fed_is_refused_with_the_cure(item, cure):
    with pytest.raises(InputError, match=cure):
        RECOGNIZER.stream().feed(item)


@pytest.mark.parametrize("rate", [0, 44.1, 1e7, float("nan"), "48000", None])
def test_what_is_no_sample_rate_is_refused(rate):
    with pytest.raises(InputError, match="in Hz"):
        RECOGNIZER.stream(sample_rate=rate)
