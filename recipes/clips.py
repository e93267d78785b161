"""Remake the sentences in tests/clips, each said once by speech synthesis with its randomness off.

python -m recipes.clips
"""

from pathlib import Path

from recipes.corpora import write_opus
from recipes.piper_voices import piper_voice, speak

FOLDER = Path(__file__).parents[1] / "tests" / "clips"
VOICES = {"ana": "en_GB-cori-high", "ben": "en_US-john-medium"}
SENTENCES = [
    "turn the lamp on",
    "turn the lamp off",
    "switch the heater on",
    "switch the bench light off",
    "set timer for twenty six minutes",
    "set timer for sixteen minutes",
    "dial zero seven nine",
    "stop",
    "hey workshop",
    "hey workshop turn the lamp on",
    "hey workshop what time is it",
    "please do not turn the lamp on",
    "turn the lamp on and leave it",
    "turn the heater down",
    "turn the meter on",
    "it was a cold day in the north of the country",
]


def main() -> None:
    for speaker, name in VOICES.items():
        voice = piper_voice(name)
        for sentence in SENTENCES:
            write_opus(FOLDER / speaker / f"{sentence}.opus", speak(voice, f"{sentence}.", variation=0))


if __name__ == "__main__":
    main()
