"""One stream's model of what every state looks or sounds like."""

import numpy as np
from msgspec import Struct

from lipwire.arrays import Floats
from lipwire.scoring.gaussians import Mixtures, MixtureScorer


class Projection(Struct, frozen=True, eq=False):
    """From a stream's raw vectors to the few dimensions that its Gaussians see."""

    matrix: Floats  # (raw, dimensions); float16, since a whitening matrix does not survive 8 bits
    offset: Floats  # (dimensions,)

    def __post_init__(self) -> None:
        if self.matrix.ndim != 2 or self.offset.shape != self.matrix.shape[1:]:
            raise ValueError("a projection's offset does not match its matrix")

    def unpacked(self) -> "Projection":
        """In the number type that BLAS multiplies quickly."""
        return Projection(self.matrix.astype(np.float32), self.offset.astype(np.float32))

    def __call__(self, raw: Floats) -> Floats:
        projected: Floats = raw.astype(np.float32, copy=False) @ self.matrix
        projected += self.offset
        return projected


class Emissions(Struct, frozen=True, eq=False):
    """A mixture for each state of each word, and a last one for the background: silence and filler."""

    projection: Projection
    mixtures: Mixtures

    def __post_init__(self) -> None:
        if self.mixtures.means.shape[1] != len(self.projection.offset):
            raise ValueError("the Gaussians do not match their projection")

    @property
    def shape(self) -> tuple[int, int]:
        """The width of a raw vector, and the number of states."""
        return len(self.projection.matrix), len(self.mixtures.sizes) - 1


class EmissionScorer:
    def __init__(self, emissions: Emissions) -> None:
        self._project = emissions.projection.unpacked()
        self._score = MixtureScorer(emissions.mixtures)

    def __call__(self, raw: Floats) -> Floats:
        """(frames, states): log-likelihood ratios of each state to the background."""
        scores = self._score(self._project(raw))
        return scores[:, :-1] - scores[:, -1:]
