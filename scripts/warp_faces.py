"""Make videos of facial expressions by warping a real face, since there is no real footage to test with.

    python scripts/warp_faces.py CLIP OUT [--seed N] [--takes N] [--rounds N]

CLIP is any video of a face that is at rest near its start or end. OUT gets takes to teach from (manifest.csv
and commands.toml), and session.mp4 to test on, with what happens in it in session.csv.
"""

import argparse
import csv
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np

from lipwire.devices.media import play
from lipwire.inputs import VideoFrame
from lipwire.parts import face_parts
from lipwire.vision.head import head_pose
from lipwire.vision.tracker import MouthTracker

FPS = 25
EXPRESSIONS = ("smile", "brows", "open")
# Each pull is a mesh point, how far the skin there moves (x + iy, in eye spans), and how far around it.
PULLS = {
    "smile": [(61, -0.09 - 0.07j, 0.14), (291, 0.09 - 0.07j, 0.14), (205, -0.03j, 0.14), (425, -0.03j, 0.14)],
    "brows": [(point, -0.055j, 0.11) for point in (70, 105, 107, 336, 334, 300)],
    "open": [],
    "pout": [(61, 0.07, 0.13), (291, -0.07, 0.13)],
    "frown": [(107, 0.03 + 0.05j, 0.11), (336, -0.03 + 0.05j, 0.11)],
}
JAW_DROP = 0.24  # in eye spans: about 22 mm
INNER_LIPS = [78, 81, 13, 311, 308]


class Act(NamedTuple):
    """`name` is one of PULLS, or "turn" or "cover". Only a `wanted` act should give an event."""

    name: str
    start_s: float
    rise_s: float
    hold_s: float
    strength: float
    wanted: bool = True

    @property
    def end_s(self) -> float:
        return self.start_s + 2 * self.rise_s + self.hold_s

    def level(self, time_s: float) -> float:
        share = np.clip(min(time_s - self.start_s, self.end_s - time_s) / self.rise_s, 0, 1)
        return float(self.strength * share * share * (3 - 2 * share) * (1 + 0.05 * np.sin(4 * time_s)))


class Puppet:
    def __init__(self, clip: Path) -> None:
        tracker = MouthTracker(face_parts(), mesh_interval_s=0)
        frames = [item for item in play(clip, audio=False) if isinstance(item, VideoFrame)]
        seen = [(frame.image, mouth.points) for frame in frames if (mouth := tracker.track(frame))]
        self._image, points = min(
            seen[2:10] + seen[-8:], key=lambda pair: np.linalg.norm(pair[1][14] - pair[1][13])
        )
        self._head = head_pose(points)
        rows, columns = np.indices(self._image.shape[:2])
        self._pixels = (columns + 1j * rows).astype(np.complex64)
        self._places = ((self._pixels - self._head.origin) / self._head.axis).astype(np.complex64)
        self._points = (points[:, 0] + 1j * points[:, 1] - self._head.origin) / self._head.axis

    def film(self, acts: Sequence[Act], seconds: float, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """The acts, with a swaying head, a change of exposure and a sensor's noise."""
        grains = rng.normal(0, rng.uniform(2, 5), (7, *self._image.shape)).astype(np.int16)
        gain, rates, phases = rng.uniform(0.7, 1.15), rng.uniform(0.6, 2.2, 5), rng.uniform(0, 7, 5)
        fields = {act: self._field(act.name, rng) for act in acts if act.name in PULLS}
        for time_s in np.arange(0, seconds, 1 / FPS):
            x, y, tilt, zoom, yaw = np.sin(rates * time_s + phases) * (0.08, 0.05, 0.06, 0.04, 0.03)
            image = self._image
            for act in acts:
                if level := act.level(time_s):
                    yaw += level * 0.25 * (act.name == "turn")
                    tilt += level * 0.2 * (act.name == "turn")
                    image = self._acted(act.name, level, fields.get(act))
            image = cv2.convertScaleAbs(
                self._swayed(image, complex(x, y), complex(1 + zoom, tilt), yaw), alpha=gain
            )
            yield cv2.add(image, grains[rng.integers(len(grains))], dtype=cv2.CV_8U)

    def _field(self, name: str, rng: np.random.Generator) -> np.ndarray:
        """How far each pixel moves. No two gestures pull quite alike."""
        field = np.zeros_like(self._places)
        for point, pull, reach in PULLS[name]:
            pull *= complex(rng.normal(1, 0.15), rng.normal(0, 0.15))
            field += pull * np.exp(
                -0.5 * np.square(abs(self._places - self._points[point] - pull / 2) / reach)
            )
        return field

    def _acted(self, name: str, level: float, field: np.ndarray | None) -> np.ndarray:
        if name == "open":
            return self._gaping(JAW_DROP * level)
        if name == "cover":  # a skin-coloured oval comes up over the mouth
            centre = self._head.moved(complex(self._points[13]) + 1.2j * (1 - level)).origin
            size = (round(0.5 * abs(self._head.axis)), round(0.3 * abs(self._head.axis)))
            skin = self._image.reshape(-1, 3)[abs(self._places - self._points[50]).argmin()].tolist()
            return cv2.ellipse(
                self._image.copy(), (round(centre.real), round(centre.imag)), size, 0, 0, 360, skin, -1
            )
        return self._image if field is None else self._pulled(field * level)

    def _gaping(self, drop: float) -> np.ndarray:
        """The jaw drops, and the hole between the lips is painted dark."""
        lips, x, y = self._points[INNER_LIPS], self._places.real, self._places.imag
        below = y - np.interp(x, lips.real, lips.imag)
        aside = (x - lips[2].real) / ((lips[-1].real - lips[0].real) / 2)
        hole = drop * np.sqrt(np.clip(1 - aside**2, 0, 1))
        jaw = drop * np.exp(-0.5 * (aside / 2.2) ** 4 - np.square(np.clip(below - 0.8, 0, None) / 0.4))
        moved = np.where(
            below < hole, np.clip(below, 0, None), hole + (jaw - hole) * np.clip((below - hole) / 0.4, 0, 1)
        )
        inside = np.clip(np.minimum(below, hole - below) / 0.02, 0, 1).astype(np.float32)
        dark = np.full_like(self._image, (28, 24, 48))
        return cv2.blendLinear(dark, self._pulled(1j * moved), inside, 1 - inside)

    def _pulled(self, field: np.ndarray) -> np.ndarray:
        source = (self._pixels - field * self._head.axis).astype(np.complex64)
        places = source.view(np.float32).reshape(*source.shape, 2)
        return cv2.remap(self._image, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    def _swayed(self, image: np.ndarray, shift: complex, turn: complex, yaw: float) -> np.ndarray:
        """A yaw is only imitated, by narrowing the picture and making one side nearer."""
        square = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j])
        moved = (square.real * (1 - abs(yaw) / 2) + 1j * square.imag) / (
            1 + yaw * square.real / 2
        ) * turn + shift
        corners = (self._head.origin + self._head.axis * np.array([square, moved])).astype(np.complex64)
        matrix = cv2.getPerspectiveTransform(*corners.view(np.float32).reshape(2, 4, 2))
        return cv2.warpPerspective(image, matrix, image.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)


