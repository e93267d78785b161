import os
import subprocess
import sys

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from lipwire.bundled import DEMO_CLIP
from lipwire.devices.media import read_audio
from lipwire.features.cepstra import CepstrumSettings, SoundTrack
from lipwire.features.encoder import EncodedTrack
from lipwire.features.ring_buffer import RingBuffer
from lipwire_export.training.phones import acoustic_model

NOISE = np.random.default_rng(0).normal(0, 0.05, 32_000).astype(np.float32)


@given(st.lists(st.integers(0, 8), max_size=30))
def test_a_tape_remembers_its_last_rows(sizes):
    tape, count = RingBuffer(8, np.array(-1)), 0
    for size in sizes:
        tape.append(np.arange(count, count + size))
        count += size
        assert tape.read(count - 8, count).tolist() == [max(row, -1) for row in range(count - 8, count)]


def test_cepstra_are_the_same_in_hops_as_whole():
    in_hops, whole = SoundTrack(CepstrumSettings(), 30), SoundTrack(CepstrumSettings(), 100)
    whole.add(NOISE)
    for hop in NOISE.reshape(-1, 1280):
        in_hops.add(hop)
    np.testing.assert_allclose(in_hops.spliced(80, 96), whole.spliced(80, 96), atol=1e-4)


def test_the_streaming_encoder_gives_the_same_in_hops_as_whole():
    def encoded(blocks):
        sound = acoustic_model().sound_track()
        track = EncodedTrack(acoustic_model().streaming, sound, 200)
        for block in blocks:
            sound.add(block)
            track.features(0, sound.ready_frames)
        return track.features(0, sound.ready_frames)

    speech = read_audio(DEMO_CLIP)[12_800:38_400]
    np.testing.assert_allclose(encoded(speech.reshape(-1, 1280)), encoded([speech]), atol=0.1)


def test_gain_changes_nothing_in_the_second_pass():
    speech, encoder = read_audio(DEMO_CLIP)[:96_000], acoustic_model().encoder
    assert np.corrcoef(encoder(speech / 30).ravel(), encoder(speech).ravel())[0, 1] > 0.999


def test_talk_behind_a_word_is_silence_and_the_same_talk_alone_is_speech():
    model, clip = acoustic_model(), read_audio(DEMO_CLIP)
    word, talk = clip[4_000:32_000], clip[-60_000:-32_000]

    def speech_nats(sound):
        return model.second_pass(model.encoder(sound)).states.max(axis=1)

    before_the_word = slice(5, 30)
    assert speech_nats(word + talk / 8)[before_the_word].mean() < 0 < speech_nats(word + talk / 8).max()
    assert speech_nats(talk / 8)[before_the_word].mean() > 0


def test_telemetry_is_off_before_onnxruntime_loads():
    watch = """
import os, sys
from lipwire.features.encoder import Encoder
sys.addaudithook(lambda event, args: event == "import" and args[0] == "onnxruntime"
                 and sys.exit(os.environ.get("ORT_DISABLE_TELEMETRY", "on")))
Encoder(b"", 100)
"""
    plain = {key: value for key, value in os.environ.items() if key not in ("CI", "ORT_DISABLE_TELEMETRY")}
    assert subprocess.run([sys.executable, "-c", watch], env=plain, capture_output=True).stderr == b"1\n"
