"""CPU of the camera path against running the mesh on every frame: python benchmarks/camera.py GRID_FOLDER"""

import sys
import time
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np

from footage import load, rows, track
from lipwire.bundled import synchrony_model
from lipwire.features.lips import LipFrontEnd, LipTrack
from lipwire.inputs import FRAME_S, HOP_FRAMES
from lipwire.parts import face_parts
from lipwire.vision.networks import Detector, Mesh, square_around
from lipwire.vision.tracker import MouthTracker

FPS, SECONDS, ROUNDS = 30, 20, 3


def cpu_ms(work, images):
    """A frame, over SECONDS of the images played forwards and backwards."""
    started = time.process_time()
    work(islice(cycle(images + images[::-1]), FPS * SECONDS))
    return (time.process_time() - started) * 1000 / (FPS * SECONDS)


def main(grid):
    cv2.setNumThreads(1)
    clip, _ = load(grid / rows(grid, "test")[0]["path"])
    talking = [cv2.resize(image[9:279], (640, 480)) for image in clip]
    pair = [np.hstack([a[:, 130:450], b[:, 130:450]]) for a, b in zip(talking, talking[::-1], strict=True)]
    empty = [cv2.resize(image[:200, :70], (640, 480)) for image in clip]
    parts = face_parts()
    tracker, mesh, (first_square, *_) = (
        MouthTracker(parts),
        Mesh(parts.mesh),
        Detector(parts.detector).find(talking[0]),
    )

    def mesh_every_frame(images):
        square = first_square
        for image in images:
            square = square_around(mesh.fit(image, square))

    def tracked(images):
        track(tracker, images, FPS)

    def with_features(images):
        lips, frame = LipTrack(LipFrontEnd(np.ones((32 * 48, 24), "f4"), synchrony_model().lips), 200), 0
        for mouth in track(tracker, images, FPS):
            lips.add(mouth.crop, mouth.time_s, mouth.quality)
            if (frame + HOP_FRAMES) * FRAME_S < mouth.time_s:
                lips.features(frame, frame := frame + HOP_FRAMES)

    cases = {
        "mesh on every frame": (mesh_every_frame, talking),
        "one face": (tracked, talking),
        "with the lip features": (with_features, talking),
        "two faces": (tracked, pair),
        "nobody in view": (tracked, empty),
    }
    costs_ms = np.median([[cpu_ms(*case) for case in cases.values()] for _ in range(ROUNDS)], axis=0)
    for name, cost_ms in zip(cases, costs_ms, strict=True):
        print(f"{name:22}{cost_ms:6.2f} ms a frame {cost_ms / costs_ms[0]:6.0%}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
