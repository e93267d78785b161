"""The three networks that ship, and the heads that only train them."""

from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from recipes.lips.corpus import PHONES

PLANES = 3  # the crop, its departure from the running mean, and its change over 80 ms
SHAPE_WIDTH = 64
SPLICE_STEPS = 7
FEATURE_WIDTH = 64
SYNCHRONY_WIDTH = 32
BANDS = 24
GEOMETRY_WIDTH = 6


def _convolution(inputs: int, outputs: int, size: int, stride: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()
    )


class PictureNetwork(nn.Sequential):
    """(pictures, PLANES, 32, 48) to (pictures, SHAPE_WIDTH), in 3.5 million multiplications each."""

    def __init__(self) -> None:
        super().__init__(
            _convolution(PLANES, 16, 5, 2),
            _convolution(16, 32, 3, 2),
            _convolution(32, 32, 3, 1),
            _convolution(32, 64, 3, 2),
            _convolution(64, 64, 3, 1),
            _convolution(64, 96, 3, 2),
            nn.AdaptiveAvgPool2d(1),
            nn.Flatten(),
            nn.Linear(96, SHAPE_WIDTH, bias=False),
            nn.BatchNorm1d(SHAPE_WIDTH, affine=False),
        )


class MotionNetwork(nn.Module):
    """The shapes within 120 ms of a frame to its features and its synchrony embedding.

    It sees no further, so it cannot learn GRID's one sentence pattern in place of the sounds.
    """

    def __init__(self) -> None:
        super().__init__()
        self.hidden = nn.Sequential(
            nn.Dropout(0.1),
            nn.Linear(SPLICE_STEPS * SHAPE_WIDTH, 256),
            nn.ReLU(),
            nn.Dropout(0.2),
            nn.Linear(256, 192),
            nn.ReLU(),
        )
        self.features = nn.Sequential(
            nn.Linear(192, FEATURE_WIDTH, bias=False), nn.BatchNorm1d(FEATURE_WIDTH, affine=False)
        )
        self.embedding = nn.Linear(192, SYNCHRONY_WIDTH)

    def forward(self, shapes: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.hidden(shapes)
        return self.features(hidden), self.embedding(hidden)


class SoundNetwork(nn.Module):
    """(clips, frames, BANDS) of power to each frame's synchrony embedding, whatever the gain."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv1d(2 * BANDS, 96, 5, padding=2),
            nn.ReLU(),
            nn.Dropout(0.1),
            nn.Conv1d(96, 96, 3, padding=2, dilation=2),
            nn.ReLU(),
            nn.Conv1d(96, 96, 3, padding=4, dilation=4),
            nn.ReLU(),
            nn.Conv1d(96, SYNCHRONY_WIDTH, 1),
        )

    def forward(self, powers: Tensor) -> Tensor:
        logs = torch.log(powers / (powers.amax(dim=(1, 2), keepdim=True) + 1e-20) + 1e-5) / 3
        # Less its mean, a band is free of the microphone and much of the voice.
        levels = torch.cat([logs - logs.mean(dim=1, keepdim=True), logs / 2 + 1], dim=2)
        return self.layers(levels.transpose(1, 2)).transpose(1, 2)


class LipReader(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.picture, self.motion, self.sound = PictureNetwork(), MotionNetwork(), SoundNetwork()
        # Linear, so that Gaussians on the features can do what these heads do.
        self.states = nn.Linear(FEATURE_WIDTH, 3 * len(PHONES))
        self.spectrum = nn.Linear(FEATURE_WIDTH, BANDS)
        self.geometry = nn.Linear(SHAPE_WIDTH, GEOMETRY_WIDTH)

    @staticmethod
    def read(weights: Path, without: str) -> "LipReader":
        """The set that never saw the talkers `without`."""
        reader, stored = LipReader(), load_file(weights)
        reader.load_state_dict({name: stored[f"{without}/{name}"] for name in reader.state_dict()})
        return reader
