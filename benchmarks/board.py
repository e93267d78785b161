"""What a model costs on this very machine. It needs only the plain install, so run it on your board.

    python benchmarks/board.py [MODEL [MEDIA]]

MEDIA is best a few minutes from the room, with video if the model reads lips. The default is the demo clip.
"""

import os
import platform
import resource
import sys
import time
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OPENCV_FOR_THREADS_NUM"] = "1"

import numpy as np

from lipwire import Recognizer, load_model
from lipwire.bundled import DEMO_CLIP
from lipwire.devices.media import play
from lipwire.devices.playback import usable_streams
from lipwire.inputs import HOP_SAMPLES

LEAST_SECONDS = 120


def main(model: str = "builtin", media: str = str(DEMO_CLIP)) -> None:
    recognizer, steps_s, heard_s = Recognizer(load_model(model)), [], 0.0
    while heard_s < LEAST_SECONDS:
        stream = recognizer.stream(usable_streams(recognizer, Path(media)))
        for item in play(Path(media), video=stream.wants_pictures):
            is_sound = isinstance(item, np.ndarray)
            for piece in np.split(item, range(HOP_SAMPLES, len(item), HOP_SAMPLES)) if is_sound else [item]:
                started = time.process_time()
                stream.feed(piece)
                steps_s.append(time.process_time() - started)
        heard_s += stream.time_s
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"{platform.machine()}, Python {platform.python_version()}, {heard_s:.0f} s of input in hops of 80 ms"
    )
    print(f"CPU: {1000 * sum(steps_s) / heard_s:.1f} ms a second, or {sum(steps_s) / heard_s:.1%} of a core")
    print(f"Slowest step: {1000 * max(steps_s):.0f} ms. Memory, with the file's decoder: {peak_mb:.0f} MB")


if __name__ == "__main__":
    main(*sys.argv[1:])
