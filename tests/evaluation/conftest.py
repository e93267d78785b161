"""The builtin model with its checks opened wide, so that no test here depends on its calibration."""

import csv

import numpy as np
import pytest
import soundfile
from msgspec.structs import replace

from lipwire.bundled import DEMO_CLIP
from lipwire.devices.media import read_audio
from lipwire.inputs import SAMPLE_RATE, Use
from lipwire.model.file import load_model, save_model
from lipwire.model.verifier import Calibration


@pytest.fixture(scope="session")
def eager_model():
    model = load_model("builtin")
    calibration = Calibration(-1000.0, 0.2, 2.0, 0, np.full(200, 900, np.float32))
    verifier = replace(model.speech.verifiers[Use.AUDIO], calibration=calibration)
    return replace(model, speech=replace(model.speech, verifiers={Use.AUDIO: verifier}))


@pytest.fixture
def eager(eager_model, tmp_path):
    save_model(eager_model, tmp_path / "eager.lwm")
    return tmp_path / "eager.lwm"


@pytest.fixture
def yes(tmp_path):
    """The first word of the demo."""
    soundfile.write(tmp_path / "yes.wav", read_audio(DEMO_CLIP)[: int(2.4 * SAMPLE_RATE)], SAMPLE_RATE)
    return tmp_path / "yes.wav"


@pytest.fixture
def manifest(tmp_path):
    def write(rows, columns=("path", "speaker", "text")):
        with (tmp_path / "takes.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([columns, *rows])
        return tmp_path / "takes.csv"

    return write
