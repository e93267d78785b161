"""Lips alone from few takes: the ten digits of GRID, cut out of their sentences, with no sound."""

import csv
import json
import subprocess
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


def cut(shop: Workshop, split: str, most: int) -> dict[str, list[Take]]:
    """Each digit, by the makers' word times, between two stretches of the same clip's resting face."""
    with (shop.data / "grid" / "words.csv").open() as file:
        times = {Path(row["path"]).name: row for row in csv.DictReader(file) if row["word"] in DIGITS}
    takes = defaultdict(list)
    for take in shop.takes("grid", split):
        row, path = times[take.path.name], shop.folder / "digits" / take.path.name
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
            video = film.add_stream("libx264", Fraction(CLIP_FPS), {"crf": "16", "preset": "ultrafast"})
            video.height, video.width = images[0].shape[:2]
            for image in rest + images[first - EDGE_PICTURES : last + EDGE_PICTURES] + rest:
                film.mux(video.encode(av.VideoFrame.from_ndarray(image, "bgr24")))
            film.mux(video.encode())
    return takes


def main() -> None:
    shop = Workshop.from_arguments(__doc__)
    lessons = cut(shop, "train", 20)
    said = {str(take.path): take.text for takes in cut(shop, "test", 100).values() for take in takes}
    print("| Takes a word | Best guess right | Accepted and right | Accepted and wrong |\n|--:|--:|--:|--:|")
    for count in (5, 10, 20):
        manifest = shop.manifest("digits", [take for takes in lessons.values() for take in takes[:count]])
        cpu_s([*LIPWIRE, "train", manifest, "-o", shop.folder / "run-digits"])
        cpu_s([*LIPWIRE, "export", shop.folder / "run-digits", "-o", shop.folder / "digits.lwm"])
        lines = subprocess.check_output(
            [*LIPWIRE, "recognize", shop.folder / "digits.lwm", *said]
        ).splitlines()
        events = sorted(
            map(json.loads, lines), key=lambda event: (event["type"] == "command", event["confidence"])
        )
        best = {
            event["source"]: (event["type"] == "command", event["text"] == said[event["source"]])
            for event in events
        }
        verdicts = list(best.values())
        counts = (
            sum(right for _, right in verdicts),
            verdicts.count((True, True)),
            verdicts.count((True, False)),
        )
        print(f"| {count} | " + " | ".join(f"{found / len(said):.0%}" for found in counts) + " |", flush=True)


if __name__ == "__main__":
    main()
