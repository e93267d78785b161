"""`require_lips` and the video offset through a whole stream, on a model that was trained on sound alone."""

import csv
from dataclasses import replace

import numpy as np
import pytest

from lipwire import Recognizer
from lipwire.devices.media import play, read_audio
from lipwire.inputs import SAMPLE_RATE, VideoFrame
from lipwire.recordings.manifest import read_takes
from lipwire_export import pipeline
from lipwire_export.methods import Trainer
from lipwire_export.progress import Progress
from lipwire_export.training.options import Options
from support import data_set

PICTURES, PICTURE_SAMPLES = 75, SAMPLE_RATE // 25  # of each take


@pytest.fixture(scope="module")
def takes():
    return read_takes(data_set("grid") / "manifest.csv", "train")[:6]


@pytest.fixture(scope="module")
def speaking(takes, track):
    films = ([item.image for item in play(take.path) if isinstance(item, VideoFrame)] for take in takes)
    return [mouth for images in films for mouth in track(images[:PICTURES])]


@pytest.fixture(scope="module")
def passes(takes, face_parts, tmp_path_factory):
    folder = tmp_path_factory.mktemp("gated")
    with (folder / "takes.csv").open("w", newline="") as file:
        csv.writer(file).writerows(
            [("path", "speaker", "text"), *((one.path, "", one.text) for one in takes)]
        )
    (folder / "commands.toml").write_text(
        f"[intents.a]\nsay = {[one.text for one in takes]}\nrequire_lips = true"
    )
    background = [data_set("grid_other_talkers") / "video/s3_sbia1a.mp4"]
    options = Options(Trainer.EM, light=True, lips=False)
    model = pipeline.train(
        folder / "takes.csv", folder / "run", folder / "commands.toml", background, options, Progress()
    )
    assert model.speech.lips is None
    sounds = [np.resize(read_audio(take.path), (PICTURES, PICTURE_SAMPLES)) for take in takes]

    def passes(mouths, late_pictures=0, playings=1, **options):
        """For each command that was heard, whether the lips let it through."""
        stream, events = Recognizer(model).stream(**options), []
        for index, piece in enumerate(np.vstack(sounds * playings)):
            if mouth := mouths[(index - late_pictures) % len(mouths)]:
                events += stream.feed(replace(mouth, time_s=index / 25))
            events += stream.feed(piece)
        heard = [one for one in events if one.type == "command" or getattr(one, "reason", "") == "no_lips"]
        assert len(heard) >= 4 * playings
        return [event.type == "command" for event in heard]

    return passes


def test_commands_need_a_mouth_that_moves_with_them(passes, speaking, track, resting):
    assert all(passes(speaking))
    assert not any(passes(track(resting)))
    assert not any(passes([None]))


@pytest.mark.parametrize("late_pictures", [-5, 5])
def test_an_offset_can_be_set_or_is_learnt(passes, speaking, late_pictures):
    assert np.mean(passes(speaking, late_pictures, 2, video_offset_s=0.0)) < 0.4
    assert all(passes(speaking, late_pictures, video_offset_s=late_pictures / 25))
    learning = passes(speaking, late_pictures, 2)
    assert not all(learning[:2])
    assert all(learning[-4:])
