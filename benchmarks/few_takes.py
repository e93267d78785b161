"""Lips alone from few takes: the ten digits of GRID, cut out of their sentences, with no sound.

The bundled lip networks have seen this talker, so it trains with a set that has not.
"""

import csv
import json
import subprocess
import sys
from collections import defaultdict
from fractions import Fraction
from pathlib import Path

import av

from footage import CLIP_FPS, load
from lipwire.recordings.manifest import Take
from workshop import LIPWIRE, Workshop, cpu_s

DIGITS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
EDGE_PICTURES = 2
REST_PICTURES = 15
TAKES = (5, 10)
UNSEEN = Path(__file__).resolve().parents[1] / "recipes/lips/without-s1.msgpack"
WITH_UNSEEN = f"""from pathlib import Path
import lipwire.bundled, lipwire.cli.main
lipwire.bundled.LIP_NETWORKS = Path({str(UNSEEN)!r})
lipwire.cli.main.main()"""


def cut(shop: Workshop, split: str, most: int, fps: int) -> dict[str, list[Take]]:
    """Each digit, by the makers' word times, between two stretches of the same clip's resting face."""
    with (shop.data / "grid" / "words.csv").open() as file:
        times = {Path(row["path"]).name: row for row in csv.DictReader(file) if row["word"] in DIGITS}
    takes = defaultdict(list)
    for take in shop.takes("grid", split):
        row, path = times[take.path.name], shop.folder / f"digits-{fps}" / take.path.name
        if len(takes[row["word"]]) == most:
            continue
        takes[row["word"]].append(Take(path, "", row["word"], ""))
        if path.exists():
            continue
        path.parent.mkdir(exist_ok=True)
        images = load(take.path)[0]
        first, last = (round(float(row[edge]) * CLIP_FPS) for edge in ("start", "end"))
        rest = images[-REST_PICTURES:]
        with av.open(str(path), "w") as film:
            video = film.add_stream("libx264", Fraction(fps), {"crf": "16", "preset": "ultrafast"})
            video.height, video.width = images[0].shape[:2]
            shown = rest + images[first - EDGE_PICTURES : last + EDGE_PICTURES] + rest
            for index in range(len(shown) * fps // CLIP_FPS):
                image = shown[round(index * CLIP_FPS / fps)]
                film.mux(video.encode(av.VideoFrame.from_ndarray(image, "bgr24")))
            film.mux(video.encode())
    return takes


def measure(shop: Workshop, fps: int, count: int) -> list[float]:
    taught = [take for takes in cut(shop, "train", count, fps).values() for take in takes]
    said = {str(take.path): take.text for takes in cut(shop, "test", 100, fps).values() for take in takes}
    run, model = shop.folder / "run-digits", shop.folder / f"digits-{fps}-{count}.lwm"
    cpu_s(
        [sys.executable, "-c", WITH_UNSEEN, "train", shop.manifest("digits", taught), "-o", run, "--jobs", 1]
    )
    cpu_s([*LIPWIRE, "export", run, "-o", model])
    lines = subprocess.check_output([*LIPWIRE, "recognize", model, *said]).splitlines()
    events = [event for event in map(json.loads, lines) if event.get("text")]
    events.sort(key=lambda event: (event["type"] == "command", event["confidence"]))
    best = {one["source"]: (one["type"] == "command", one["text"] == said[one["source"]]) for one in events}
    verdicts = list(best.values())
    counts = sum(right for _, right in verdicts), verdicts.count((True, True)), verdicts.count((True, False))
    return [found / len(said) for found in counts]


def main() -> None:
    shop = Workshop.from_arguments(__doc__)
    print("| Frames a second | Takes a word | Best guess right | Accepted and right | Accepted and wrong |")
    print("|--:|--:|--:|--:|--:|")
    for fps in (CLIP_FPS, 15):
        for count in TAKES:
            shares = " | ".join(f"{share:.0%}" for share in measure(shop, fps, count))
            print(f"| {fps} | {count} | {shares} |", flush=True)


if __name__ == "__main__":
    main()
