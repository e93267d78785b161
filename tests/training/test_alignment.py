"""Where training finds the words in a take."""

from pathlib import Path

import numpy as np
import pytest

from lipwire.bundled import DEMO_CLIP
from lipwire.devices.media import read_audio
from lipwire.inputs import FRAME_SAMPLES
from lipwire.recordings.manifest import Take
from lipwire_export.data.augment import mix
from lipwire_export.data.clips import Clip
from lipwire_export.data.levels import frame_powers
from lipwire_export.data.noises import at_unit_power
from lipwire_export.methods import LipFeatures
from lipwire_export.spelling import spell
from lipwire_export.training.alignment import align

RNG = np.random.default_rng(0)


def loud_part(sound):
    powers = frame_powers(sound)
    first, last = np.flatnonzero(powers > powers.max() / 100)[[0, -1]]
    return sound[first * FRAME_SAMPLES : (last + 1) * FRAME_SAMPLES]


def word():
    return loud_part(read_audio(DEMO_CLIP)[:32_000])


def clicks():
    click = RNG.normal(0, 0.3, 3200) * np.exp(-np.arange(3200) / 300)
    return loud_part(np.tile(click, 2).astype(np.float32))


@pytest.mark.parametrize("make", [word, clicks])
def test_the_room_around_a_command_is_not_made_part_of_it(make):
    command, clips = make(), []
    for snr_db in (50, 40, 30, 20, 15):
        sound = np.pad(command, 12_800)
        sound = mix(sound, at_unit_power(RNG.normal(size=len(sound))), snr_db)
        clips.append(Clip(Take(Path("take.wav"), "", "go"), sound.astype(np.float16), None))
    aligned = align(clips, {"go"}, {}, LipFeatures.DISCRIMINANT, RNG, pytest.fail)
    lengths = [cut.stop - cut.start for cut in aligned.cuts]
    assert lengths == pytest.approx([len(command) / FRAME_SAMPLES] * 5, abs=8)


def test_takes_overrule_a_spelling_that_does_not_sound_like_them():
    labels = ("yes", "window", "да")
    clips = [Clip(Take(Path("take.wav"), "", label), np.pad(word(), 8000), None) for label in labels]
    aligned = align(clips, set(labels), spell(labels, {}), LipFeatures.DISCRIMINANT, RNG, pytest.fail)
    assert aligned.misspelt == {"window"}
