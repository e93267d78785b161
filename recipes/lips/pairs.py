"""Mouths and sounds that do and do not belong together, to calibrate and measure the synchrony check."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import cv2
import numpy as np

from lipwire.arrays import Floats
from lipwire.devices.media import play, read_audio
from lipwire.inputs import FRAME_S, FRAME_SAMPLES, VideoFrame
from lipwire.recordings.manifest import Take
from lipwire.vision.synchrony import MARGIN_FRAMES, Synchrony, SynchronyModel
from lipwire.vision.tracker import MouthTracker
from lipwire.vision.types import Mouth
from lipwire_export.data.augment import mix
from lipwire_export.data.levels import frame_powers

WORD_FRAMES = 20
_WORDS_A_SENTENCE = 4
_REST_PICTURES = 8
_OTHER_FACES = 3
_KEPT_FRAMES = 250

Length = Literal["sentence", "word", "word alone"]
Face = Literal["own", "silent", "other"]


class Sentence(NamedTuple):
    mouths: list[Mouth]
    resting: list[Mouth]  # the same face, saying nothing
    samples: Floats
    start: int  # frames
    stop: int


class Pair(NamedTuple):
    face: Face
    check: Synchrony
    samples: Floats
    start: int


def read_sentence(take: Take, tracker: MouthTracker, rng: np.random.Generator) -> Sentence:
    frames = [item for item in play(take.path, audio=False) if isinstance(item, VideoFrame)]
    samples = read_audio(take.path)
    powers = frame_powers(np.diff(samples))  # the difference drops rumble and breath
    loud = np.flatnonzero(powers > powers.max() / 100)
    # The end of the clip that is further from speech, to and fro, with fresh sensor noise.
    rest = frames[:_REST_PICTURES] if loud[0] > len(powers) - loud[-1] else frames[-_REST_PICTURES:]
    loop, (rows, *others) = rest + rest[-2:0:-1], frames[0].image.shape
    grain = rng.normal(0, 3, (rows + len(frames), *others)).astype(np.int16)
    silent = [
        VideoFrame(cv2.add(loop[i % len(loop)].image, grain[i : i + rows], dtype=cv2.CV_8U), frame.time_s)
        for i, frame in enumerate(frames)
    ]

    def track(frames: Sequence[VideoFrame]) -> list[Mouth]:
        tracker.reset()
        return [mouth for frame in frames if (mouth := tracker.track(frame))]

    return Sentence(track(frames), track(silent), samples, int(loud[0]), int(loud[-1]))


def in_babble(sentences: Sequence[Sentence], snr_db: float, rng: np.random.Generator) -> list[Sentence]:
    noisy = []
    for sentence in sentences:
        voices = [sentences[index].samples for index in rng.choice(len(sentences), 6)]
        crowd = sum(np.resize(np.roll(one, rng.integers(len(one))), len(sentence.samples)) for one in voices)
        noisy.append(sentence._replace(samples=mix(sentence.samples, crowd / np.std(crowd), snr_db)))
    return noisy


def pairs(model: SynchronyModel, sentences: Sequence[Sentence], length: Length) -> Iterator[Pair]:
    """A word is 0.4 s of a sentence. Alone, the sound fades and the mouth is held on each side of it."""
    seen: dict[int, Synchrony] = {}

    def watching(mouths: list[Mouth], start: int, stop: int) -> Synchrony:
        if length == "word alone" or id(mouths) not in seen:
            seen[id(mouths)] = check = Synchrony(model, None, _KEPT_FRAMES, offset_s=0.0)
            for mouth in _held_outside(mouths, start, stop) if length == "word alone" else mouths:
                check.see(mouth)
        return seen[id(mouths)]

    for index, sentence in enumerate(sentences):
        starts = np.linspace(sentence.start, sentence.stop - WORD_FRAMES, _WORDS_A_SENTENCE).astype(int)
        words = [(start, start + WORD_FRAMES) for start in starts.tolist()]
        for start, stop in [(sentence.start, sentence.stop)] if length == "sentence" else words:
            first = max(start - MARGIN_FRAMES, 0)
            samples = sentence.samples[first * FRAME_SAMPLES : (stop + MARGIN_FRAMES) * FRAME_SAMPLES]
            if length == "word alone":
                at = first + np.arange(len(samples)) / FRAME_SAMPLES
                samples = samples * np.clip(np.minimum(at - start, stop - at) / 2 + 1, 0.01, 1).astype("f4")
            yield Pair("own", watching(sentence.mouths, start, stop), samples, first)
            yield Pair("silent", watching(sentence.resting, start, stop), samples, first)
            for back in range(1, _OTHER_FACES + 1):
                yield Pair("other", watching(sentences[index - back].mouths, start, stop), samples, first)


def _held_outside(mouths: list[Mouth], start: int, stop: int) -> list[Mouth]:
    times_s = np.array([mouth.time_s for mouth in mouths])
    shown = np.searchsorted(times_s, np.clip(times_s, (start - 5) * FRAME_S, (stop + 5) * FRAME_S))
    return [replace(mouths[index], time_s=mouth.time_s) for index, mouth in zip(shown, mouths, strict=True)]
