"""What Whisper small hears in the clean corpus: the target of distillation, and a feature for aligning."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lipwire.features.spectrum import mel_filters
from recipes.phones.networks import power_spectra

LAYERS = 10  # of the layers tried, the tenth best tells one word from another
TAPS = (7, 10)  # the earlier layer keeps phonetic detail that the later one trades for the word
AXES = 192  # kept of each tap
_CHUNK_FRAMES = 1500  # Whisper's half minute
_OVERLAP_FRAMES = 150
_HEADS = 12


class Teacher:
    def __init__(self, path: Path, device: torch.device) -> None:
        stored = dict(np.load(path))
        self._weights = {
            name: torch.tensor(array * stored.get(f"{name}.scale", np.float32(1))).to(device)
            for name, array in stored.items()
        }
        self._filters = torch.tensor(mel_filters(80), device=device)

    def _layer(self, name: str) -> tuple[Tensor, Tensor | None]:
        return self._weights[f"{name}.weight"], self._weights.get(f"{name}.bias")

    def __call__(self, sounds: Tensor) -> Tensor:
        """(batch, samples) to (taps, batch, frames, 768), each frame normalised."""
        decades = (power_spectra(0.05 * sounds, 200) @ self._filters).clamp(min=1e-10).log10()
        mels = (torch.maximum(decades, decades.amax((1, 2), keepdim=True) - 8) + 4) / 4
        with torch.autocast(sounds.device.type, torch.bfloat16):
            x = functional.gelu(functional.conv1d(mels.mT, *self._layer("conv1"), padding=1))
            x = functional.gelu(functional.conv1d(x, *self._layer("conv2"), stride=2, padding=1)).mT
            x, taps = x + self._weights["embed_positions.weight"][: x.shape[1]], []
            for number in range(LAYERS):
                x = self._block(x, f"layers.{number}")
                taps += [functional.layer_norm(x, x.shape[-1:])] * (number + 1 in TAPS)
        return torch.stack(taps).float()

    def _block(self, x: Tensor, name: str) -> Tensor:
        y = functional.layer_norm(x, x.shape[-1:], *self._layer(f"{name}.self_attn_layer_norm"))
        parts = (functional.linear(y, *self._layer(f"{name}.self_attn.{part}_proj")) for part in "qkv")
        y = functional.scaled_dot_product_attention(
            *(part.unflatten(2, (_HEADS, -1)).transpose(1, 2) for part in parts)
        )
        x = x + functional.linear(y.transpose(1, 2).flatten(2), *self._layer(f"{name}.self_attn.out_proj"))
        y = functional.layer_norm(x, x.shape[-1:], *self._layer(f"{name}.final_layer_norm"))
        y = functional.gelu(functional.linear(y, *self._layer(f"{name}.fc1")))
        return x + functional.linear(y, *self._layer(f"{name}.fc2"))


@torch.no_grad()
def teacher_features(path: Path, frames: Tensor, order: Tensor, batch: int = 32) -> Tensor:
    """(frames, taps·AXES), float16. Whisper hears the frames in that `order`, half a minute at a time."""
    teacher, step = Teacher(path, frames.device), _CHUNK_FRAMES - 2 * _OVERLAP_FRAMES
    starts = torch.arange(0, len(order), step, device=frames.device)[:, None] - _OVERLAP_FRAMES
    chunks = order[(starts + torch.arange(_CHUNK_FRAMES, device=frames.device)) % len(order)]
    inner = slice(_OVERLAP_FRAMES, -_OVERLAP_FRAMES)

    def hear(some: Tensor) -> Tensor:
        return teacher(frames[some].flatten(1).float())[:, :, inner]

    sample = torch.cat([hear(some) for some in chunks[:: len(chunks) // (8 * batch) + 1].split(batch)], 1)
    # Whisper's layers still hold its code for position, which says nothing of the sound.
    mean = functional.avg_pool1d(sample.mean(1).mT, 9, 1, 4, count_include_pad=False).mT[:, None]
    sample = (sample - mean).flatten(1, 2)
    spread = sample.std(1, keepdim=True)
    variances, axes = torch.linalg.eigh((sample / spread).mT @ (sample / spread) / sample.shape[1])
    # Half whitened: the weak axes count for more than in the raw features, and less than the strong ones.
    scales = variances[:, None, -AXES:] ** -0.25
    scales = scales / (scales**2 * variances[:, None, -AXES:]).mean(2, keepdim=True).sqrt()
    projection = (axes[:, :, -AXES:] * scales / spread.mT)[:, None]
    features = torch.empty(len(frames), len(TAPS) * AXES, dtype=torch.float16, device=frames.device)
    for some in chunks.split(batch):
        features[some[:, inner]] = ((hear(some) - mean) @ projection).permute(1, 2, 0, 3).flatten(2).half()
    return features
