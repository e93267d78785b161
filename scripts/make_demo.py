"""Remake the demo clip: five commands and a sentence that is none, by speech synthesis, in faint noise.

    pip install piper-tts
    python scripts/make_demo.py

The voice varies from run to run, so run the tests afterwards.
"""

import numpy as np
import soundfile
from voices import piper_voice, speak

from lipwire.bundled import DEMO_CLIP
from lipwire.inputs import SAMPLE_RATE

LINES = ["Yes.", "Left.", "Stop.", "Right.", "Down.", "We can go on talking, and nothing will stop."]


def main() -> None:
    voice, pause = piper_voice("en_GB-cori-high"), np.zeros(int(1.1 * SAMPLE_RATE))
    clip = 0.4 * np.concatenate(
        [pause, *(part for line in LINES for part in (speak(voice, line, 1.1), pause))]
    )
    soundfile.write(DEMO_CLIP, clip + np.random.default_rng(0).normal(0, 3e-4, len(clip)), SAMPLE_RATE)


if __name__ == "__main__":
    main()
