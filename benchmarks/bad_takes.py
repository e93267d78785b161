"""How many planted faults `train` finds among one speaker's takes, and how many good takes it accuses.

Each speaker of the Arabic commands is trained twice, on train rows: on 20 takes with one fault, and on 75
with three. The rules were chosen on speakers among the first ten, so the figures are of the other ten.
"""

import re
import subprocess
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from lipwire.devices.media import read_audio
from lipwire.devices.writer import wav_bytes
from lipwire.recordings.manifest import Take
from lipwire_export.data.augment import mix
from lipwire_export.data.noises import at_unit_power
from workshop import LIPWIRE, Workshop

FAULTS = ("another taught word", "an untaught word", "noise as loud as the speech")
SETS = ((4, 1), (15, 3))  # words, and faults among their takes
SPEAKERS = [f"ar{number}" for number in range(11, 21)]
ACCUSATION = re.compile(r"^warning: \S+ row (\d+): \S+, labelled ", re.MULTILINE)
FIRST_ROW = 2
QUICK = ("--trainer=em", "--refine=none", "--no-speakers", "--jobs=1")  # none changes the held-out trials


def buried(shop: Workshop, take: Take, rng: np.random.Generator) -> Path:
    noises = [
        one.path for one in shop.takes("noise") if one.path.parent.name == "noise"
    ]  # not the brief events
    sound, noise = read_audio(take.path), read_audio(noises[rng.integers(len(noises))])
    mixed = mix(sound, at_unit_power(np.roll(noise, rng.integers(len(noise)))[: len(sound)]), snr_db=0)
    path = shop.folder / f"{take.speaker}-{take.path.stem}.wav"
    path.write_bytes(wav_bytes(mixed / max(1, 1.1 * np.abs(mixed).max())))
    return path


def planted_sets(shop: Workshop, speakers: Sequence[str]) -> Iterator[tuple[list[Take], dict[int, str]]]:
    """Each set of takes, and the fault at each spoilt place in it."""
    faults = cycle(FAULTS)
    for speaker in speakers:
        rng = np.random.default_rng(list(speaker.encode()))
        own = [take for take in shop.takes("arabic_commands") if take.speaker == speaker]
        for word_count, fault_count in SETS:
            words = rng.permutation(sorted({take.text for take in own})).tolist()[:word_count]
            takes, spare = ([one for one in own if (one.text in words) is kept] for kept in (True, False))
            places = rng.choice(len(takes), fault_count, replace=False).tolist()
            planted = dict(zip(places, islice(faults, fault_count), strict=True))
            for place, fault in planted.items():
                take = takes[place]
                if fault == FAULTS[0]:
                    takes[place] = replace(
                        take, text=str(rng.choice([one for one in words if one != take.text]))
                    )
                elif fault == FAULTS[1]:
                    takes[place] = replace(take, path=spare[rng.integers(len(spare))].path)
                else:
                    takes[place] = replace(take, path=buried(shop, take, rng))
            yield takes, planted


def main() -> None:
    shop = Workshop.from_arguments(__doc__)
    named, present = Counter(), Counter()
    for takes, planted in planted_sets(shop, SPEAKERS):
        command = [*LIPWIRE, "train", shop.manifest("planted", takes), "-o", shop.folder / "planted", *QUICK]
        messages = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        named.update(planted.get(int(row) - FIRST_ROW, "none") for row in ACCUSATION.findall(messages))
        present.update(planted.get(place, "none") for place in range(len(takes)))
    print("| Fault | Takes | Named |\n|---|---|---|")
    for fault in (*FAULTS, "none"):
        print(f"| {fault} | {present[fault]} | {named[fault]} |")


if __name__ == "__main__":
    main()
