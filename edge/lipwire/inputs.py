"""What a stream is fed, besides arrays of samples."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lipwire.arrays import Image

SAMPLE_RATE = 16_000
FRAME_SAMPLES = 320  # 20 ms: the rate of the decoder, and of the speech encoder
FRAME_S = FRAME_SAMPLES / SAMPLE_RATE
HOP_FRAMES = 4  # 80 ms between decisions: shorter hops spend their CPU on call overhead
HOP_SAMPLES = HOP_FRAMES * FRAME_SAMPLES


class Use(StrEnum):
    """Which streams decide the words."""

    AUDIO = "audio"
    LIPS = "lips"
    BOTH = "both"


@dataclass(frozen=True, slots=True)
class VideoFrame:
    """A BGR picture (height, width, 3), and when it was taken on the stream's clock."""

    image: Image
    time_s: float


@dataclass(frozen=True, slots=True)
class Gap:
    """Time that passed with no sound to show for it. It moves the clock, and the lips carry on."""

    duration_s: float
