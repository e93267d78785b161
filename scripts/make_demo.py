"""Remake the demo clip: five commands and a sentence that is none, by speech synthesis, in faint noise.

    pip install piper-tts
    python scripts/make_demo.py

The voice slurs single words, differently each time, so each is the one of several tries that `builtin` is
surest of. The clip therefore shows the daemon at work, and says nothing of accuracy.
"""

import numpy as np
import soundfile
from voices import piper_voice, speak

from lipwire import Recognizer, load_model
from lipwire.bundled import DEMO_CLIP
from lipwire.inputs import SAMPLE_RATE

COMMANDS = ["yes", "left", "stop", "right", "no"]
SENTENCE = "We can go on talking, and nothing will stop the music."
TRIES = 16
PAUSE = np.zeros(int(1.1 * SAMPLE_RATE))


def in_a_room(*parts: np.ndarray) -> np.ndarray:
    clip = 0.4 * np.concatenate([PAUSE, *(piece for part in parts for piece in (part, PAUSE))])
    return clip + np.random.default_rng(0).normal(0, 3e-4, len(clip))


def main() -> None:
    voices = [piper_voice(name) for name in ("en_US-john-medium", "en_US-ljspeech-medium")]
    recognizer = Recognizer(load_model("builtin"))

    def clearest(word: str) -> np.ndarray:
        def confidence(take: np.ndarray) -> float:
            commands = [
                event for event in recognizer.stream().feed(in_a_room(take)) if event.type == "command"
            ]
            return commands[0].confidence if [event.text for event in commands] == [word] else 0

        tries = (
            speak(voice, f"{word}{'.!'[n % 2]}", 1 + n / TRIES) for voice in voices for n in range(TRIES)
        )
        return max(tries, key=confidence)

    soundfile.write(DEMO_CLIP, in_a_room(*map(clearest, COMMANDS), speak(voices[0], SENTENCE)), SAMPLE_RATE)


if __name__ == "__main__":
    main()
