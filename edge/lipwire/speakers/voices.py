"""The enrolled speakers, and the naming of whoever spoke."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct

from lipwire.arrays import Floats
from lipwire.features.spectrum import cosine_basis, mel_filters, power_spectra
from lipwire.scoring.gaussians import Mixtures, MixtureScorer


class Voices(Struct, frozen=True, eq=False):
    names: tuple[str, ...]
    mixtures: Mixtures  # one for each name
    threshold: float

    def __post_init__(self) -> None:
        if len(self.names) != len(self.mixtures.sizes):
            raise ValueError("speakers and their models differ in number")


class Naming(NamedTuple):
    """`nearest` is the best enrolled speaker; `speaker` is the same, or None for someone unknown."""

    nearest: str | None
    speaker: str | None


class SpeakerNamer:
    def __init__(self, voices: Voices) -> None:
        self._voices = voices
        self._scorer = MixtureScorer(voices.mixtures)

    def name(self, samples: Floats) -> Naming:
        frames = np.log(power_spectra(samples) @ mel_filters(40) + 1e-10) @ cosine_basis(40, 21)[:, 1:]
        if not len(frames):
            return Naming(None, None)
        scores = self._scorer(frames).mean(axis=0)
        nearest = self._voices.names[scores.argmax()]
        return Naming(nearest, nearest if scores.max() >= self._voices.threshold else None)
