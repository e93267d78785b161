"""What a model costs on this very machine. It needs only the plain install, so run it on your board.

    python benchmarks/board.py [MODEL [MEDIA]]

MEDIA is best a few minutes from the room, with video if the model reads lips. The default is the demo clip.
"""

import os
import platform
import resource
import sys
import time
from collections.abc import Iterator
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OPENCV_FOR_THREADS_NUM"] = "1"

import numpy as np

from lipwire import Recognizer, load_model
from lipwire.bundled import DEMO_CLIP
from lipwire.devices.media import play
from lipwire.devices.playback import usable_streams
from lipwire.inputs import SAMPLE_RATE
from lipwire.recognition.stream import Stream

LEAST_SECONDS = 120


def pieces(sound: np.ndarray, stream: Stream) -> Iterator[np.ndarray]:
    """As long as the daemon would gather."""
    while len(sound):
        piece, sound = np.split(sound, [round(stream.idle_s * SAMPLE_RATE)])
        yield piece


def main(model: str = "builtin", media: str = str(DEMO_CLIP)) -> None:
    recognizer, steps_s, heard_s = Recognizer(load_model(model)), [], 0.0
    while heard_s < LEAST_SECONDS:
        stream = recognizer.stream(usable_streams(recognizer, Path(media)))
        for item in play(Path(media), video=stream.wants_pictures):
            for piece in pieces(item, stream) if isinstance(item, np.ndarray) else [item]:
                started = time.process_time()
                stream.feed(piece)
                steps_s.append(time.process_time() - started)
        heard_s += stream.time_s
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"{platform.machine()}, Python {platform.python_version()}, {heard_s:.0f} s of input, with no waiting"
    )
    print(f"CPU: {1000 * sum(steps_s) / heard_s:.1f} ms a second, or {sum(steps_s) / heard_s:.1%} of a core")
    print(f"Slowest step: {1000 * max(steps_s):.0f} ms. Memory, with the file's decoder: {peak_mb:.0f} MB")


if __name__ == "__main__":
    main(*sys.argv[1:])
