"""All that shapes a result. Every struct checks itself, so a model that loads can be run."""

import math
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from lipwire.arrays import Floats
from lipwire.expressions.types import Expressions
from lipwire.features.cepstra import CepstrumSettings
from lipwire.features.lips import LipFrontEnd
from lipwire.grammar.spec import Grammar
from lipwire.inputs import Use
from lipwire.model.verifier import Verifier
from lipwire.scoring.emissions import Emissions
from lipwire.search.vocabulary import Vocabulary
from lipwire.speakers.voices import Voices
from lipwire.vision.synchrony import SynchronyModel
from lipwire.vision.types import CROP_SHAPE, FaceParts

STATES_A_PHONE = 2  # at 20 ms a frame, a third would make the shortest phone too long
Nats = Annotated[float, Meta(ge=-1000, le=1000)]


class Pass(Struct, frozen=True, eq=False, kw_only=True):
    """One hearing of the sound."""

    phones: Emissions | None = None  # scored against silence
    words: Emissions | None = None  # the taught ones, scored against a filler of their own
    # (phone states and silence)²: how often state i is heard where j was said, against how often j itself is.
    confusions: Floats | None = None

    def __post_init__(self) -> None:
        if self.phones and (
            self.confusions is None
            or self.confusions.shape != (self.phones.shape[1] + 1,) * 2
            or self.confusions.min() <= 0
        ):
            raise ValueError("the confusions do not match the phones")


class FirstPass(Pass, frozen=True, eq=False, kw_only=True):
    settings: CepstrumSettings
    encoder: bytes | None = None  # an ONNX graph; without it the features are spliced cepstra


class SecondPass(Pass, frozen=True, eq=False, kw_only=True):
    encoder: bytes  # an ONNX graph
    longest_frames: Annotated[int, Meta(ge=16)]  # that the encoder hears at once


class LipModel(Struct, frozen=True, eq=False):
    front_end: LipFrontEnd
    words: Emissions

    def __post_init__(self) -> None:
        if (len(self.front_end.components), self.front_end.width) != (
            math.prod(CROP_SHAPE),
            self.words.shape[0],
        ):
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


class Search(Struct, frozen=True):
    """In nats."""

    head_start: Nats  # of any phrase over the filler: how generously the first pass proposes
    word_penalty: Nats
    filler_penalty: Nats  # a frame. The free loop fits anything at least as well as its words do.
    taught_handicap: Nats = (
        0.0  # a frame of the second pass, on the taught chain of a word that is also spelt
    )


class Speech(Struct, frozen=True, eq=False, kw_only=True):
    """The words. The states of taught words come first, and then two for each of the `phones`."""

    vocabulary: Vocabulary
    phones: tuple[str, ...] = ()
    first_pass: FirstPass | None = None
    second_pass: SecondPass | None = None
    lips: LipModel | None = None
    fusion: Fusion | None = None
    search: Search
    verifiers: dict[Use, Verifier]

    def __post_init__(self) -> None:
        wanted = [self.taught_states, STATES_A_PHONE * len(self.phones)]
        passes = [(one.words, one.phones) for one in (self.first_pass, self.second_pass) if one]
        if any([bank.shape[1] if bank else 0 for bank in banks] != wanted for banks in passes):
            raise ValueError("the sound's states do not match the words")
        if self.lips and self.lips.words.shape[1] != self.taught_states:
            raise ValueError("the lips' states do not match the words")
        if not (self.first_pass or (self.lips and not self.second_pass and not self.phones)):
            raise ValueError("the first pass is missing")
        if bool(self.fusion) != bool(self.first_pass and self.lips) or self.verifiers.keys() != set(
            self.uses
        ):
            raise ValueError("the fusion or the verifiers do not match the modalities")

    @property
    def taught_states(self) -> int:
        return len(self.vocabulary.stay) - STATES_A_PHONE * len(self.phones)

    @property
    def uses(self) -> tuple[Use, ...]:
        parts = {Use.AUDIO: self.first_pass, Use.LIPS: self.lips, Use.BOTH: self.fusion}
        return tuple(use for use, part in parts.items() if part)

    def pronunciations(self) -> list[tuple[str, ...]]:
        """The phones of each entry of the vocabulary; none for an entry that was taught."""
        chains = (
            (chain[::STATES_A_PHONE] - self.taught_states).tolist() for chain in self.vocabulary.split()
        )
        return [
            tuple(self.phones[state // STATES_A_PHONE] for state in chain if state >= 0) for chain in chains
        ]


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
    synchrony: SynchronyModel | None = None
    provenance: Provenance
    trained_on: tuple[int, ...] = ()  # checksums of the recordings, which `evaluate` leaves out

    def __post_init__(self) -> None:
        watches = self.grammar.requires_lips or self.expressions or (self.speech and self.speech.lips)
        if watches and not self.face:
            raise ValueError("the face parts are missing")
