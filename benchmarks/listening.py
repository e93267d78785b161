"""CPU of the whole `lipwire recognize` process, against peers in the same run. Exits with 1 on a miss."""

import sys
from pathlib import Path

from workshop import LIPWIRE, MINUTES, Workshop, cpu_s

KINDS = ("speech", "noise", "rumbling", "quiet")


def ms_per_s(command: list[object]) -> float:
    return 1000 * cpu_s(command) / (MINUTES * 60)


def main() -> bool:
    shop = Workshop.from_arguments(__doc__)
    peer = [sys.executable, Path(__file__).with_name("peer.py")]
    sphinx = ms_per_s([*peer, "pocketsphinx", shop.recording("speech")])
    micro = ms_per_s([*peer, "microwakeword", shop.recording("speech")])
    print(f"CPU ms a second in speech: PocketSphinx {sphinx:.1f}, microWakeWord {micro:.2f}")

    print("| Words | Speech | Loud noise | Rumbling room | Quiet room |\n|--:|--:|--:|--:|--:|")
    cost = {}
    for words in (1, 10, 16, 200):
        for kind in KINDS:
            cost[words, kind] = ms_per_s([*LIPWIRE, "recognize", shop.model(words), shop.recording(kind)])
        print(f"| {words} |", *(f"{cost[words, kind]:.2f} |" for kind in KINDS))

    ratios = {
        "microWakeWord over one word": (micro / cost[1, "speech"], 1.2),
        "PocketSphinx over ten words": (sphinx / cost[10, "speech"], 6),
        "PocketSphinx over sixteen words": (sphinx / cost[16, "speech"], 6),
        "speech over a quiet room, sixteen words": (cost[16, "speech"] / cost[16, "quiet"], 2),
        "six times 16 words over 200": (6 * cost[16, "speech"] / cost[200, "speech"], 1),
    }
    for name, (ratio, least) in ratios.items():
        print(f"{name}: {ratio:.2f} (at least {least})")
    return any(ratio < least for ratio, least in ratios.values())


if __name__ == "__main__":
    sys.exit(main())
