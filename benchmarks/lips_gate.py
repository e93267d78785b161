"""How well the lips gate tells true pairs from false: python benchmarks/lips_gate.py FOLDER...

Each folder holds a manifest of clips of one sentence each, and its test rows are used.
"""

import sys
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from footage import CLIP_FPS, load, rows, track
from lipwire.inputs import FRAME_S, SAMPLE_RATE
from lipwire.parts import face_parts
from lipwire.vision.gate import estimate_offset_s, lips_match_sound
from lipwire.vision.tracker import MouthTracker
from lipwire_export.data.levels import frame_powers, speech_power

MARGIN_S, WORD_S = 0.3, 0.4
REST_FRAMES = 8
OTHER_FACES = 5


class Clip(NamedTuple):
    first_word: str
    mouths: list
    resting: list
    samples: np.ndarray
    start_s: float
    end_s: float


def prepare(path, text, tracker, rng):
    images, samples = load(path)
    powers = frame_powers(np.diff(samples))  # the difference drops rumble and breath
    loud_s = np.flatnonzero(powers > powers.max() / 100) * FRAME_S
    # The silent face: the end of the clip that is further from speech, to and fro, with fresh sensor noise.
    rest = images[:REST_FRAMES] if loud_s[0] > len(images) / CLIP_FPS - loud_s[-1] else images[-REST_FRAMES:]
    loop = rest + rest[-2:0:-1]
    grain = rng.normal(0, 3, (len(rest[0]) + len(images), *rest[0].shape[1:])).astype(np.int16)
    silent = [
        cv2.add(loop[i % len(loop)], grain[i : i + len(rest[0])], dtype=cv2.CV_8U) for i in range(len(images))
    ]
    return Clip(
        text.split()[0], track(tracker, images), track(tracker, silent), samples, loud_s[0], loud_s[-1]
    )


def excerpt(samples, start_s, end_s):
    start_s = max(start_s - MARGIN_S, 0)
    return samples[int(start_s * SAMPLE_RATE) : int((end_s + MARGIN_S) * SAMPLE_RATE)], start_s


def sentence(face, mouths, voice):
    return [lips_match_sound(mouths, *excerpt(voice.samples, voice.start_s, voice.end_s))]


def word_length(face, mouths, voice):
    starts_s = np.linspace(voice.start_s, voice.end_s - WORD_S, 4)
    return [lips_match_sound(mouths, *excerpt(voice.samples, at_s, at_s + WORD_S)) for at_s in starts_s]


def word_alone(face, mouths, voice):
    """The start of the sentence, then a fade and a held mouth. A false face starts at the same moment."""
    if face is not voice and face.first_word == voice.first_word:
        return []
    sound, start_s = excerpt(voice.samples, voice.start_s, voice.start_s + WORD_S)
    fade = np.clip(
        (voice.start_s + WORD_S - start_s - np.arange(len(sound)) / SAMPLE_RATE) / 0.1 + 1, 0.01, 1
    )
    held = [mouth for mouth in mouths if mouth.time_s <= face.start_s + WORD_S + 0.1]
    held += [replace(last, time_s=mouth.time_s) for last in held[-1:] for mouth in mouths[len(held) :]]
    return [lips_match_sound(held, sound * fade, start_s, offset_s=face.start_s - voice.start_s)]


def in_babble(clip, clips, rng):
    voices = [clips[index].samples for index in rng.choice(len(clips), 6)]
    babble = sum(np.resize(np.roll(voice, rng.integers(len(voice))), len(clip.samples)) for voice in voices)
    return clip._replace(
        samples=clip.samples + babble / babble.std() * np.sqrt(speech_power(clip.samples) / 10)
    )


def report(name, judge, clips):
    true, silent, other = [], [], []
    for index, clip in enumerate(clips):
        true += judge(clip, clip.mouths, clip)
        silent += judge(clip, clip.resting, clip)
        for face in (clips[index - back] for back in range(1, OTHER_FACES + 1)):
            other += judge(face, face.mouths, clip)
    print(
        f"  {name:24} true pairs passed {sum(true)}/{len(true)},"
        f" silent face blocked {len(silent) - sum(silent)}/{len(silent)},"
        f" other words blocked {len(other) - sum(other)}/{len(other)}"
    )


def main(folders):
    cv2.setNumThreads(1)
    tracker, rng = MouthTracker(face_parts()), np.random.default_rng(0)
    for folder in folders:
        clips = [prepare(folder / row["path"], row["text"], tracker, rng) for row in rows(folder, "test")]
        usable = np.mean([mouth.quality > 0.9 for clip in clips for mouth in clip.mouths])
        print(f"{folder.name}: quality above 0.9 in {usable:.1%} of frames")
        report("sentence", sentence, clips)
        report("sentence, 10 dB babble", sentence, [in_babble(clip, clips, rng) for clip in clips])
        report("0.4 s of a sentence", word_length, clips)
        report("0.4 s alone", word_alone, clips)
        errors_s = []
        for clip, offset_s in zip(clips, rng.uniform(-0.2, 0.2, len(clips)), strict=True):
            sound, start_s = excerpt(clip.samples, clip.start_s, clip.end_s)
            estimate_s = estimate_offset_s(clip.mouths, sound, start_s - offset_s)
            errors_s += [] if estimate_s is None else [abs(estimate_s - offset_s)]
        print(f"  offset found in {len(errors_s)}/{len(clips)}, median error {np.median(errors_s):.3f} s")


if __name__ == "__main__":
    main([Path(folder) for folder in sys.argv[1:]])
