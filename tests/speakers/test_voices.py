import json
import tracemalloc

import msgspec
import numpy as np
import pytest
import soundfile
from msgspec.structs import asdict, replace

from lipwire.errors import InputError
from lipwire.grammar.spec import Grammar
from lipwire.model.codec import decode, encode
from lipwire.model.file import save_model
from lipwire.model.schema import Model, Provenance
from lipwire.scoring.gaussians import MixtureScorer
from lipwire.speakers.compensation import in_noise, select
from lipwire.speakers.frames import Utterance, band_powers
from lipwire.speakers.voices import SpeakerNamer, Voices
from lipwire_export.data.augment import mix
from support import lipwire


def hiss(length):
    return np.random.default_rng(0).standard_normal(length, np.float32)


@pytest.mark.parametrize("gain", [1e-3, 1, 30])
def test_names_the_enrolled_and_nobody_else_as_exported(voices, sentences, gain):
    namer = SpeakerNamer(decode(encode(voices, quantise=True), Voices))
    for name, clips in sentences.items():
        naming = namer.name(clips[-1] * gain)
        assert naming.speaker == (name if name in voices.names else None)
        assert naming.nearest in voices.names


def test_finds_the_nearest_in_noise(voices, sentences):
    namer = SpeakerNamer(voices)
    trials = [
        (name, mix(clip, hiss(len(clip)), 15)) for name in voices.names for clip in sentences[name][-2:]
    ]
    assert sum(namer.name(sound).nearest == name for name, sound in trials) >= len(trials) - 1


def test_compensation_makes_noisy_speech_likelier(voices, sentences):
    clip = sentences[voices.names[0]][-1]
    utterance, own = Utterance(band_powers(mix(clip, hiss(len(clip)), 10))), select(voices.mixtures, [0])
    plain, moved = (
        MixtureScorer(bank)(utterance.cepstra()) for bank in (own, in_noise(own, utterance.noise(0)))
    )
    assert moved.mean() > plain.mean() + 5


def test_mixtures_decide_when_voiceprints_cannot(voices, sentences):
    namer = SpeakerNamer(replace(voices, prints=np.tile(voices.prints[0], (len(voices.prints), 1))))
    assert tuple(namer.name(sentences[name][-1]).nearest for name in voices.names) == voices.names


@pytest.mark.parametrize("sound", [hiss(0), hiss(500), hiss(32000), np.zeros(16000, np.float32)])
def test_nobody_speaks_in_silence_or_hiss(voices, sound):
    assert SpeakerNamer(voices).name(sound) == (None, None)


def test_finds_a_sentence_in_a_long_file_in_bounded_memory(voices, sentences):
    name, sound = voices.names[1], np.zeros(1800 * 16000, np.float32)
    clip = sentences[name][-1]
    sound[9_000_000 : 9_000_000 + len(clip)] = clip
    tracemalloc.start()
    naming = SpeakerNamer(voices).name(sound)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert naming.speaker == name
    assert peak < 60e6


def test_a_removed_speaker_is_a_stranger(voices, sentences):
    first, gone, *rest = voices.names
    namer = SpeakerNamer(voices.without(gone))
    assert [namer.name(sentences[name][-1]).speaker for name in voices.names] == [first, None, *rest]
    with pytest.raises(InputError, match=first):
        voices.without("nobody")


@pytest.mark.parametrize("field", ["names", "prints", "owners", "thresholds"])
def test_refuses_parts_that_do_not_fit(voices, field):
    with pytest.raises(msgspec.ValidationError):
        decode(encode(asdict(voices) | {field: getattr(voices, field)[1:]}), Voices)


def test_identify_prints_an_event_a_file(voices, sentences, tmp_path):
    model = Model(grammar=Grammar(), voices=voices, provenance=Provenance("em", "none", 0, 0))
    save_model(model, tmp_path / "model.lwm")
    known, *_, stranger = sentences
    files = [tmp_path / f"{name}.wav" for name in (known, stranger)]
    for path in files:
        soundfile.write(path, sentences[path.stem][-1], 16000)
    events = map(
        json.loads, lipwire("identify", tmp_path / "model.lwm", *files, check=True).stdout.splitlines()
    )
    assert [(event["type"], event["source"], event["speaker"]) for event in events] == [
        ("speaker", str(files[0]), known),
        ("speaker", str(files[1]), None),
    ]


def test_only_the_given_words_are_scored(voices, sentences):
    first, second = (sentences[name][-1] for name in voices.names[:2])
    sound, turn_s = np.concatenate((first, second)), len(first) / 16000
    namer = SpeakerNamer(voices)
    assert namer.name(sound, [(0, turn_s)]).speaker == voices.names[0]
    assert namer.name(sound, [(turn_s, len(sound) / 16000)]).speaker == voices.names[1]
