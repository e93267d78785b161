"""Clips of faces, for the benchmarks of the camera path."""

import csv
from pathlib import Path

import numpy as np

from lipwire.devices.media import play, read_audio
from lipwire.inputs import VideoFrame

CLIP_FPS = 25


def rows(data: Path, split: str) -> list[dict[str, str]]:
    with (data / "manifest.csv").open(encoding="utf-8") as manifest:
        return [row for row in csv.DictReader(manifest) if row["split"] == split]


def load(path: Path) -> tuple[list[np.ndarray], np.ndarray]:
    """A clip's pictures and its sound."""
    images = [item.image for item in play(path, audio=False) if isinstance(item, VideoFrame)]
    return images, read_audio(path)


def track(tracker, images, fps=CLIP_FPS):
    tracker.reset()
    mouths = [tracker.track(VideoFrame(image, index / fps)) for index, image in enumerate(images)]
    return [mouth for mouth in mouths if mouth]
