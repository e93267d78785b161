"""Real words as training segments, for the benchmarks of the trainers."""

import csv
from collections import defaultdict
from pathlib import Path

import numpy as np

from lipwire.devices.media import read_audio
from lipwire.features.cepstra import LOOKAHEAD_FRAMES, SPLICE_WINDOWS, CepstrumSettings, SoundTrack
from lipwire.inputs import FRAME_SAMPLES
from lipwire_export.hmm.model import Segments

LEAST_FRAMES = 16
# Cepstra, deltas and delta-deltas: the first three terms of a polynomial fitted over a frame's neighbours.
_DELTAS = np.linalg.pinv(np.vander(np.linspace(-1, 1, SPLICE_WINDOWS), 3, increasing=True))


def training_clips(data: Path, speaker: str | None = None) -> dict[str, list[Path]]:
    clips = defaultdict(list)
    with (data / "manifest.csv").open(encoding="utf-8") as manifest:
        for row in csv.DictReader(manifest):
            if row["split"] == "train" and speaker in (None, row["speaker"]):
                clips[row["text"]].append(data / row["path"])
    return dict(sorted(clips.items()))


def track_of_clip(samples: np.ndarray, settings: CepstrumSettings) -> SoundTrack:
    track = SoundTrack(settings, len(samples) // FRAME_SAMPLES + LOOKAHEAD_FRAMES + 1)
    track.add(np.pad(samples, (0, LOOKAHEAD_FRAMES * FRAME_SAMPLES)))
    return track


def word_segments(paths: list[Path], copies: int, rng: np.random.Generator) -> Segments:
    """Each clip's loud part in `copies` levels of white noise, as 39 features a frame."""
    settings, takes = CepstrumSettings(bands=32, cepstra=13), []
    for path in paths:
        samples = read_audio(path)
        clean = track_of_clip(samples, settings)
        powers = clean.powers(0, clean.ready_frames)
        loud = np.flatnonzero(powers > powers.max() / 1000)
        length = max(loud[-1] + 1 - loud[0], LEAST_FRAMES)
        start = min(loud[0], len(powers) - length)
        for snr_db in rng.uniform(5, 35, copies):
            noise = rng.normal(0, samples.std() * 10 ** (-snr_db / 20), len(samples))
            track = track_of_clip((samples + noise).astype(np.float32), settings)
            spliced = track.spliced(start, start + length).reshape(length, SPLICE_WINDOWS, -1)
            takes.append((_DELTAS @ spliced).reshape(length, -1))
    return Segments.of(takes)
