import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from lipwire import parts
from lipwire.bundled import DEMO_CLIP
from lipwire.devices.media import read_audio
from lipwire.features.cepstra import SPLICE_WINDOWS, CepstrumSettings, SoundTrack, track_of_clip
from lipwire.features.encoder import SILENCE_AXIS, Encoder
from lipwire.features.tape import Tape
from lipwire_export.training.encoder_graph import build_encoder, bundled_adapter
from lipwire_export.training.projections import delta_matrix, without_gain

# Frames 0, 24 and 49, dimensions 0, 100, 200 and 383, of the layer-normalised third hidden state that
# Hugging Face's PyTorch Whisper gives for the ripple below.
REFERENCE = [
    [-0.9792, 0.0462, -0.3647, 0.1166],
    [0.0748, 0.5930, -0.7179, 1.3045],
    [0.4391, 0.1212, -1.0349, 0.4718],
]
NOISE = np.random.default_rng(0).normal(0, 0.05, 32_000).astype(np.float32)


@given(st.lists(st.integers(0, 8), max_size=30))
def test_a_tape_remembers_its_last_rows(sizes):
    tape, count = Tape(8, np.array(-1)), 0
    for size in sizes:
        tape.append(np.arange(count, count + size))
        count += size
        assert tape.read(count - 8, count).tolist() == [max(row, -1) for row in range(count - 8, count)]


def test_cepstra_are_the_same_in_hops_as_whole():
    track = SoundTrack(CepstrumSettings(), 30)
    for hop in NOISE.reshape(-1, 1280):
        track.add(hop)
    whole = track_of_clip(NOISE, CepstrumSettings())
    np.testing.assert_allclose(track.spliced(80, track.ready_frames), whole.spliced(80, 97), atol=1e-4)


def test_projections_are_blind_to_gain():
    loud, quiet = (track_of_clip(NOISE * gain, CepstrumSettings()).spliced(5, 90) for gain in (1, 0.1))
    basis = without_gain(SPLICE_WINDOWS, 13)
    assert np.abs(loud - quiet).max() > 4
    np.testing.assert_allclose(loud @ basis, quiet @ basis, atol=0.01)


def test_deltas_are_the_derivatives_of_a_parabola():
    steps = np.arange(7) - 3
    np.testing.assert_allclose(
        (5 + 2 * steps - 3 * steps**2) @ delta_matrix(7, 1, 1, 2), [5, 2, -3], atol=1e-4
    )


@pytest.fixture(scope="module")
def graphs():
    if not parts.is_present(parts.Part.SPEECH_ENCODER):
        pytest.skip("needs the speech encoder; run `lipwire parts`")
    return build_encoder(bundled_adapter(), quantise=False), build_encoder(bundled_adapter())


@pytest.mark.usefixtures("graphs")
def test_the_encoder_graph_gives_whispers_values():
    window, band = np.meshgrid(np.arange(100), np.arange(80), indexing="ij")
    ripple = 0.6 * np.sin(0.11 * window + 0.002 * window * band) * np.cos(0.23 * band)
    unchanged = build_encoder(replace(bundled_adapter(), changes={}), quantise=False)
    encoded = Encoder(unchanged).run(ripple.astype(np.float32))
    np.testing.assert_allclose(encoded[[0, 24, 49]][:, [0, 100, 200, 383]], REFERENCE, atol=2e-4)


def test_quantising_the_encoder_changes_little_and_gain_nothing(graphs):
    speech = read_audio(DEMO_CLIP)[:96_000]
    exact, quantised = (Encoder(graph) for graph in graphs)
    assert exact(speech).shape == (300, 385)
    assert np.corrcoef(exact(speech).ravel(), quantised(speech).ravel())[0, 1] > 0.97
    np.testing.assert_allclose(exact(speech / 10), exact(speech), atol=0.02)


def test_the_encoder_takes_talk_behind_a_word_for_silence_and_the_same_talk_alone_for_speech(graphs):
    clip, encoder = read_audio(DEMO_CLIP), Encoder(graphs[1])
    word, talk = clip[8_000:36_000], clip[-60_000:-32_000]
    before_the_word = slice(5, 25)
    assert encoder(word + talk / 8)[before_the_word, SILENCE_AXIS].mean() > 0
    assert encoder(word + talk / 8)[:, SILENCE_AXIS].min() < 0
    assert encoder(talk / 8)[before_the_word, SILENCE_AXIS].mean() < 0


def test_telemetry_is_off_before_onnxruntime_loads():
    watch = """
import os, sys
from lipwire.features.encoder import Encoder
sys.addaudithook(lambda event, args: event == "import" and args[0] == "onnxruntime"
                 and sys.exit(os.environ.get("ORT_DISABLE_TELEMETRY", "on")))
Encoder(b"")
"""
    plain = {key: value for key, value in os.environ.items() if key not in ("CI", "ORT_DISABLE_TELEMETRY")}
    assert subprocess.run([sys.executable, "-c", watch], env=plain, capture_output=True).stderr == b"1\n"
