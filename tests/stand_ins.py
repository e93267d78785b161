"""Programs and servers that take the place of a microphone and a camera.

    python stand_ins.py mic RAW              loop 16 kHz S16_LE samples in real time
    python stand_ins.py rpicam-vid OPTIONS   grey yuv420 frames in real time

Each exits while the folder in STAND_IN has a file named `absent`, and hangs while it has one named `frozen`.
"""

import itertools
import os
import sys
import time
from pathlib import Path


def pace(blocks, period_s):
    folder = Path(os.environ.get("STAND_IN", "/nonexistent"))
    due_s = time.monotonic()
    for block in blocks:
        while (folder / "frozen").exists():
            time.sleep(0.02)
            due_s = time.monotonic()
        if (folder / "absent").exists():
            sys.exit("no such device")
        due_s += period_s
        time.sleep(max(0, due_s - time.monotonic()))
        sys.stdout.buffer.write(block)
        sys.stdout.buffer.flush()


def mic(path):
    sound = Path(path).read_bytes()
    pace(itertools.cycle(sound[at : at + 640] for at in range(0, len(sound) - 639, 640)), 0.02)


def rpicam_vid(*options):
    value = dict(itertools.pairwise(options))
    assert (value["--codec"], value["-o"], value["-t"]) == ("yuv420", "-", "0")
    assert "--mode" in value, "the real one would crop the picture"
    frame_bytes = int(value["--width"]) * int(value["--height"]) * 3 // 2
    film = Path(os.environ["STAND_IN"], "film.yuv")
    frames = film.read_bytes() if film.exists() else b"\x80" * frame_bytes
    starts = (int(time.monotonic() * 25) * frame_bytes % len(frames) for _ in itertools.count())
    time.sleep((0.02 - time.monotonic()) % 0.04)  # in the middle of a picture's time, so that none is missed
    pace((frames[at : at + frame_bytes] for at in starts), 1 / int(value["--framerate"]))


if __name__ == "__main__":
    {"mic": mic, "rpicam-vid": rpicam_vid}[sys.argv[1]](*sys.argv[2:])
