"""A few real speakers, enrolled once for all the tests here."""

import pytest

from lipwire.devices.media import read_audio
from lipwire.recordings.manifest import read_takes
from lipwire_export.speakers.enrol import enrol
from lipwire_export.speakers.methods import Clustering
from support import data_set


@pytest.fixture(scope="session")
def sentences():
    """Eight for each of six speakers."""
    takes = read_takes(data_set("speechocean"), "train")
    names = sorted({take.speaker for take in takes})[::7]
    return {name: [read_audio(take.path) for take in takes if take.speaker == name] for name in names}


@pytest.fixture(scope="session")
def voices(sentences):
    """The first four speakers, from all but their last two sentences."""
    takes = {name: clips[:-2] for name, clips in list(sentences.items())[:4]}
    return enrol(takes, [], Clustering.BOUNDARY_SUBTRACTIVE, 0)
