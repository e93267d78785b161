"""Track the mouths of the train rows and align their phones, into the one file that train.py reads.

    python -m recipes.lips.prepare OUT.npz --faces GRID OTHER_TALKERS --noises READ_SPEECH NOISE

Each folder holds a manifest.csv with the columns path, speaker, text and split.
"""

import argparse
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from pocketsphinx import Decoder

from lipwire.arrays import Floats, Image, Ints
from lipwire.devices.media import play, read_audio
from lipwire.inputs import FRAME_SAMPLES, SAMPLE_RATE, VideoFrame
from lipwire.parts import face_parts
from lipwire.recordings.manifest import Take, read_takes
from lipwire.vision import crop
from lipwire.vision.geometry import Pose, Region
from lipwire.vision.networks import Mesh, square_around
from lipwire.vision.synchrony import band_powers
from lipwire.vision.tracker import MouthTracker
from recipes.lips.corpus import FRAMES, PHONES, PICTURES, WIDE_SHAPE, encode_levels

MESHED_CLIPS = 60  # of each talker, at most: enough to learn six measures from
NOISE_FILES, NOISE_S = 60, 12  # from each folder
JPEG_QUALITY = 88


class Filmed(NamedTuple):
    talker: str
    text: str
    sound: Floats
    pictures: Image  # (PICTURES, *WIDE_SHAPE), grey
    points: Floats | None  # (PICTURES, 468): x + iy, in eye spans from under the nose


def film(takes: Sequence[Take]) -> Iterator[Filmed]:
    """The clips whose mouth is found in every picture."""
    tracker, mesh = MouthTracker(face_parts()), Mesh(face_parts().mesh)
    for talker in sorted({take.speaker for take in takes}):
        own = [take for take in takes if take.speaker == talker]
        for index, take in enumerate(own):
            tracker.reset()
            frames = [item for item in play(take.path, audio=False) if isinstance(item, VideoFrame)]
            mouths = [mouth for frame in frames if (mouth := tracker.track(frame))]
            if len(mouths) != PICTURES:
                continue
            meshed, pictures, points = index % -(-len(own) // MESHED_CLIPS) == 0, [], []
            for frame, mouth in zip(frames, mouths, strict=True):
                head = Pose(*mouth.head)
                pictures.append(crop.cut(Region(frame.image, head, 2.2, 154, grey=True), head, WIDE_SHAPE))
                if meshed and (fit := mesh.fit(frame.image, square_around(mouth.points))) is not None:
                    points.append((fit[:, 0] + 1j * fit[:, 1] - head.origin) / head.axis)
            whole = np.array(points) if len(points) == PICTURES else None
            yield Filmed(talker, take.text, read_audio(take.path), np.array(pictures), whole)


def lip_geometry(points: Floats) -> Floats:
    """(pictures, 6): the gap of the lips, their outer and inner width, and where each lip and the chin is."""
    x, y = points.real.T, points.imag.T
    measures = np.stack([y[14] - y[13], x[291] - x[61], x[308] - x[78], y[0], y[17], y[152]], axis=1)
    return (measures - measures.mean(axis=0)) / (measures.std(axis=0) + 0.005)


def phone_states(decoder: Decoder, sound: Floats, text: str) -> Ints:
    """(FRAMES,): three times the phone's number, plus which third of it; 0 in silence, -1 if unaligned."""
    pcm = (sound / np.abs(sound).max() * 20_000).astype(np.int16).tobytes()

    def decode() -> None:
        decoder.start_utt()
        decoder.process_raw(pcm, full_utt=True)
        decoder.end_utt()

    try:
        decoder.set_align_text(" ".join({"a": "ay", "z": "zed"}.get(word, word) for word in text.split()))
        decode()
        decoder.set_alignment()
        decode()
    except RuntimeError:
        return np.full(FRAMES, -1)
    states = np.zeros(2 * FRAMES + 10, int)  # PocketSphinx has two frames to our one
    for word in decoder.get_alignment():
        for phone in word:
            if phone.name in PHONES[1:]:
                thirds = 3 * np.arange(phone.duration) // phone.duration
                states[phone.start : phone.start + phone.duration] = 3 * PHONES.index(phone.name) + thirds
    return states[: 2 * FRAMES : 2]


def write(out: Path, clips: Iterable[Filmed], noise_folders: Sequence[Path]) -> None:
    decoder, rows = Decoder(lm=None, bestpath=False, loglevel="FATAL"), []
    for clip in clips:
        sound = np.resize(clip.sound, FRAMES * FRAME_SAMPLES)
        strip = clip.pictures.reshape(-1, WIDE_SHAPE[1])
        settings = [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
        geometry = np.full((PICTURES, 6), np.nan) if clip.points is None else lip_geometry(clip.points)
        rows.append(
            (
                clip.talker,
                cv2.imencode(".jpg", strip, settings)[1],
                encode_levels(band_powers(sound)),
                phone_states(decoder, sound, clip.text).astype(np.int8),
                geometry.astype(np.float16),
            )
        )
    talkers, jpegs, levels, states, geometries = zip(*rows, strict=True)
    noises = []
    for folder in noise_folders:
        takes = read_takes(folder / "manifest.csv", "train")
        for take in takes[:: -(-len(takes) // NOISE_FILES)]:
            noises.append(encode_levels(band_powers(read_audio(take.path)[: NOISE_S * SAMPLE_RATE])))
    np.savez_compressed(
        out,
        talkers=talkers,
        jpegs=np.concatenate(jpegs),
        jpeg_ends=np.cumsum([len(jpeg) for jpeg in jpegs]),
        levels=levels,
        states=states,
        geometry=geometries,
        noise=np.concatenate(noises),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("--faces", type=Path, nargs="+", required=True)
    parser.add_argument("--noises", type=Path, nargs="+", required=True)
    arguments = parser.parse_args()
    takes = [take for folder in arguments.faces for take in read_takes(folder / "manifest.csv", "train")]
    write(arguments.out, film(takes), arguments.noises)
