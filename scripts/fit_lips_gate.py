"""Remake edge/lipwire/vision/gate.npz: python scripts/fit_lips_gate.py GRID_FOLDER

It uses train rows of one talker of the GRID corpus (Cooke, Barker, Cunningham and Shao, 2006; CC BY 4.0).
The folder holds manifest.csv and words.csv (path, start, end, word).
"""

import csv
import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from lipwire.devices.media import play, read_audio
from lipwire.inputs import SAMPLE_RATE, VideoFrame
from lipwire.parts import face_parts
from lipwire.vision.gate import GateModel, in_context, match_score, step_times_s
from lipwire.vision.movement import FLOWS, lip_movement, sound_movement
from lipwire.vision.tracker import MouthTracker
from lipwire_export.data.jitter import jitter
from lipwire_export.data.noises import synthetic_noise

TARGET = Path(__file__).resolve().parents[1] / "edge/lipwire/vision/gate.npz"
FIT_CLIPS, HELD_OUT_CLIPS = 220, 80
CORRELATES = 12
RIDGE = 0.02
MARGIN_S = 0.3
# The mark is set from false pairs, whose scores depend little on the face. That leaves room for new faces.
BLOCKED_PERCENT = 85


def load(path, tracker):
    tracker.reset()
    mouths = [tracker.track(item) for item in play(path, audio=False) if isinstance(item, VideoFrame)]
    return [mouth for mouth in mouths if mouth], read_audio(path)


def disturb(mouths, samples, rng):
    """As near to another face in another room as one talker allows."""
    crops = np.array([mouth.crop for mouth in mouths])
    rows = np.clip(np.arange(crops.shape[1]) + rng.integers(-3, 4), 0, crops.shape[1] - 1)
    crops = jitter(jitter(np.ascontiguousarray(crops[:, rows]), rng), rng)
    noise = synthetic_noise(len(samples), rng) * samples.std() * 10 ** (-rng.uniform(0, 20) / 20)
    return [replace(mouth, crop=crop) for mouth, crop in zip(mouths, crops, strict=True)], samples + noise


def slide(columns, by):
    """Move the content of the last axis by a fraction of a column."""
    places = np.arange(columns.shape[-1])
    return columns @ np.maximum(0, 1 - abs(places[:, None] - np.clip(places + by, 0, places[-1])))


def another_talker(lips, sound, rng):
    """Movements with the mouth higher or lower, other contrasts, other timing and (mostly) a higher voice."""
    lower = rng.normal(0, 0.4)
    lips = np.hstack([slide(bands, lower) for bands in np.split(lips, [4, 8, 11], axis=1)])
    # Flow keeps its sign on any face. Brightness need not: teeth are lighter than some skin and not other.
    lips *= np.concatenate([rng.lognormal(0, 0.4, 8), rng.normal(1, 0.8, 6)])
    return slide(lips.T, rng.normal(0, 0.5)).T, slide(sound, rng.normal(-0.4, 0.6)) * rng.lognormal(0, 0.3, 8)


def fit_axes(clips, rng):
    """Scales and canonical axes of both streams, each axis weighted by how well the two agree on it."""
    pairs = [
        (lip_movement(mouths, step_times_s(samples))[0], sound_movement(samples, step_times_s(samples)))
        for mouths, samples in clips
    ]
    scales = [np.vstack(stream).std(axis=0) for stream in zip(*pairs, strict=True)]
    lips, sounds = zip(*(another_talker(*pair, rng) for pair in pairs * 3), strict=True)
    x, y = (
        np.vstack([in_context(movement, scale) for movement in stream])
        for stream, scale in zip((lips, sounds), scales, strict=True)
    )
    whiten_x, whiten_y = (
        np.linalg.inv(np.linalg.cholesky(z.T @ z / len(z) + RIDGE * z.var() * np.eye(z.shape[1]))).T
        for z in (x, y)
    )
    left, correlations, right = np.linalg.svd(whiten_x.T @ (x.T @ y / len(x)) @ whiten_y)
    weights = np.sqrt(correlations[:CORRELATES])
    return *scales, whiten_x @ left[:, :CORRELATES] * weights, whiten_y @ right[:CORRELATES].T * weights


def excerpt(samples, start_s, end_s):
    start_s = max(start_s - MARGIN_S, 0)
    return samples[int(start_s * SAMPLE_RATE) : int((end_s + MARGIN_S) * SAMPLE_RATE)], start_s


def main(grid):
    cv2.setNumThreads(1)
    rng = np.random.default_rng(0)
    with (grid / "manifest.csv").open() as manifest, (grid / "words.csv").open() as alignment:
        paths = [row["path"] for row in csv.DictReader(manifest) if row["split"] == "train"]
        spans = defaultdict(list)
        for row in csv.DictReader(alignment):
            spans[row["path"]].append((float(row["start"]), float(row["end"])))
    paths = rng.permutation(paths)[: FIT_CLIPS + HELD_OUT_CLIPS]
    tracker = MouthTracker(face_parts())
    clips = [load(grid / path, tracker) for path in paths]
    fitting, held_out = clips[:FIT_CLIPS], clips[FIT_CLIPS:]
    axes = fit_axes(fitting + [disturb(*clip, rng) for clip in fitting], rng)

    words, sentences, flows = [], [], []
    for index, (path, (mouths, samples)) in enumerate(zip(paths[FIT_CLIPS:], held_out, strict=True)):
        others = [held_out[index - back][0] for back in range(1, 5)]
        sentences += [(other, *excerpt(samples, spans[path][0][0], spans[path][-1][1])) for other in others]
        for span in spans[path]:
            sound, start_s = excerpt(samples, *span)
            words.append((others[0], sound, start_s))
            flow = lip_movement(mouths, start_s + step_times_s(sound))[0][:, FLOWS]
            flows.append(np.sqrt(np.mean(np.square(flow))))
    # Halved, for talkers who move their lips less.
    model = GateModel(*axes, np.percentile(flows, 5) / 2, durations_s=None, pass_marks=None)
    false_pairs = (words, sentences)
    model = model._replace(
        durations_s=[np.mean([len(sound) for _, sound, _ in pairs]) / SAMPLE_RATE for pairs in false_pairs],
        pass_marks=[
            np.percentile([match_score(*pair, model=model) for pair in pairs], BLOCKED_PERCENT)
            for pairs in false_pairs
        ],
    )
    np.savez(TARGET, **{name: np.asarray(value, np.float32) for name, value in model._asdict().items()})
    print(f"pass marks {np.round(model.pass_marks, 2)} at {np.round(model.durations_s, 2)} s")
    print(f"moving flow {model.moving_flow:.2f} pixels a step")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
