"""What a much larger encoder makes of clean speech, for `adapt_encoder.py` to aim at."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage
from sklearn.decomposition import PCA
from transformers import WhisperFeatureExtractor, WhisperModel

from lipwire.arrays import Bools, Floats, Ints
from lipwire.devices.media import read_audio
from lipwire.inputs import FRAME_SAMPLES, SAMPLE_RATE
from lipwire.recordings.manifest import read_takes
from lipwire_export.data.levels import frame_powers, speech_power

# Of the layers of Whisper base, Whisper small and wav2vec 2.0, this best tells one word from another.
TEACHER, TEACHER_LAYERS = "openai/whisper-small", 10
# No Arabic and no wake words, so that their figures show what carries over to words that were never met.
SENTENCES, WORDS = ("read_speech", "speechocean"), ("speech_commands", "fsdd")
TARGET_DIMENSIONS = 384
WINDOW_FRAMES = 1500  # the teacher takes no other length


class Tape(NamedTuple):
    """Every clip, end to end."""

    sound: Floats
    targets: Floats  # (frames, 384)
    spoken: Bools  # (frames,)
    sentences: Ints  # (clips, 2), in frames
    words: Ints


def record_tape(data: Path) -> Tape:
    sentences, words = read_clips(data, SENTENCES), read_clips(data, WORDS)
    clips = sentences + words
    stops = np.cumsum([len(clip) // FRAME_SAMPLES for clip in clips])
    spans = np.c_[np.r_[0, stops[:-1]], stops]
    sound, spoken = np.concatenate(clips), np.concatenate([spoken_frames(clip) for clip in clips])
    return Tape(sound, compact(teach(sound), spoken), spoken, *np.split(spans, [len(sentences)]))


def read_clips(data: Path, names: tuple[str, ...]) -> list[Floats]:
    takes, clips = [take for name in names for take in read_takes(data / name, "train")], []
    for index in np.random.default_rng(0).permutation(len(takes)):
        sound = read_audio(takes[index].path)
        first, last = np.flatnonzero(spoken_frames(sound))[[0, -1]]
        sound = sound[max(first - 4, 0) * FRAME_SAMPLES : (last + 5) * FRAME_SAMPLES]
        clips.append(sound[: len(sound) // FRAME_SAMPLES * FRAME_SAMPLES] * 0.05 / speech_power(sound) ** 0.5)
    return clips


def spoken_frames(sound: Floats) -> Bools:
    """Differencing lifts the fricatives, and closing the gaps keeps the silence inside a stop."""
    loud = np.zeros(len(sound) // FRAME_SAMPLES, bool)
    for powers in (frame_powers(sound), frame_powers(np.diff(sound, prepend=0))):
        loud |= powers >= np.clip(6 * np.percentile(powers, 10), powers.max() / 1000, powers.max() / 30)
    return ndimage.binary_closing(np.pad(loud, 5), iterations=5)[5:-5]


@torch.no_grad()
def teach(sound: Floats) -> Floats:
    encoder = WhisperModel.from_pretrained(TEACHER, dtype=torch.bfloat16).encoder
    encoder.layers = encoder.layers[:TEACHER_LAYERS]
    encoder.layer_norm = torch.nn.LayerNorm(encoder.config.d_model, elementwise_affine=False)
    extract, step = WhisperFeatureExtractor(), WINDOW_FRAMES * FRAME_SAMPLES
    windows = []
    for first in range(0, len(sound), step):
        mels = extract(sound[first : first + step], sampling_rate=SAMPLE_RATE, return_tensors="pt")
        windows.append(encoder(mels.input_features.bfloat16()).last_hidden_state[0].float().numpy())
    encoded = np.array(windows)
    encoded -= encoded.mean(axis=0)  # what depends only on the place in the window
    return encoded.reshape(-1, encoded.shape[-1])[: len(sound) // FRAME_SAMPLES]


def compact(encoded: Floats, spoken: Bools) -> Floats:
    sample = encoded[spoken][::5]
    spread = sample.std(axis=0)
    axes = PCA(TARGET_DIMENSIONS, svd_solver="covariance_eigh").fit(sample / spread)
    half_whitened = axes.transform(encoded / spread) / axes.explained_variance_**0.25
    return half_whitened.astype(np.float16)
