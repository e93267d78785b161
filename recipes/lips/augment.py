"""Five talkers in a studio, as other faces before other cameras in other rooms. All of it runs on the GPU."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from recipes.lips.corpus import (
    CROP_SHAPE,
    FRAMES,
    FRAMES_A_SECOND,
    PICTURES,
    PICTURES_A_SECOND,
    WIDE_SHAPE,
    Corpus,
)

# These three are as in lipwire.features.lips.
SPLICE_OFFSETS_S = (-0.12, -0.08, -0.04, 0.0, 0.04, 0.08, 0.12)
CHANGE_S = 0.08
MEAN_S = 2.0

WINDOW_FRAMES = (50, 60, 90)  # a word with its margins, up to most of a sentence
CAMERA_RATES = (12, 15, 15, 20, 25, 30)
_MARGIN_S = 0.16  # filmed on each side of the window, for the splice
_EARLIER_PICTURES = 4  # stand for all that the running mean saw before the window
_STILL_SHARE = 0.08
_ALONE_SHARE = 0.35  # GRID has only sentences, and most commands are a word between silences
_LIPS_LEAD_S = 0.1


class Batch(NamedTuple):
    planes: Tensor  # (clips, pictures, 3, *CROP_SHAPE)
    splices: Tensor  # (clips, frames, 7): fractional indices into the pictures
    states: Tensor  # (clips, frames)
    geometry: Tensor  # (clips, pictures, measures), NaN where unknown
    heard: Tensor  # (clips, frames, bands) of power, in noise
    clean: Tensor  # (clips, frames, bands): log levels, less each band's mean in the clip
    whole: Tensor  # (clips,): False if the face was made still, or a word was cut out
    moving: Tensor  # (clips,): False for a face that was made still


def resample(rows: Tensor, positions: Tensor, clips: Tensor | None = None) -> Tensor:
    """`rows[clips, positions]` for fractional positions, which are held at both ends."""
    clips = torch.arange(len(rows), device=rows.device) if clips is None else clips
    clips = clips.view(-1, *[1] * (positions.ndim - 1))
    positions = positions.clamp(0, rows.shape[1] - 1)
    share = positions.frac().view(*positions.shape, *[1] * (rows.ndim - 2))
    before, after = rows[clips, positions.long()].float(), rows[clips, positions.ceil().long()].float()
    return before + (after - before) * share


def relight(grey: Tensor) -> Tensor:
    """As lipwire.vision.crop.relight."""
    logs = torch.log(grey.clamp(0, 255) + 8)
    slope = torch.linspace(-1, 1, CROP_SHAPE[1], device=grey.device)
    logs = logs - logs.mean((-2, -1), keepdim=True)
    logs = logs - slope * (logs * slope).mean((-2, -1), keepdim=True) / slope.square().mean()
    return logs / logs.square().mean((-2, -1), keepdim=True).sqrt().clamp(min=1e-3)


class Augmenter:
    def __init__(self, corpus: Corpus, count: int, rng: np.random.Generator) -> None:
        """Each batch has `count` clips."""
        self._corpus, self._count, self._rng = corpus, count, rng
        self._device = device = corpus.pictures.device
        self._mean_faces = torch.stack([clip.float().mean(dim=0) for clip in corpus.pictures])
        self._offsets_s = torch.tensor(SPLICE_OFFSETS_S, device=device)
        rows, columns = (torch.arange(length, device=device) - (length - 1) / 2 for length in CROP_SHAPE)
        self._y, self._x = torch.meshgrid(rows, columns, indexing="ij")

    def __call__(self, clips: Tensor, donors: Tensor) -> Batch:
        """`donors` lend the look of their faces."""
        corpus, frames = self._corpus, int(self._rng.choice(WINDOW_FRAMES))
        rate = int(self._rng.choice(CAMERA_RATES))
        length_s = frames / FRAMES_A_SECOND
        # All windows lie about alike in their sentences, so that two of them make a hard false pair.
        centre_s = self._rng.uniform(0.1 + length_s / 2, 2.7 - length_s / 2) + self._normal(0.12, 1)
        speed = self._normal(0.15, 1).exp() * 0.95  # GRID is spoken fast

        def source_s(times_s: Tensor) -> Tensor:
            return centre_s + speed * (times_s - length_s / 2)

        frames_s = (torch.arange(frames, device=self._device) + 0.5) / FRAMES_A_SECOND
        heard_at = source_s(frames_s) * FRAMES_A_SECOND - 0.5
        states = corpus.states[clips[:, None], heard_at.round().long().clamp(0, FRAMES - 1)]

        pictures = int((length_s + 2 * _MARGIN_S) * rate) + 1
        pictures_s = torch.arange(pictures, device=self._device) / rate - _MARGIN_S
        alone = self._chance(_ALONE_SHARE, 1)
        reach_s = torch.where(alone, self._uniform(0.15, 0.35, 1), 10)  # from the middle of the window
        past_s = (pictures_s - length_s / 2).abs() - reach_s - _LIPS_LEAD_S
        held_s = pictures_s - past_s.clamp(min=0) * (pictures_s - length_s / 2).sign()
        seen_at = source_s(held_s + self._normal(0.012, 1)) * PICTURES_A_SECOND
        earlier = self._uniform(0, PICTURES - 1, _EARLIER_PICTURES) * self._uniform(0, 1, 1)
        still = self._chance(_STILL_SHARE, 1)
        seen_at = torch.where(still, self._uniform(0, PICTURES - 1, 1).round(), seen_at)
        seen_at = torch.cat([torch.where(still | alone, seen_at[:, :1], earlier), seen_at], dim=1)
        seen_at = torch.where(self._chance(0.5, 1), seen_at.round(), seen_at)

        # Around a word alone the mouth is either held, or fades to how it rests at the end of the clip.
        resting = functional.pad((past_s / 0.15 + 0.5).clamp(0, 1), (_EARLIER_PICTURES, 0), value=1)
        resting = resting * (alone & ~still & self._chance(0.6, 1))
        wide = resample(corpus.pictures, seen_at, clips)
        wide = wide.lerp(corpus.pictures[clips, -1:].float(), resting[..., None, None])
        crops = self._filmed(wide, clips, donors)
        silence = (((frames_s - length_s / 2).abs() - reach_s) / self._uniform(0.04, 0.15, 1)).clamp(0, 1)
        gain = 10 ** (-silence * self._uniform(3.5, 6, 1))
        powers = resample(corpus.powers, heard_at, clips) * gain[..., None]
        mean_level = torch.log(corpus.powers[clips] + 1e-5).mean(dim=1, keepdim=True)
        return Batch(
            self._planes(crops, rate),
            ((frames_s[:, None] + self._offsets_s + _MARGIN_S) * rate).expand(self._count, -1, -1),
            states.masked_fill(still | (silence > 0), -1),
            resample(corpus.geometry, seen_at[:, _EARLIER_PICTURES:], clips).masked_fill(
                (still | alone)[..., None], torch.nan
            ),
            self._heard(powers),
            (torch.log(powers + 1e-5) - mean_level) / 2,
            ~(still | alone)[:, 0],
            ~still[:, 0],
        )

    def _filmed(self, wide: Tensor, clips: Tensor, donors: Tensor) -> Tensor:
        """(clips, pictures, *WIDE_SHAPE) of grey levels, to crops as the tracker gives them."""
        own, lent = self._mean_faces[clips, None], self._mean_faces[donors, None]
        # The lender's fine marks and shading, where the lips are not.
        from_lips = (torch.arange(WIDE_SHAPE[0], device=self._device)[:, None] - 21) / 8
        swapped = self._uniform(0, 1, 1, 1, 1) * self._chance(0.5, 1, 1, 1)
        wide = wide * ((lent + 8) / (own + 8)) ** (swapped * (1 - 0.8 * torch.exp(-from_lips.square())))
        logs = torch.log(self._warped(wide) + 8)
        level = logs.mean((1, 2, 3), keepdim=True)
        logs = logs - level
        # Dark skin makes teeth stand out, and lipstick the lips: so light and dark get gains of their own.
        logs = logs * torch.where(logs > 0, self._normal(0.45, 1, 1, 1), self._normal(0.3, 1, 1, 1)).exp()
        logs = logs * (0.3 * self._field(3, 4)).exp()
        logs = logs + self._field(3, 4) * self._uniform(0, 0.16, 1, 1, 1)  # shadows
        beard = (self._field(3, 3) + (self._y + 2).abs() / 6 - 1.5).sigmoid() * self._chance(0.3, 1, 1, 1)
        logs = logs + beard * (0.15 * self._field(16, 32) - self._uniform(-0.2, 0.7, 1, 1, 1))
        logs = logs + self._field(12, 18) * self._uniform(0, 0.04, 1, 1, 1)  # skin
        grey = (logs + level + self._uniform(-0.9, 0.3, 1, 1, 1)).exp() - 8
        grey = grey + torch.randn_like(grey) * self._uniform(0, 1, 1, 1, 1).square() * 4
        softened = functional.avg_pool2d(grey, 3, 1, 1, count_include_pad=False)
        return relight(grey + (softened - grey) * self._uniform(-0.8, 1, 1, 1, 1))

    def _warped(self, wide: Tensor) -> Tensor:
        """Another shape of mouth, seen from elsewhere, in a crop that sways."""
        count, pictures = wide.shape[:2]
        mirror = 1 - 2 * self._chance(0.5, 1, 1, 1).float()
        zoom, aspect = self._normal(0.09, 1, 1, 1), self._normal(0.08, 1, 1, 1)
        nearness = 1 + self._x * self._normal(0.004, 1, 1, 1) + self._y * self._normal(0.004, 1, 1, 1)
        x, y = self._x * (zoom + aspect).exp() / nearness, self._y * (zoom - aspect).exp() / nearness
        x, y = x + y * self._normal(0.08, 1, 1, 1), y + x * self._normal(0.06, 1, 1, 1)
        y = y + x.square() * self._normal(0.003, 1, 1, 1)  # seen from above or below, the lips curve
        x = x + 1.2 * self._field(3, 5) + self._normal(2, 1, 1, 1)
        y = y + 1.0 * self._field(4, 4) + self._normal(2, 1, 1, 1)
        sway = self._normal(0.12, pictures, 1, 1, 2).cumsum(1) + self._normal(0.12, pictures, 1, 1, 2)
        grid = torch.stack([x * mirror, y], dim=-1) + sway * self._uniform(0, 1.5, 1, 1, 1, 1)
        grid = torch.stack([grid[..., 0] * 2 / WIDE_SHAPE[1], grid[..., 1] * 2 / WIDE_SHAPE[0]], dim=-1)
        warped = functional.grid_sample(
            wide.flatten(0, 1)[:, None], grid.flatten(0, 1), padding_mode="border", align_corners=False
        )
        return warped.view(count, pictures, *CROP_SHAPE)

    def _planes(self, crops: Tensor, rate: int) -> Tensor:
        earlier, crops = crops[:, :_EARLIER_PICTURES].mean(1, keepdim=True), crops[:, _EARLIER_PICTURES:]
        index = torch.arange(crops.shape[1], device=self._device)
        weight = self._uniform(0, MEAN_S * rate, 1, 1, 1)
        mean = (earlier * weight + crops.cumsum(1)) / (weight + 1 + index[:, None, None])
        before = resample(crops, (index - CHANGE_S * rate).expand(self._count, -1))
        liveliness = self._normal(0.2, 1, 1, 1).exp()
        return torch.stack([crops, (crops - mean) * liveliness, (crops - before) * liveliness], dim=2)

    def _heard(self, powers: Tensor) -> Tensor:
        """Another voice, microphone and room, with noise or a crowd."""
        _, frames, bands = powers.shape
        index = torch.arange(bands, device=self._device)
        tract = index * self._normal(0.08, 1).exp() + self._normal(0.7, 1)
        powers = resample(powers.transpose(1, 2), tract).transpose(1, 2)
        powers = powers * (self._field(1, 5, (1, bands))[:, 0] * 1.2).exp()
        powers = powers * (self._field(frames // 10, 4, (frames, bands))[:, 0] * 0.6).exp()
        time = torch.arange(frames, device=self._device)
        lag = time[:, None] - time
        echo = (lag > 0) * torch.exp(-lag.abs() / self._uniform(0.5, 3, 1, 1))
        powers = powers + echo @ powers * self._uniform(0, 0.4, 1, 1) * self._chance(0.4, 1, 1)
        firsts = self._uniform(0, len(self._corpus.noise) - frames - 1, 6, 1).long()
        voices = self._uniform(0, 1, 6, 1, 1) ** self._uniform(0, 6, 1, 1, 1)
        noise = (self._corpus.noise[firsts + time] * voices).sum(dim=1) + 1e-9
        snr_db = torch.where(
            self._chance(0.45, 1, 1), self._uniform(-12, 12, 1, 1), self._uniform(12, 50, 1, 1)
        )
        speech = (
            powers.sum(2, keepdim=True).amax(1, keepdim=True) / 4
        )  # speech's mean lies 6 dB under its peak
        return powers + noise * speech / noise.sum(2, keepdim=True).mean(1, keepdim=True) / 10 ** (
            snr_db / 10
        )

    def _field(self, rows: int, columns: int, shape: tuple[int, int] = CROP_SHAPE) -> Tensor:
        """(clips, 1, *shape): smooth noise through so many knots."""
        return functional.interpolate(
            self._normal(1, 1, rows, columns), shape, mode="bilinear", align_corners=True
        )

    def _normal(self, spread: float, *shape: int) -> Tensor:
        return torch.empty(self._count, *shape, device=self._device).normal_(0, spread)

    def _uniform(self, low: float, high: float, *shape: int) -> Tensor:
        return torch.empty(self._count, *shape, device=self._device).uniform_(low, high)

    def _chance(self, share: float, *shape: int) -> Tensor:
        return self._uniform(0, 1, *shape) < share
