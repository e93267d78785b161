import json

import msgspec
import numpy as np
import pytest
import soundfile
from msgspec.structs import asdict, replace
from scipy import signal

from lipwire.errors import InputError
from lipwire.grammar.spec import Grammar
from lipwire.model.codec import decode, encode
from lipwire.model.file import save_model
from lipwire.model.schema import Model, Provenance
from lipwire.speakers.gallery import Gallery, VoicePrior
from lipwire.speakers.voices import SpeakerNamer, Voices
from lipwire_export.data.augment import mix, reverberate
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


TELEPHONE = signal.butter(6, (300, 3400), "bandpass", fs=16000, output="sos")
CHANGES = {
    "noise": lambda clip: mix(clip, hiss(len(clip)), 15),
    "room": lambda clip: reverberate(reverberate(clip, np.random.default_rng(1)), np.random.default_rng(2)),
    "telephone": lambda clip: signal.sosfilt(TELEPHONE, clip),
    "room tone": lambda clip: mix(np.pad(clip, 48000), hiss(len(clip) + 96000), 35),
}


@pytest.mark.parametrize("change", CHANGES)
def test_knows_a_voice_elsewhere(voices, sentences, change):
    namer = SpeakerNamer(voices)
    named = [
        (name, namer.name(CHANGES[change](clip)).speaker)
        for name in sentences
        for clip in sentences[name][-2:]
    ]
    assert all(heard in (name, None) for name, heard in named)
    assert sum(heard == name for name, heard in named) >= 2 * len(voices.names) - 1


def test_mixtures_decide_when_voiceprints_cannot(voices, sentences):
    prints = voices.gallery.prints
    namer = SpeakerNamer(Voices(replace(voices.gallery, prints=np.tile(prints[0], (len(prints), 1)))))
    assert tuple(namer.name(sentences[name][-1]).nearest for name in voices.names) == voices.names


@pytest.mark.parametrize("sound", [hiss(0), hiss(500), hiss(32000), np.zeros(16000, np.float32)])
def test_nobody_speaks_in_silence_or_hiss(voices, sound):
    assert SpeakerNamer(voices).name(sound) == (None, None)


def test_a_knock_neither_hides_a_voice_nor_is_one(voices, sentences):
    name, knock = voices.names[1], np.pad(hiss(500) * 30, 8000)
    assert SpeakerNamer(voices).name(np.concatenate((knock, sentences[name][-1]))).speaker == name
    assert SpeakerNamer(voices).name(knock) == (None, None)


def test_a_long_command_is_sampled_throughout(voices, sentences):
    first, second = voices.names[:2]
    sound = np.concatenate((sentences[first][-1], np.resize(np.concatenate(sentences[second]), 30 * 16000)))
    assert SpeakerNamer(voices).name(sound, [(0, len(sound) / 16000)]).speaker == second


def test_a_removed_speaker_is_a_stranger(voices, sentences):
    first, gone, *rest = voices.names
    namer = SpeakerNamer(voices.without(gone))
    assert [namer.name(sentences[name][-1]).speaker for name in voices.names] == [first, None, *rest]
    with pytest.raises(InputError, match=first):
        voices.without("nobody")


@pytest.mark.parametrize("field", ["names", "prints", "print_counts", "take_lengths_s"])
def test_refuses_speakers_that_do_not_fit(voices, field):
    with pytest.raises(msgspec.ValidationError):
        decode(encode(asdict(voices.gallery) | {field: getattr(voices.gallery, field)[1:]}), Gallery)


@pytest.mark.parametrize("field", ["cohort", "within", "weights"])
def test_refuses_a_prior_that_does_not_fit(voices, field):
    prior = voices.gallery.prior
    with pytest.raises(msgspec.ValidationError):
        decode(encode(asdict(prior) | {field: getattr(prior, field)[:3]}), VoicePrior)


def test_refuses_a_damaged_network(voices):
    prior = replace(voices.gallery.prior, network=voices.gallery.prior.network[:1000])
    with pytest.raises(InputError, match="voiceprint network is damaged"):
        SpeakerNamer(Voices(replace(voices.gallery, prior=prior)))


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
