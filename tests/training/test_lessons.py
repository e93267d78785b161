"""Where training finds the words in a take."""

from pathlib import Path

import numpy as np
import pytest

from lipwire import parts
from lipwire.bundled import DEMO_CLIP
from lipwire.devices.media import read_audio
from lipwire.inputs import FRAME_SAMPLES
from lipwire.recordings.manifest import Take
from lipwire_export.data.augment import mix
from lipwire_export.data.clips import Clip
from lipwire_export.data.levels import frame_powers
from lipwire_export.data.noises import at_unit_power
from lipwire_export.training.lessons import prepare_lessons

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
    if not parts.is_present(parts.Part.SPEECH_ENCODER):
        pytest.skip("needs the speech encoder; run `lipwire parts`")
    command, clips = make(), []
    for snr_db in (50, 40, 30, 20, 15):
        sound = np.pad(command, 12_800)
        sound = mix(sound, at_unit_power(RNG.normal(size=len(sound))), snr_db)
        clips.append(Clip(Take(Path("take.wav"), "", "go"), sound.astype(np.float16), None))
    lessons = prepare_lessons(clips, {"go"}, RNG, pytest.fail)
    lengths = [scene.stop - scene.start for scene in lessons.scenes]
    assert lengths == pytest.approx([len(command) / FRAME_SAMPLES] * 5, abs=8)
