"""A clip's sound and mouths, decoded and tracked once however often it is then played."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lipwire.arrays import Floats
from lipwire.inputs import VideoFrame
from lipwire.vision.types import FaceParts, Mouth
from lipwire_export.data.clips import play_take

_COVER_GRAIN_LEVELS = 3  # or a cover would count as a frozen picture


@dataclass(frozen=True, eq=False)
class Footage:
    sound: Floats  # as long as the clip, with zeros where it has none
    mouths: list[Mouth]
    covered_mouths: list[Mouth]  # what a second tracker made of the same pictures with the mouth painted over


def read_footage(path: Path, face: FaceParts | None, *, cover: bool) -> Footage:
    """Without `face`, the pictures are not decoded."""
    if face:
        from lipwire.vision.tracker import MouthTracker

        tracker, second_tracker = MouthTracker(face), MouthTracker(face)
    blocks, mouths, covered, rng = [np.zeros(0, np.float32)], [], [], np.random.default_rng(0)
    for item in play_take(path, video=face is not None):
        if not isinstance(item, VideoFrame):
            blocks.append(item)
        elif mouth := tracker.track(item):
            mouths.append(mouth)
            if cover and (hidden := second_tracker.track(_painted_over(item, mouth, rng))):
                covered.append(hidden)
    return Footage(np.concatenate(blocks), mouths, covered)


def _painted_over(picture: VideoFrame, mouth: Mouth, rng: np.random.Generator) -> VideoFrame:
    """With a patch of the face's own colour, as a hand would be."""
    image, (x, y, width, height) = picture.image.copy(), mouth.box
    patch = image[max(y, 0) : max(y + height, 0), max(x, 0) : max(x + width, 0)]
    if patch.size:
        patch[:] = np.clip(rng.normal(patch.mean(axis=(0, 1)), _COVER_GRAIN_LEVELS, patch.shape), 0, 255)
    return VideoFrame(image, picture.time_s)
