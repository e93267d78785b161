import tracemalloc

import numpy as np

from lipwire.model.codec import encode
from lipwire.speakers.voices import SpeakerNamer
from lipwire_export.speakers.enrol import enrol
from lipwire_export.speakers.methods import Clustering

METHOD = Clustering.BOUNDARY_SUBTRACTIVE


def named(voices, sentences):
    return [SpeakerNamer(voices).name(clips[-1]).speaker for clips in sentences.values()]


def test_one_speaker_is_told_from_strangers_and_the_seed_repeats(sentences):
    name, *strangers = sentences
    first, again = (enrol({name: sentences[name][:-1]}, None, METHOD, 3) for _ in range(2))
    assert named(first, sentences) == [name] + [None] * len(strangers)
    assert encode(first) == encode(again)
    assert len(encode(first, quantise=True)) < 1_500_000


def test_adding_a_speaker_leaves_the_others_as_they_were(voices, sentences):
    new = list(sentences)[4]
    more = enrol({new: sentences[new][:-1]}, None, METHOD, 0, keep=voices)
    assert named(more, sentences) == [*voices.names, new, None]
    assert encode(more.without(new)) == encode(voices)


def test_enrolling_a_name_again_replaces_that_speaker(voices, sentences):
    name, other = voices.names[0], list(sentences)[5]
    changed = enrol({name: sentences[other][:-1]}, None, METHOD, 0, keep=voices)
    assert named(changed, sentences) == [None, *voices.names[1:], None, name]


def test_a_short_clip_enrols_and_silence_does_not(sentences):
    word = next(iter(sentences.values()))[0][8000:20000]
    voices = enrol(
        {"brief": [word], "mute": [np.zeros(16000, np.float32), word[:0], word[:100]]}, None, METHOD, 0
    )
    assert voices.names == ("brief",)
    assert SpeakerNamer(voices).name(word).speaker == "brief"
    assert SpeakerNamer(voices.without("brief")).name(word) == (None, None)


def test_ten_minutes_enrol_in_little_memory(sentences):
    name, *strangers = sentences
    recording = np.resize(np.concatenate(sentences[name][:-1]), 600 * 16000)
    tracemalloc.start()
    voices = enrol({name: [recording]}, None, METHOD, 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
    assert named(voices, sentences) == [name] + [None] * len(strangers)
