"""Batches of what a board hears: words, sentences and pauses, in rooms, over noise and over other talk.

Only the nearest voice is speech. Noise, echo and quieter talk are labelled silence.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numba
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lipwire.arrays import Floats, Ints
from lipwire.inputs import FRAME_SAMPLES, SAMPLE_RATE
from lipwire_export.data.noises import synthetic_noise
from recipes import augment
from recipes.augment import chance, from_db, uniform
from recipes.phones.speech import read_clip, read_manifest

_LENGTHS_FRAMES = (64, 96, 128, 192, 320)
_SPEEDS = (0.8125, 0.875, 0.9375, 1, 1, 1, 1.0625, 1.125, 1.25)
# How often a second of each is drawn: commands are short, and said on any microphone.
_EMPHASIS = {"speech_commands": 1.6, "languages": 0.6, "common_voice": 1.2, "precise": 0.4, "synthetic": 1.2}
_MEMORY_FRAMES = 60  # for this long after a word, a streaming encoder can tell that other talk is quieter


class Scenes(NamedTuple):
    sounds: Tensor  # (batch, samples)
    sources: Tensor  # (batch, frames): each frame's place in the corpus, or -1 where nothing is said
    knowable: Tensor  # (batch, frames): whether the past alone shows which voice is nearest


@numba.njit(nogil=True)
def plan(count: int, frames: int, bounds: Ints, chances: Floats, cuts: Ints) -> tuple[Ints, Floats]:
    """Each frame's source and gain. `cuts` are the frames at which a word begins or ends."""
    sources, gains = np.full((count, frames), -1), np.zeros((count, frames), np.float32)
    for row in range(count):
        if np.random.random() < 0.06:  # bare noise
            continue
        at, clip = np.random.randint(-30, min(frames // 3, 45)), np.searchsorted(chances, np.random.random())
        while at < frames:
            start, stop = bounds[clip], bounds[clip + 1]
            own = cuts[np.searchsorted(cuts, start) : np.searchsorted(cuts, stop)]
            kind = np.random.random()
            if len(own) > 2 and kind < 0.4:  # a few words, out of their sentence
                first = np.random.randint(len(own) - 1)
                start, stop = own[first], own[min(first + np.random.randint(1, 7), len(own) - 1)]
            elif len(own) > 2 and kind < 0.7:  # from the middle of a sentence on
                start = own[np.random.randint(len(own) - 1)]
            elif len(own) > 1:  # all of it, with some of its own silence
                start, stop = (
                    max(own[0] - np.random.randint(25), start),
                    min(own[-1] + np.random.randint(25), stop),
                )
                if stop - start > frames and kind > 0.85:
                    start = max(stop - np.random.randint(frames // 2, frames), start)
            gain = 10 ** (np.random.normal(0, 2) / 20)
            for frame in range(max(at, 0), min(at + stop - start, frames)):
                sources[row, frame], gains[row, frame] = start + frame - at, gain
            at += (
                stop
                - start
                + (np.random.randint(4) if np.random.random() < 0.3 else np.random.randint(6, 70))
            )
            if np.random.random() < 0.6:  # neighbouring clips are often one speaker's
                near = min(max(clip + np.random.randint(-3, 4), 1), len(chances) - 1)
                clip = near if chances[near] > chances[near - 1] else clip
            else:
                clip = np.searchsorted(chances, np.random.random())
    return sources, gains


def load_noise(corpus: Path, made_up_clips: int, device: torch.device) -> Tensor:
    """The corpus's noise at nine speeds, forwards and backwards, and about as much made-up noise."""
    paths = [corpus / row["path"] for row in read_manifest(corpus) if row["corpus"] == "noise"]
    real = torch.tensor(np.concatenate([read_clip(path).ravel() for path in paths]), device=device).float()
    real = real[None, : len(real) >> 16 << 16]
    speeds = [augment.resample(real, real.shape[1] * size // 8)[0] for size in (5, 6, 7, 8, 8, 9, 10, 12, 14)]
    rng = np.random.default_rng(0)
    made_up = np.concatenate([synthetic_noise(6 * SAMPLE_RATE, rng) for _ in range(made_up_clips)])
    return torch.cat(
        [*speeds[::2], *(one.flip(0) for one in speeds[1::2]), torch.tensor(made_up, device=device)]
    ).half()


def _sudden_sounds(beds: Tensor) -> Tensor:
    """A chime, a knock or a burst of the noise, of about unit power while it lasts."""
    since_s = torch.arange(beds.shape[1], device=beds.device) / SAMPLE_RATE
    since_s = since_s - uniform(beds, -0.3, beds.shape[1] / SAMPLE_RATE)
    pitch_hz = (
        300
        * 10 ** uniform(beds, 0, 1)
        * torch.where(since_s > uniform(beds, 0.1, 0.5), uniform(beds, 0.6, 1.6), 1)
    )
    phase = 2 * torch.pi * pitch_hz * since_s
    tone = phase.sin() + uniform(beds, -0.5, 0.7).clamp(min=0) * (phase * uniform(beds, 1.9, 3.1)).sin()
    envelope = (-since_s.clamp(min=0) * 10 ** uniform(beds, -0.3, 1.6)).exp()
    envelope = envelope * (since_s > 0) * (since_s < uniform(beds, 0.1, 1.2))
    return torch.where(chance(beds, 0.4), tone, beds.flip(0)) * envelope


class Composer:
    def __init__(self, frames: Tensor, spoken: Tensor, noise: Tensor, bounds: Ints, cuts: Ints) -> None:
        """`frames` (frames, 320) is the corpus, and `spoken` (frames,) marks its speech."""
        self._frames, self._spoken, self._noise, self._bounds, self._cuts = (
            frames,
            spoken,
            noise,
            bounds,
            cuts,
        )

    def batches(
        self, rows: list[dict[str, str]], split: str, batch_frames: int, seed: int
    ) -> Iterator[Scenes]:
        rng, lengths = np.random.default_rng(seed), np.diff(self._bounds)
        weights = lengths * [_EMPHASIS.get(row["corpus"], 1) * (row["split"] == split) for row in rows]
        chances = np.cumsum(weights) / weights.sum()
        chosen = torch.tensor(np.repeat(weights > 0, lengths), device=self._frames.device)
        near_speech = functional.max_pool1d(self._spoken[None].half(), 17, 1, 8)[0] > 0
        talk = self._frames[chosen & near_speech].flatten()
        while True:
            frames = int(rng.choice(_LENGTHS_FRAMES))
            parts = [
                self._voices(batch_frames // frames // 2, frames, speed, chances)
                for speed in rng.choice(_SPEEDS, 2)
            ]
            yield self._heard(*map(torch.cat, zip(*parts, strict=True)), talk)

    def _voices(self, count: int, frames: int, speed: float, chances: Floats) -> tuple[Tensor, Tensor]:
        planned = plan(count, int(frames * speed), self._bounds, chances, self._cuts)
        sources, gains = (torch.from_numpy(one).to(self._frames.device, non_blocking=True) for one in planned)
        # Each piece fades in and out within its own first and last frame.
        joined = functional.pad(sources.diff() == 1, (1, 1), value=True)[:, :, None]
        ramp = (torch.arange(FRAME_SAMPLES, device=sources.device) / 160).clamp(max=1)
        fades = torch.where(joined[:, :-1], 1, ramp) * torch.where(joined[:, 1:], 1, ramp.flip(0))
        sounds = (self._frames[sources] * fades * gains[:, :, None]).flatten(1)
        played = ((torch.arange(frames, device=sources.device) + 0.5) * speed).long()
        return augment.resample(sounds, frames * FRAME_SAMPLES), sources[:, played]

    def _heard(self, voices: Tensor, sources: Tensor, talk: Tensor) -> Scenes:
        count, samples = voices.shape
        spoken = self._spoken[sources] & (sources >= 0)
        voices[::25] = augment.whispered(voices[::25])
        has_voice = spoken.sum(1, keepdim=True) > 8
        level = torch.where(has_voice, augment.speech_level(voices), 1)
        # Talk behind is only behind if there is a voice before it.
        over_talk = chance(voices, 0.22) & has_voice
        behind = augment.excerpts(talk, count, samples)
        behind = behind / augment.speech_level(behind) * from_db(-uniform(voices, 9, 26)) * over_talk
        sounds = augment.rooms(voices / level + behind, 0.35)

        beds = augment.noise_beds(self._noise, talk, count, samples)
        snr_db = torch.where(
            chance(voices, 0.3) | over_talk, uniform(voices, 20, 55), uniform(voices, -3, 22)
        )
        sounds = sounds + beds * from_db(-snr_db) * ~(chance(voices, 0.04) & has_voice)
        clear = 1 - functional.avg_pool1d(functional.max_pool1d(spoken[:, None].float(), 5, 1, 2), 3, 1, 1)
        clear = functional.interpolate(clear, size=samples, mode="linear")[:, 0]
        sudden = _sudden_sounds(beds) * from_db(uniform(voices, -20, 18)) * chance(voices, 0.25)
        sounds = sounds + sudden * clear.clamp(min=0.1)
        sounds = augment.clipped(augment.microphones(sounds), 0.08)
        sounds = sounds * from_db(uniform(voices, -52, -10))

        recent = functional.max_pool1d(
            functional.pad(spoken.float(), (_MEMORY_FRAMES, 0))[None], _MEMORY_FRAMES + 1, 1
        )[0]
        return Scenes(sounds, sources, ~over_talk | (recent > 0))