def write_video(path: Path, images: Iterable[np.ndarray]) -> None:
    with av.open(path, "w") as container:
        track = container.add_stream("libx264", FPS, {"crf": "23", "preset": "ultrafast", "threads": "1"})
        for index, image in enumerate(images):
            if not index:
                track.height, track.width = image.shape[:2]
            planes = cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420)
            container.mux(track.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")))
        container.mux(track.encode())


def write_takes(puppet: Puppet, out: Path, takes: int, rng: np.random.Generator) -> None:
    rows = [(f"{name}{number}.mp4", "", name) for name in EXPRESSIONS for number in range(takes)]
    for path, _, name in rows:
        act = Act(name, *rng.uniform((0.3, 0.15, 0.6, 0.8), (0.7, 0.45, 1.2, 1.2)))
        write_video(out / path, puppet.film([act], act.end_s + rng.uniform(-0.2, 0.3), rng))
    _write_rows(out / "manifest.csv", [("path", "speaker", "text"), *rows])
    (out / "commands.toml").write_text(f"expressions = {list(EXPRESSIONS)}\n", encoding="utf-8")


def write_session(puppet: Puppet, out: Path, rounds: int, rng: np.random.Generator) -> None:
    """Gestures that vary more than the takes, one held for 8 s, among movements that should give nothing."""
    wanted = [Act(name, 0, *rng.uniform((0.1, 0.6, 0.65), (0.7, 1.6, 1.35))) for name in EXPRESSIONS * rounds]
    longest = rng.integers(len(wanted))
    wanted[longest] = wanted[longest]._replace(hold_s=8.0)
    unwanted = [Act(name, 0, 0.3, 1.0, 1.0, False) for name in ("pout", "frown", "turn", "cover")]
    twitch, flash = rng.permutation(EXPRESSIONS)[:2].tolist()
    unwanted += [Act(twitch, 0, 0.3, 1.0, 0.2, False), Act(flash, 0, 0.1, 0.05, 1.0, False)]
    acts, time_s = [], 1.0
    for index in rng.permutation(len(wanted + unwanted)):
        acts.append((wanted + unwanted)[index]._replace(start_s=time_s))
        time_s = acts[-1].end_s + rng.uniform(0.5, 1.5)
    write_video(out / "session.mp4", puppet.film(acts, time_s, rng))
    _write_rows(out / "session.csv", [(*Act._fields, "end_s"), *((*act, act.end_s) for act in acts)])


def _write_rows(path: Path, rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("clip", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--takes", type=int, default=5, help="of each expression, to teach from")
    parser.add_argument("--rounds", type=int, default=3, help="of each expression in the session")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    puppet, rng = Puppet(arguments.clip), np.random.default_rng(arguments.seed)
    arguments.out.mkdir(parents=True, exist_ok=True)
    write_takes(puppet, arguments.out, arguments.takes, rng)
    write_session(puppet, arguments.out, arguments.rounds, rng)


if __name__ == "__main__":
    main()
