import csv

import numpy as np
import pytest

from lipwire import parts
from lipwire.devices.media import play, read_audio
from lipwire.inputs import VideoFrame
from lipwire.vision.tracker import MouthTracker
from support import data_set


@pytest.fixture(scope="session")
def face_parts():
    if not (parts.is_present(parts.Part.FACE_DETECTOR) and parts.is_present(parts.Part.FACE_MESH)):
        pytest.skip("needs the face parts; run `lipwire parts`")
    return parts.face_parts()


@pytest.fixture(scope="session")
def track(face_parts):
    tracker = MouthTracker(face_parts)

    def track(images, times_s=None):
        tracker.reset()
        times_s = np.arange(len(images)) / 25 if times_s is None else times_s
        return [tracker.track(VideoFrame(*pair)) for pair in zip(images, times_s, strict=True)]

    return track


@pytest.fixture(scope="module")
def clips():
    """The pictures and sound of six sentences. Each is 3 s at 25 frames a second, and starts at rest."""
    grid = data_set("grid")
    with (grid / "manifest.csv").open() as manifest:
        paths = [row["path"] for row in csv.DictReader(manifest) if row["split"] == "train"][::120]
    return [
        (
            [item.image for item in play(grid / path, audio=False) if isinstance(item, VideoFrame)],
            read_audio(grid / path),
        )
        for path in paths
    ]


@pytest.fixture(scope="module")
def images(clips):
    return clips[0][0]


@pytest.fixture(scope="module")
def resting(images):
    """A face that is still but live."""
    rng = np.random.default_rng(0)
    grains = rng.integers(-4, 5, (5, *images[0].shape))
    return [np.clip(images[index % 3] + grains[index % 5], 0, 255).astype(np.uint8) for index in range(75)]
