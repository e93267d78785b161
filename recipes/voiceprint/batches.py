"""Pairs of crops of one voice, each heard in its own room, noise and microphone."""

import csv
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import soundfile
import torch
from torch import Tensor

from lipwire.arrays import Floats
from lipwire.features.spectrum import SHIFT_SAMPLES, WINDOW_SAMPLES
from lipwire.inputs import SAMPLE_RATE
from lipwire.speakers.bands import FILTERS
from lipwire.speakers.speech import speech_frames
from lipwire_export.data.noises import at_unit_power, synthetic_noise
from recipes import augment

# speechocean stays unheard, since the published figures are measured on it.
CORPORA = ("librispeech", "common_voice", "languages", "read_speech", "speech_commands")
SPEEDS = (0.84, 0.92, 1.0, 1.09, 1.19, 1.32)  # each makes new speakers; the fastest sound like children
_MOST_CLIPS = 40  # of one speaker: more would cost time to load, and seldom be drawn
_MARGIN_FRAMES = 10  # of pause kept around speech, so that the pooling learns to pass over it
_FULL_WEIGHT_S = 30  # a speaker is drawn in proportion to their speech, up to this much
_MADE_UP_NOISES = 200


def clips_by_speaker(corpus: Path, split: str) -> dict[str, list[Path]]:
    """Clips with no speaker each stand for one, under their path."""
    clips = defaultdict(list)
    for row in _rows(corpus):
        if row["split"] == split and row["corpus"] in CORPORA:
            clips[row["speaker"] or row["path"]].append(corpus / row["path"])
    return clips


def noise_files(corpus: Path) -> list[Path]:
    return [corpus / row["path"] for row in _rows(corpus) if row["corpus"] == "noise"]


def read(path: Path) -> Floats:
    return soundfile.read(path, dtype="float32")[0]


def _rows(corpus: Path) -> list[dict[str, str]]:
    with (corpus / "manifest.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def _speech_of(paths: list[Path]) -> Floats:
    """End to end, at one level and without pauses."""
    parts = []
    for samples in map(read, paths[:: len(paths) // _MOST_CLIPS + 1]):
        frames = samples[: len(samples) // SHIFT_SAMPLES * SHIFT_SAMPLES].reshape(-1, SHIFT_SAMPLES)
        parts.append(at_unit_power(frames[speech_frames(frames.var(axis=1), _MARGIN_FRAMES)].ravel()))
    return np.concatenate(parts).astype(np.float16)


class Batches:
    """All the speech is held on the device, as one tape."""

    def __init__(self, speakers: list[list[Path]], noises: list[Path], device: torch.device) -> None:
        with ThreadPoolExecutor(6) as pool:
            speech = list(pool.map(_speech_of, speakers))
        rng = np.random.default_rng(0)
        beds = [at_unit_power(read(path)) for path in noises]
        beds += [synthetic_noise(2 * SAMPLE_RATE, rng) for _ in range(_MADE_UP_NOISES)]
        self.lengths = torch.tensor([len(own) for own in speech], device=device)
        self._starts = self.lengths.cumsum(0) - self.lengths
        self._tape = torch.from_numpy(np.concatenate(speech)).to(device)
        self._noise = torch.from_numpy(np.concatenate(beds)).to(device)
        self._filters = torch.from_numpy(FILTERS).to(device)
        self._window = torch.hann_window(WINDOW_SAMPLES, device=device)

    def draw(self, pairs_a_speed: int, samples: int) -> tuple[Tensor, Tensor]:
        """Speakers (SPEEDS, pairs_a_speed), and band powers: all the first crops, then all the second."""
        weights = self.lengths.clamp(max=_FULL_WEIGHT_S * SAMPLE_RATE) * (self.lengths >= 2 * samples)
        # Gumbel's top-k draws without replacement, and unlike `multinomial` never waits for the device.
        keys = weights.float().log() - torch.empty_like(weights, dtype=torch.float).exponential_().log()
        speakers = keys.topk(pairs_a_speed * len(SPEEDS)).indices.view(pairs_a_speed, -1).T
        crops = [
            augment.resample(self._crops(group, int(round(samples * speed, -2))), samples).view(
                2, -1, samples
            )
            for group, speed in zip(speakers, SPEEDS, strict=True)
        ]
        heard = self._heard(torch.cat(crops, 1).flatten(0, 1))
        spectra = torch.fft.rfft(heard.unfold(1, WINDOW_SAMPLES, SHIFT_SAMPLES) * self._window)
        return speakers, (spectra.real.square() + spectra.imag.square()) @ self._filters

    def _crops(self, speakers: Tensor, samples: int) -> Tensor:
        """Two for each speaker. They do not overlap, or the network would learn to match the words."""
        lengths = self.lengths[speakers, None]
        first = (augment.uniform(lengths, 0, 1) * lengths).long()
        second = first + samples + (augment.uniform(lengths, 0, 1) * (lengths - 2 * samples)).long()
        places = torch.stack((first, second)) + torch.arange(samples, device=lengths.device)
        return self._tape[self._starts[speakers, None] + places % lengths].flatten(0, 1).float()

    def _heard(self, sounds: Tensor) -> Tensor:
        sounds = augment.rooms(sounds, share=0.45)
        snr_db = torch.where(
            augment.chance(sounds, 0.55), augment.uniform(sounds, 3, 20), augment.uniform(sounds, 20, 60)
        )
        beds = augment.noise_beds(self._noise, self._tape, *sounds.shape)
        sounds = sounds + beds * augment.speech_level(sounds) / augment.from_db(snr_db)
        return augment.clipped(augment.microphones(sounds, telephone_share=0.2), share=0.04).nan_to_num(
            0, 0, 0
        )
