"""A few real speakers, enrolled once for all the tests here."""

import numpy as np
import pytest

from lipwire.devices.media import read_audio
from lipwire.recordings.manifest import read_takes
from lipwire_export.speakers.enrol import enrol
from lipwire_export.speakers.methods import Clustering
from support import data_set


@pytest.fixture(scope="session")
def sentences():
    """Seven for each of six speakers. The last is two sentences, since one in twenty is missed alone."""
    takes = read_takes(data_set("speechocean"), "train")
    names = sorted({take.speaker for take in takes})[3::7]
    clips = {name: [read_audio(take.path) for take in takes if take.speaker == name] for name in names}
    return {name: [*own[:6], np.concatenate(own[6:])] for name, own in clips.items()}


@pytest.fixture(scope="session")
def voices(sentences):
    """The first four speakers, from all but their last two clips."""
    takes = {name: clips[:-2] for name, clips in list(sentences.items())[:4]}
    return enrol(takes, None, Clustering.BOUNDARY_SUBTRACTIVE, 0)
