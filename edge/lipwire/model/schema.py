"""All that shapes a result. Every struct checks itself, so a model that loads can be run."""

import numpy as np
from msgspec import Struct

from lipwire.arrays import Floats
from lipwire.expressions.types import Expressions
from lipwire.features.cepstra import SPLICE_WINDOWS, CepstrumSettings
from lipwire.features.encoder import ENCODER_DIMENSIONS
from lipwire.features.lips import SPLICE_OFFSETS_S
from lipwire.grammar.spec import Grammar
from lipwire.inputs import Use
from lipwire.model.verifier import Verifier
from lipwire.scoring.emissions import Emissions
from lipwire.search.vocabulary import Vocabulary
from lipwire.speakers.voices import Voices
from lipwire.vision.types import CROP_SHAPE, FaceParts


class SoundModel(Struct, frozen=True, eq=False):
    settings: CepstrumSettings
    emissions: Emissions

    def __post_init__(self) -> None:
        if self.emissions.shape[0] != SPLICE_WINDOWS * self.settings.cepstra:
            raise ValueError("the sound model does not match its front end")


class SecondPass(Struct, frozen=True, eq=False):
    encoder: bytes  # an ONNX graph
    emissions: Emissions
    share: float  # of the sound's score; the first pass keeps the rest

    def __post_init__(self) -> None:
        if self.emissions.shape[0] != ENCODER_DIMENSIONS or not 0 <= self.share <= 1:
            raise ValueError("the second pass does not match its encoder")


class LipModel(Struct, frozen=True, eq=False):
    components: Floats  # (pixels, dimensions)
    emissions: Emissions

    def __post_init__(self) -> None:
        if self.components.shape != (np.prod(CROP_SHAPE), self.emissions.shape[0] / len(SPLICE_OFFSETS_S)):
            raise ValueError("the lip model does not match its front end")


class Fusion(Struct, frozen=True, eq=False):
    """The sound's weight against the lips, as a curve over how far speech stands above the noise."""

    swings_db: Floats
    audio_weights: Floats

    def __post_init__(self) -> None:
        weights = self.audio_weights
        if (
            weights.ndim != 1
            or weights.shape != self.swings_db.shape
            or weights.min() <= 0
            or weights.max() > 1
        ):
            raise ValueError("the stream weights are out of range")

    def audio_weight(self, swing_db: float) -> float:
        return float(np.interp(swing_db, self.swings_db, self.audio_weights))


class Speech(Struct, frozen=True, eq=False, kw_only=True):
    """The words. Every stream scores the same states."""

    vocabulary: Vocabulary
    sound: SoundModel | None = None
    second_pass: SecondPass | None = None
    lips: LipModel | None = None
    fusion: Fusion | None = None
    head_start: float  # nats: how generously the first pass proposes
    word_penalty: float
    partial_nats: float = 0.0  # the score from which an unfinished path is worth showing
    verifiers: dict[Use, Verifier] = {}

    def __post_init__(self) -> None:
        streams = [stream for stream in (self.sound, self.second_pass, self.lips) if stream]
        if {stream.emissions.shape[1] for stream in streams} != {len(self.vocabulary.stay)}:
            raise ValueError("the streams do not match the words")
        if (self.second_pass and not self.sound) or bool(self.fusion) != bool(self.sound and self.lips):
            raise ValueError("a stream is missing")
        if not (abs(self.head_start) <= 1000 and abs(self.word_penalty) <= 1000):
            raise ValueError("a search setting is out of range")

    @property
    def uses(self) -> tuple[Use, ...]:
        parts = {Use.AUDIO: self.sound, Use.LIPS: self.lips, Use.BOTH: self.fusion}
        return tuple(use for use, part in parts.items() if part)


class Provenance(Struct, frozen=True):
    """How the model was made. Nothing here changes a result."""

    trainer: str
    refinement: str
    seed: int
    takes: int


class Model(Struct, frozen=True, eq=False, kw_only=True):
    grammar: Grammar
    speech: Speech | None = None
    expressions: Expressions | None = None
    voices: Voices | None = None
    face: FaceParts | None = None
    provenance: Provenance
    trained_on: tuple[int, ...] = ()  # checksums of the recordings, which `evaluate` leaves out

    def __post_init__(self) -> None:
        watches = self.grammar.requires_lips or self.expressions or (self.speech and self.speech.lips)
        if watches and not self.face:
            raise ValueError("the face parts are missing")
