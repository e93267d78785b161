"""CPU of `lipwire recognize` on files, against peers in the same run. Exits with 1 on a miss.

Each program's start-up is measured on a second of sound and taken off.
"""

import sys
from pathlib import Path

import numpy as np
import soundfile

from lipwire.inputs import SAMPLE_RATE
from workshop import LIPWIRE, MINUTES, PEER, TAUGHT, Target, Workshop, cpu_s, report

KINDS = ("speech", "noise", "rumbling", "quiet")


def ms_per_s(command: list[object], recordings: list[Path], brief: Path) -> list[float]:
    start_s = min(cpu_s([*command, brief]) for _ in range(2))
    return [1000 * (cpu_s([*command, path]) - start_s) / (MINUTES * 60) for path in recordings]


def main() -> bool:
    shop = Workshop.from_arguments(__doc__)
    build_s = shop.build("pizza")
    recordings, brief = [shop.recording(kind) for kind in KINDS], shop.folder / "brief.wav"
    soundfile.write(brief, np.zeros(SAMPLE_RATE), SAMPLE_RATE)
    (sphinx,) = ms_per_s([*PEER, "pocketsphinx"], recordings[:1], brief)
    (micro,) = ms_per_s([*PEER, "microwakeword"], recordings[:1], brief)
    print(f"CPU ms a second in speech: PocketSphinx {sphinx:.1f}, microWakeWord {micro:.2f}")

    print("| Model | Speech | Loud noise | Rumbling room | Quiet room |\n|---|--:|--:|--:|--:|")
    in_speech = {}
    for name in ("wake", TAUGHT, "pizza"):
        costs = ms_per_s([*LIPWIRE, "recognize", shop.model(name)], recordings, brief)
        in_speech[name] = costs[0]
        print(f"| {name} |", *(f"{cost:.2f} |" for cost in costs), flush=True)
    return report(
        [
            Target("microWakeWord's CPU over that of one wake word", micro / in_speech["wake"], least=2),
            Target("PocketSphinx's CPU over that of 16 words", sphinx / in_speech[TAUGHT], least=6),
            Target("PocketSphinx's CPU over that of pizza", sphinx / in_speech["pizza"], least=5),
            Target("building pizza, s of CPU", build_s, most=20),
            Target("pizza's file, MB", shop.model("pizza").stat().st_size / 1e6, most=12),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
