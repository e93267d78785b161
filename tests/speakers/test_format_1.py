"""Voices that release 0.1.0 enrolled."""

import pytest

from lipwire.devices.media import read_audio
from lipwire.model.file import dump_model, load_model, parse_model
from lipwire.recordings.manifest import read_takes
from lipwire.speakers.voices import SpeakerNamer
from lipwire_export.speakers.enrol import enrol
from lipwire_export.speakers.methods import Clustering
from support import data_set

METHOD = Clustering.BOUNDARY_SUBTRACTIVE


@pytest.fixture(scope="module")
def model():
    return load_model(data_set("../released") / "3e5d08a" / "workshop.lwm")


@pytest.fixture(scope="module")
def owner():
    return [read_audio(take.path) for take in read_takes(data_set("workshop"), "train")[::20]]


def named(voices, clips):
    namer = SpeakerNamer(voices)
    return {namer.name(clip).speaker for clip in clips}


def test_they_are_still_named_after_saving_again(model, owner, sentences):
    voices = parse_model(dump_model(model)).voices
    assert named(voices, owner) == {"owner"}
    assert named(voices, [clips[0] for clips in sentences.values()]) == {None}


def test_someone_new_joins_them(model, owner, sentences):
    new, clips = next(iter(sentences.items()))
    voices = enrol({new: clips[:-2]}, None, METHOD, 0, keep=model.voices)
    assert (named(voices, owner), named(voices, clips[-2:])) == ({"owner"}, {new})
    assert named(voices.without("owner"), owner) == {None}


def test_enrolling_them_again_drops_the_old_network(model, owner):
    voices = enrol({"owner": owner}, None, METHOD, 0, keep=model.voices)
    assert voices.format_1 is None
    assert named(voices, owner) == {"owner"}
