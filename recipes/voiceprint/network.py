"""Band powers to a speaker embedding: a small ResNet, a TDNN, and attentive statistics pooling."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from lipwire.speakers.bands import BANDS

EMBEDDING_DIMENSIONS = 128
_FLOOR = 1e-6  # of the mean band power: below this, a band holds only the recording's own noise
TDNN_WIDTH = 192
_POOLED_WIDTH = 384


class Convolution(nn.Module):
    """Over (batch, channels, time, frequency), with batch normalisation.

    The kernel is kept as a matrix, which is what Muon takes.
    """

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: tuple[int, int] = (1, 1),
        stride: tuple[int, int] = (1, 1),
        dilation: int = 1,
    ) -> None:
        super().__init__()
        self.kernel, self.stride, self.dilation = kernel, stride, (dilation, 1)
        self.padding = (kernel[0] // 2 * dilation, kernel[1] // 2)
        self.weight = nn.Parameter(torch.empty(outputs, kernel[0] * kernel[1] * inputs))
        nn.init.kaiming_normal_(self.weight)
        self.norm = nn.BatchNorm2d(outputs, momentum=0.03)

    def forward(self, maps: Tensor) -> Tensor:
        weight = self.weight.view(self.norm.num_features, *self.kernel, -1).permute(0, 3, 1, 2)
        return self.norm(functional.conv2d(maps, weight, None, self.stride, self.padding, self.dilation))


class Residual(nn.Sequential):
    def forward(self, maps: Tensor) -> Tensor:
        return functional.relu(maps + super().forward(maps))


def _block(width: int) -> Residual:
    return Residual(Convolution(width, width, (3, 3)), nn.ReLU(), Convolution(width, width, (3, 3)))


def _time_delay(dilation: int) -> Residual:
    width = TDNN_WIDTH
    return Residual(
        Convolution(width, width, (3, 1), dilation=dilation), nn.ReLU(), Convolution(width, width)
    )


class VoiceprintNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.resnet = nn.Sequential(
            *(Convolution(3, 32, (5, 5), (2, 2)), nn.ReLU(), _block(32)),
            *(Convolution(32, 64, (3, 3), (1, 2)), nn.ReLU(), _block(64)),
            *(Convolution(64, 80, (3, 3), (1, 2)), nn.ReLU(), _block(80), _block(80)),
        )
        self.tdnn = nn.Sequential(
            Convolution(80 * BANDS // 8, TDNN_WIDTH), nn.ReLU(), *map(_time_delay, (1, 2, 3))
        )
        self.widen = nn.Sequential(Convolution(TDNN_WIDTH, _POOLED_WIDTH), nn.ReLU())
        self.attention = nn.Sequential(
            nn.Linear(_POOLED_WIDTH, 64), nn.Tanh(), nn.Linear(64, _POOLED_WIDTH, bias=False), nn.Softmax(1)
        )
        self.embed = nn.Sequential(
            nn.BatchNorm1d(2 * _POOLED_WIDTH, momentum=0.03),
            nn.Linear(2 * _POOLED_WIDTH, EMBEDDING_DIMENSIONS, bias=False),
            nn.BatchNorm1d(EMBEDDING_DIMENSIONS, momentum=0.03, affine=False),
        )

    def forward(self, powers: Tensor) -> tuple[Tensor, Tensor]:
        """(batch, frames, BANDS) to embeddings, and the TDNN's output (batch, frames / 2, channels)."""
        maps = self.resnet(_planes(powers))
        hidden = self.tdnn(maps.permute(0, 2, 3, 1).flatten(2).unsqueeze(2).permute(0, 3, 1, 2))
        wide = self.widen(hidden).squeeze(3).transpose(1, 2)
        weighted = self.attention(wide) * wide
        mean = weighted.sum(1)
        deviation = ((weighted * wide).sum(1) - mean * mean).clamp(min=1e-4).sqrt()
        return self.embed(torch.cat((mean, deviation), 1)), hidden.squeeze(3).transpose(1, 2)


def _planes(powers: Tensor) -> Tensor:
    """Log spectra without the gain; the same without the microphone's colour; and each band's place."""
    logs = torch.log(powers / (powers.mean((1, 2), keepdim=True) + 1e-20) + _FLOOR)
    places = torch.linspace(-1.5, 1.5, BANDS, device=powers.device).expand_as(logs)
    planes = ((logs + 4) / 3, (logs - logs.mean(1, keepdim=True)) / 2, places)  # each near unit variance
    return torch.stack(planes, 3).permute(0, 3, 1, 2)
