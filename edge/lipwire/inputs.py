"""What a stream is fed, besides arrays of samples."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lipwire.arrays import Image

SAMPLE_RATE = 16_000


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
