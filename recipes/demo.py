"""Remake the demo clip: five commands and a sentence that is none, by speech synthesis, in faint noise.

    python -m recipes.demo

Each is said once, with the synthesiser's randomness off, by a voice that no model here was trained on.
"""

import numpy as np
import soundfile

from lipwire.bundled import DEMO_CLIP
from lipwire.inputs import SAMPLE_RATE
from recipes.piper_voices import piper_voice, speak

SCRIPT = ["Yes.", "Left.", "Stop.", "Right.", "No.", "We can go on talking, and nothing will stop the music."]
PAUSE = np.zeros(int(1.1 * SAMPLE_RATE))


def main() -> None:
    voice = piper_voice("en_GB-cori-high")
    parts = [part for text in SCRIPT for part in (speak(voice, text, variation=0), PAUSE)]
    clip = 0.4 * np.concatenate([PAUSE, *parts])
    soundfile.write(DEMO_CLIP, clip + np.random.default_rng(0).normal(0, 3e-4, len(clip)), SAMPLE_RATE)


if __name__ == "__main__":
    main()
