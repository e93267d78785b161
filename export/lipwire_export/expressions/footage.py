"""Videos as runs of face shapes, and the talking that every expression is trained against."""

from pathlib import Path

import numpy as np

from lipwire.arrays import Floats
from lipwire.devices.media import play
from lipwire.expressions.shape import SHAPE_WIDTH, STEP_S, Steps
from lipwire.inputs import VideoFrame
from lipwire.model import codec
from lipwire.vision.types import FaceParts
from lipwire_export.data.clips import LONGEST_TAKE_S

BUNDLED_TALK = Path(__file__).parents[1] / "bundled" / "talking_face.msgpack"


def read_shapes(paths: list[Path], face: FaceParts) -> list[Floats]:
    """For each video, (steps, SHAPE_WIDTH): the longest unbroken sight of one face in its first minute."""
    from lipwire.vision.tracker import MouthTracker

    tracker, longest = MouthTracker(face, STEP_S), []
    for path in paths:
        tracker.reset()
        runs: list[list[Floats]] = [[]]
        steps = None
        for frame in play(path, audio=False):
            if not isinstance(frame, VideoFrame):
                continue
            if frame.time_s > LONGEST_TAKE_S:
                break
            if mouth := tracker.track(frame):
                if steps is None or not steps.continues_with(mouth):
                    steps = Steps(mouth)
                    runs.append([])
                runs[-1] += steps.add(mouth)
        longest.append(np.array(max(runs, key=len), np.float32).reshape(-1, SHAPE_WIDTH))
    return longest


def from_first(shapes: Floats) -> Floats:
    """Departures from the shape that a clip begins with."""
    departures: Floats = shapes - np.median(shapes[:3], axis=0)
    return departures


def bundled_talk() -> list[Floats]:
    """One talker's departures, a sentence each. `scripts/make_talking_face.py` makes them."""
    return codec.decode(BUNDLED_TALK.read_bytes(), list[np.ndarray])
