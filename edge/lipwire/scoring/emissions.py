"""One modality's model of what every state looks or sounds like."""

import numpy as np
from msgspec import Struct

from lipwire.arrays import Floats
from lipwire.scoring.gaussians import Mixtures, MixtureScorer


class Projection(Struct, frozen=True, eq=False):
    """From a modality's raw vectors to the few dimensions that its Gaussians see."""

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


class TandemLayer(Struct, frozen=True, eq=False):
    """A hidden layer after a projection, for streams with takes enough to train one (tandem features)."""

    hidden: Projection  # rectified, and set beside its own input
    output: Projection

    def __post_init__(self) -> None:
        if len(self.output.matrix) != sum(self.hidden.matrix.shape):
            raise ValueError("a hidden layer does not match its output")

    @staticmethod
    def widen(features: Floats, hidden: Projection) -> Floats:
        return np.concatenate((features, np.maximum(hidden(features), 0)), axis=1)


class Featuriser:
    """From raw vectors to what the Gaussians see."""

    def __init__(self, projection: Projection, bend: TandemLayer | None) -> None:
        self._project = projection.unpacked()
        self._bend = (bend.hidden.unpacked(), bend.output.unpacked()) if bend else None

    def __call__(self, raw: Floats) -> Floats:
        features = self._project(raw)
        return self._bend[1](TandemLayer.widen(features, self._bend[0])) if self._bend else features


class Emissions(Struct, frozen=True, eq=False):
    """A mixture for each state, and a last one for silence. With no phone loop, that is the filler too."""

    projection: Projection
    mixtures: Mixtures
    bend: TandemLayer | None = None
    scale: float = 1.0  # the acoustic scale: frames overlap, so their summed scores are too sure

    def __post_init__(self) -> None:
        if not 0 < self.scale <= 10:
            raise ValueError("the acoustic scale is out of range")
        width = len(self.projection.offset)
        if self.bend and len(self.bend.hidden.matrix) != width:
            raise ValueError("a hidden layer does not match its projection")
        if self.mixtures.means.shape[1] != (len(self.bend.output.offset) if self.bend else width):
            raise ValueError("the Gaussians do not match their projection")

    @property
    def shape(self) -> tuple[int, int]:
        """The width of a raw vector, and the number of states."""
        return len(self.projection.matrix), len(self.mixtures.sizes) - 1


class EmissionScorer:
    def __init__(self, emissions: Emissions) -> None:
        self.featurise = Featuriser(emissions.projection, emissions.bend)
        self._score = MixtureScorer(emissions.mixtures)
        self._scale = np.float32(emissions.scale)
        self.centres = emissions.mixtures.averaged(emissions.mixtures.means)

    def __call__(self, raw: Floats) -> Floats:
        return self.score(self.featurise(raw))

    def score(self, features: Floats) -> Floats:
        """(frames, states): scaled log-likelihood ratios of each state to silence."""
        scores = self._score(features)
        return (scores[:, :-1] - scores[:, -1:]) * self._scale
