"""Remake the bundled background: synthetic talk in many voices, for training when a user gives none.

    python -m recipes.background DATA/read_speech/manifest.csv    # needs espeak-ng from the system

The words are transcripts of LibriSpeech's public-domain books. No recorded sound goes in.
"""

import io
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
import soundfile
import soxr

from lipwire.inputs import SAMPLE_RATE
from lipwire.recordings.manifest import read_takes
from lipwire_export.data.augment import change_speed
from lipwire_export.data.background import BUNDLED_BACKGROUND
from lipwire_export.data.levels import speech_power
from recipes.piper_voices import piper_voice, speak

MINUTES = 40
BITS_PER_S = 12_000
PIPER_SHARES = {"en_US-ljspeech-medium": 0.42, "en_US-john-medium": 0.5, "en_GB-cori-high": 0.08}
ESPEAK_SHARE = 0.15
ESPEAK_LANGUAGES = ["en", "de", "es", "fr", "it", "nl", "pl", "pt", "sv", "tr", "id", "fi"]
ESPEAK_VARIANTS = ["m1", "m3", "m7", "f1", "f2", "f4", "klatt", "klatt3"]


def sentences(words: list[str], rng: np.random.Generator) -> Iterator[str]:
    """The transcripts have no punctuation, and it is talk around pauses that most resembles a command."""
    while True:
        start = rng.integers(len(words) - 20)
        picked = words[start : start + rng.integers(2, 16)]
        if len(picked) > 4 and rng.random() < 0.5:
            picked[rng.integers(len(picked) - 2)] += ","
        yield " ".join(picked) + rng.choice([".", ".", "?", "!"])


def espeak(text: str, rng: np.random.Generator) -> np.ndarray:
    voice = f"{rng.choice(ESPEAK_LANGUAGES)}+{rng.choice(ESPEAK_VARIANTS)}"
    command = ["espeak-ng", "--stdout", "-v", voice, "-s", str(rng.integers(130, 190)), text]
    samples, rate = soundfile.read(io.BytesIO(subprocess.check_output(command)), dtype="float32")
    return soxr.resample(samples, rate, SAMPLE_RATE)


def main() -> None:
    rng = np.random.default_rng(0)
    texts = sentences(
        [word for take in read_takes(Path(sys.argv[1]), "train") for word in take.text.split()], rng
    )
    voices, pieces = [piper_voice(name) for name in PIPER_SHARES], []
    while sum(map(len, pieces)) < MINUTES * 60 * SAMPLE_RATE:
        voice = None if rng.random() < ESPEAK_SHARE else voices[rng.choice(3, p=list(PIPER_SHARES.values()))]
        size = rng.uniform(0.82, 1.2)  # resampling makes a larger or smaller speaker
        for _ in range(3):
            text, slowness = next(texts), size * rng.uniform(0.85, 1.25)
            talk = change_speed(speak(voice, text, slowness) if voice else espeak(text, rng), size)
            pause = np.zeros(int(rng.uniform(0.05, 0.6) * SAMPLE_RATE))
            pieces += [talk * 0.08 / speech_power(talk) ** 0.5, pause]
    samples = np.clip(np.concatenate(pieces), -1, 1).astype(np.float32)
    with av.open(str(BUNDLED_BACKGROUND), "w") as file:
        stream = file.add_stream("libopus", SAMPLE_RATE, layout="mono", bit_rate=BITS_PER_S)
        frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
        frame.sample_rate = SAMPLE_RATE
        file.mux([*stream.encode(frame), *stream.encode()])


if __name__ == "__main__":
    main()
