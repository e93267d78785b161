"""How well `require_lips` tells true pairs from false: python -m benchmarks.lips_gate FOLDER

The folder holds a manifest of clips of one sentence each.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import cv2
import msgspec
import numpy as np
from recipes.lips.pairs import in_babble, pairs, read_sentence

from lipwire.bundled import LIP_NETWORKS
from lipwire.parts import face_parts
from lipwire.recordings.manifest import read_takes
from lipwire.vision.synchrony import SynchronyModel
from lipwire.vision.tracker import MouthTracker


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--networks", type=Path, default=LIP_NETWORKS)
    parser.add_argument("--split", default="test")
    parser.add_argument("--leave-out", nargs="*", default=["s2", "s3", "s4", "s5"], help="talkers trained on")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    model = msgspec.msgpack.decode(arguments.networks.read_bytes(), type=SynchronyModel)
    tracker, rng = MouthTracker(face_parts()), np.random.default_rng(0)
    takes = read_takes(arguments.folder / "manifest.csv", arguments.split)
    takes = [take for take in takes if take.speaker not in arguments.leave_out]
    sentences = [read_sentence(take, tracker, rng) for take in takes]
    usable = np.mean([mouth.quality > 0.9 for one in sentences for mouth in one.mouths])
    talkers = len({take.speaker for take in takes})
    print(f"{len(takes)} clips of {talkers} talkers; quality above 0.9 in {usable:.1%} of pictures\n")
    print("| Utterance | Sound | Own face passed | Silent face blocked | Other words blocked |")
    print("|---|---|--:|--:|--:|")
    for length in ("sentence", "word", "word alone"):
        for sound, heard in (("clean", sentences), ("10 dB babble", in_babble(sentences, 10, rng))):
            right = defaultdict(list)
            for face, check, samples, start in pairs(model, heard, length):
                right[face].append(check.passes(samples, start) == (face == "own"))
            cells = (f"{np.mean(one):.1%} of {len(one)}" for one in right.values())
            print(f"| {length} | {sound} | {' | '.join(cells)} |")
    errors_s = []
    for face, check, samples, start in pairs(model, sentences, "sentence"):
        late_frames = int(rng.integers(-10, 11))
        if face == "own" and (found_s := check.estimate_offset_s(samples, start - late_frames)) is not None:
            errors_s.append(abs(found_s - late_frames * 0.02))
    print(f"\nOffsets found: {len(errors_s)}, with a median error of {np.median(errors_s):.2f} s.")


if __name__ == "__main__":
    main()
