"""Hits, wrong names, delay and false triggers of taught expressions, on warped faces and on real talking.

    python benchmarks/expressions.py GRID OTHER_TALKERS

Each face is taught from its own warped takes, with no video of it talking, through `train` and `export`.
"""

import csv
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

from footage import CLIP_FPS, load, rows
from lipwire.devices.playback import recognize_file
from lipwire.errors import InputError
from lipwire.inputs import Use, VideoFrame
from lipwire.model.file import load_model
from lipwire.recognition.recognizer import Recognizer
from lipwire.vision.tracker import MouthTracker
from lipwire_export import pipeline
from lipwire_export.progress import Progress
from lipwire_export.training.options import Options

WARP = Path(__file__).parents[1] / "scripts" / "warp_faces.py"
GRACE_S = 0.3


def taught(clip: Path, folder: Path, seed: int) -> Recognizer:
    subprocess.run([sys.executable, WARP, clip, folder, "--seed", str(seed)], check=True)
    pipeline.train(
        folder / "manifest.csv", folder / "run", folder / "commands.toml", [], Options(), Progress()
    )
    pipeline.export(folder / "run", folder / "model.lwm", Progress())
    return Recognizer(load_model(folder / "model.lwm"))


def score_session(recognizer: Recognizer, folder: Path, counts: Counter) -> list[tuple[float, float | None]]:
    """Each event's confidence, and its delay after the expression was complete; None if it was wrong."""
    published, delays_s = list(recognize_file(recognizer, folder / "session.mp4")), {}
    events = [event for event in published if event.type == "expression"]
    with (folder / "session.csv").open(encoding="utf-8") as file:
        acts = list(csv.DictReader(file))
    left = list(events)
    for act in acts:
        start_s, name = float(act["start_s"]), act["name"]
        own = [event for event in left if start_s <= event.decided_s < float(act["end_s"]) + GRACE_S]
        left = [event for event in left if event not in own]
        if act["wanted"] != "True":
            counts.update({"unwanted movements": 1, f"false at {name}": len(own)})
            continue
        right = [event for event in own if event.name == name]
        counts.update({name: 1, f"{name} hit": len(right[:1]), "repeats": len(right[1:])})
        counts["wrong names"] += len(own) - len(right)
        if right:
            delays_s[right[0]] = right[0].decided_s - start_s - float(act["rise_s"])
    counts["false at rest"] += len(left)
    return [(event.confidence, delays_s.get(event)) for event in events]


def report(title: str, data: Path, faces: list[tuple[str, list[str]]]) -> Recognizer:
    """Each face is the clip to warp, and the clips of it talking."""
    counts, told = Counter(), []
    for seed, (clip, talking) in enumerate(faces, 100):
        with tempfile.TemporaryDirectory() as folder:
            try:
                recognizer = taught(data / clip, Path(folder), seed)
            except InputError as error:
                print(error, file=sys.stderr)
                counts["faces that could not be taught"] += 1
                continue
            told += score_session(recognizer, Path(folder), counts)
        counts["talking clips"] += len(talking)
        counts["false in talk"] += sum(len(list(recognize_file(recognizer, data / one))) for one in talking)
    print(title, dict(sorted(counts.items())))
    median_s, slow_s = np.percentile([delay_s for _, delay_s in told if delay_s is not None], (50, 95))
    print(f"  delay: median {median_s:.2f} s, 95th percentile {slow_s:.2f} s")
    for low, high in ((0, 0.9), (0.9, 1.01)):
        if band := [(sure, delay_s is not None) for sure, delay_s in told if low <= sure < high]:
            sure, right = np.mean(band, axis=0)
            print(f"  {len(band)} events with a mean confidence of {sure:.2f}: {right:.0%} right", flush=True)
    return recognizer


def report_cost(recognizer: Recognizer, clips: list[Path]) -> None:
    images = [image for clip in clips for image in load(clip)[0]]
    frames = [VideoFrame(image, index / CLIP_FPS) for index, image in enumerate(images)]
    takers = {
        "tracking": MouthTracker(recognizer.model.face).track,
        "expressions": recognizer.stream(Use.LIPS).feed,
    }
    for name, take in takers.items():
        take(frames[0])
        began_s = time.process_time()
        for frame in frames[1:]:
            take(frame)
        print(f"{name}: {1000 * (time.process_time() - began_s) / frames[-1].time_s:.0f} CPU ms a second")


if __name__ == "__main__":
    grid, others = map(Path, sys.argv[1:3])
    clips = [row["path"] for row in rows(grid, "test")]
    recognizer = report("The bundled talker", grid, [(clips[0], clips)])
    by_talker = {}
    for row in rows(others, "test"):
        by_talker.setdefault(row["speaker"], []).append(row["path"])
    report("New faces", others, [(own[0], own) for own in by_talker.values()])
    report_cost(recognizer, [grid / clip for clip in clips[:5]])
