"""Speech synthesis for the bundled clips, by Piper voices that were trained on public-domain recordings."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import soxr
from huggingface_hub import hf_hub_download
from piper import PiperVoice, SynthesisConfig

from lipwire.inputs import SAMPLE_RATE


def piper_voice(name: str) -> PiperVoice:
    """`name` is like en_US-john-medium."""
    path = f"{name[:2]}/{name.replace('-', '/')}/{name}.onnx"
    return PiperVoice.load(
        *(hf_hub_download("rhasspy/piper-voices", file) for file in (path, path + ".json"))
    )


def speak(voice: PiperVoice, text: str, slowness: float = 1.0, variation: float | None = None) -> np.ndarray:
    chunks = voice.synthesize(
        text, SynthesisConfig(length_scale=slowness, noise_scale=variation, noise_w_scale=variation)
    )
    samples = np.concatenate([chunk.audio_float_array for chunk in chunks])
    return soxr.resample(samples, voice.config.sample_rate, SAMPLE_RATE)
