"""The two encoders, and their front ends as the board computes them. Both take a step every two frames."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from lipwire.features.spectrum import SHIFT_SAMPLES, WINDOW_SAMPLES, mel_filters

STREAMING_BANDS = 40
STREAMING_DELAY_FRAMES = 4  # the first pass names a frame this much later, having heard what follows it
_STREAMING_LEAD_SAMPLES = 440  # a step reads the last four windows that are whole when its sound has come
WARPS = np.exp(np.linspace(-0.14, 0.14, 15))  # of the frequency axis, as by a longer or shorter vocal tract


def power_spectra(sounds: Tensor, lead_samples: int) -> Tensor:
    """(batch, 2·frames, 201). The first window begins `lead_samples` before the sound."""
    padded = functional.pad(sounds, (lead_samples, WINDOW_SAMPLES - SHIFT_SAMPLES - lead_samples))
    window = torch.hann_window(WINDOW_SAMPLES, device=sounds.device)
    return torch.fft.rfft(padded.unfold(1, WINDOW_SAMPLES, SHIFT_SAMPLES) * window).abs().square()


def warped(filters: np.ndarray) -> Tensor:
    """(warps, 201, bands): the filters behind each of the WARPS. The top of the band stays where it is."""
    bins = np.arange(len(filters))
    places = [np.interp(bins, (0, 130, 200), (0, 130 * warp, 200)) for warp in WARPS]
    return torch.tensor(
        np.array([np.maximum(1 - np.abs(one[:, None] - bins), 0) @ filters for one in places])
    ).float()


class FrontEnds(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        streaming = mel_filters(STREAMING_BANDS, 80, 7400)
        streaming += streaming.mean(axis=1, keepdims=True) * 10**-4.5
        self.register_buffer("streaming", warped(streaming))
        self.register_buffer("whole", warped(mel_filters(80)))

    def forward(self, sounds: Tensor, warps: Tensor) -> tuple[Tensor, Tensor]:
        """Log mel energies for the streaming encoder, and for the other with their peak at a fixed height."""
        streaming = (power_spectra(sounds, _STREAMING_LEAD_SAMPLES) @ self.streaming[warps] + 1e-10).log()
        decades = (power_spectra(sounds, WINDOW_SAMPLES // 2) @ self.whole[warps] + 1e-12).log10()
        return streaming, ((decades - decades.amax((1, 2), keepdim=True)).clamp(min=-6) + 4.5) / 4


def depthwise(convolution: nn.Conv1d, x: Tensor) -> Tensor:
    """(batch, steps, width) along its steps. As a picture with the channels last, it needs no copy."""
    picture = x[:, None].permute(0, 3, 1, 2)
    padding = (0, convolution.padding[0])
    y = functional.conv2d(
        picture, convolution.weight[:, :, None], convolution.bias, 1, padding, 1, x.shape[2]
    )
    return y.permute(0, 2, 3, 1)[:, 0]


class StreamingBlock(nn.Module):
    def __init__(self, width: int, kernel: int) -> None:
        super().__init__()
        self.mix = nn.Conv1d(width, width, kernel, groups=width)
        self.feed = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

    def forward(self, x: Tensor) -> Tensor:
        """`x` begins with the kernel - 1 steps before those that come out."""
        return x[:, self.mix.kernel_size[0] - 1 :] + self.feed(depthwise(self.mix, x))


class StreamingEncoder(nn.Module):
    """The first pass's: causal convolutions that reach 1.7 s back. It runs all the time, so it is small."""

    WIDTH, BLOCKS, KERNEL, DIMENSIONS = 192, 6, 8, 128

    def __init__(self) -> None:
        super().__init__()
        self.enter = nn.Sequential(
            nn.Linear(4 * STREAMING_BANDS, 2 * self.WIDTH), nn.ReLU(), nn.Linear(2 * self.WIDTH, self.WIDTH)
        )
        self.blocks = nn.ModuleList(StreamingBlock(self.WIDTH, self.KERNEL) for _ in range(self.BLOCKS))
        self.leave = nn.Sequential(nn.LayerNorm(self.WIDTH), nn.Linear(self.WIDTH, 2 * self.DIMENSIONS))

    @staticmethod
    def scaled(steps: Tensor) -> Tensor:
        """Log mel energies, about centred, with their level turned down against their shape."""
        return (steps - 0.6 * steps.mean(-1, keepdim=True)) / 2.5 + 1.5

    def forward(self, log_mels: Tensor) -> Tensor:
        """(batch, 4·steps, 40) to (batch, 2·steps, DIMENSIONS)."""
        x = self.enter(self.scaled(log_mels.unflatten(1, (-1, 4)).flatten(2)))
        for block in self.blocks:
            x = block(functional.pad(x, (0, 0, self.KERNEL - 1, 0)))
        return self.leave(x).unflatten(2, (2, -1)).flatten(1, 2)


class ConformerBlock(nn.Module):
    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads, self.drop = heads, nn.Dropout(dropout)
        self.ask = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.answer = nn.Linear(width, width)
        self.gate = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GLU())
        self.mix = nn.Conv1d(width, width, 9, padding=4, groups=width)
        self.merge = nn.Sequential(nn.LayerNorm(width), nn.SiLU(), nn.Linear(width, width))
        self.feed = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 3 * width), nn.SiLU(), nn.Linear(3 * width, width)
        )

    def forward(self, x: Tensor, nearness: Tensor) -> Tensor:
        x = x + self.drop(self.merge(depthwise(self.mix, self.gate(x))))
        asked = self.ask(x).reshape(x.shape[0], x.shape[1], 3, self.heads, -1).permute(2, 0, 3, 1, 4)
        heard = functional.scaled_dot_product_attention(*asked.unbind(), nearness.to(asked.dtype))
        x = x + self.drop(self.answer(heard.transpose(1, 2).flatten(2)))
        return x + self.drop(self.feed(x))


class RescoringEncoder(nn.Module):
    """The second pass's: a Conformer that hears a whole candidate at once."""

    WIDTH, BLOCKS, DIMENSIONS = 256, 7, 256
    SLOPES = (0.4, 0.12, 0.04, 0.01)  # nats a step that each head's attention loses with distance (ALiBi)

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(1, 32, 3, 2, 1), nn.ReLU(), nn.Conv2d(32, 48, 3, 2, 1), nn.ReLU())
        self.enter = nn.Sequential(nn.Linear(48 * 20, self.WIDTH), nn.LayerNorm(self.WIDTH))
        self.blocks = nn.ModuleList(
            ConformerBlock(self.WIDTH, len(self.SLOPES), 0.08) for _ in range(self.BLOCKS)
        )
        self.leave = nn.Sequential(nn.LayerNorm(self.WIDTH), nn.Linear(self.WIDTH, 2 * self.DIMENSIONS))
        self.register_buffer("slopes", torch.tensor(self.SLOPES)[None, :, None, None])

    def forward(self, log_mels: Tensor) -> Tensor:
        """(batch, windows, 80) to (batch, 2·steps, DIMENSIONS), with a step for each four windows begun."""
        x = self.enter(self.stem(2 * log_mels[:, None]).permute(0, 2, 3, 1).flatten(2))
        steps = torch.arange(x.shape[1], device=x.device)
        nearness = -self.slopes * (steps[:, None] - steps).abs()
        for block in self.blocks:
            x = block(x, nearness)
        return self.leave(x).reshape(x.shape[0], -1, self.DIMENSIONS)
