"""The bundled English phone model, and a model's words as chains of its states and of their own."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import replace

from lipwire.inputs import Use
from lipwire.model.file import load_model
from lipwire.model.schema import STATES_A_PHONE, Speech
from lipwire.model.verifier import Calibration, Logistic, Verifier
from lipwire.recognition.acoustic import AcousticModel
from lipwire.search.vocabulary import Vocabulary
from lipwire_export.hmm.model import WordHmm
from lipwire_export.spelling import Pronunciation

VERIFIERS = Path(__file__).parents[1] / "bundled" / "verifiers.json"
Spellings = Mapping[str, Sequence[Pronunciation]]


class LearntVerifier(msgspec.Struct, frozen=True):
    """As recipes/verifier.py leaves it."""

    spelt: Logistic
    taught: Logistic
    unrivalled: Logistic
    alone: Logistic
    threshold: float


@cache
def phone_model() -> Speech:
    """`builtin` is all typed, so its states are exactly the phones'."""
    speech = load_model("builtin").speech
    assert speech
    return speech


@cache
def acoustic_model() -> AcousticModel:
    return AcousticModel(phone_model())


def bundled_verifier(use: Use, *, light: bool) -> Verifier:
    learnt = msgspec.json.decode(VERIFIERS.read_bytes(), type=dict[str, LearntVerifier])
    one = learnt["light" if light and use is Use.AUDIO else use]
    untried = Calibration(one.threshold, 0.0, 0.0, 0, np.zeros(0, np.float32))
    return Verifier(one.spelt, one.taught, one.unrivalled, one.alone, untried)


def vocabulary_of(
    hmms: Mapping[str, WordHmm], spellings: Spellings | None = None, phones: Speech | None = None
) -> Vocabulary:
    """An entry for each taught word, on its own states; then one for each spelling, on those of `phones`."""
    counts = [hmm.states for hmm in hmms.values()]
    words, stay, tying = list(hmms), [hmm.stay for hmm in hmms.values()], None
    if phones and spellings is not None:
        first_of = {phone: sum(counts) + STATES_A_PHONE * place for place, phone in enumerate(phones.phones)}
        ways = [(word, way) for word, some in spellings.items() for way in some]
        spelt = [first_of[phone] + step for _, way in ways for phone in way for step in range(STATES_A_PHONE)]
        tying = np.array([*range(sum(counts)), *spelt], np.int32)
        words += [word for word, _ in ways]
        counts += [STATES_A_PHONE * len(way) for _, way in ways]
        stay.append(phones.vocabulary.stay)
    return Vocabulary(tuple(words), np.array(counts, np.int32), np.concatenate(stay, dtype=np.float32), tying)


def typed_speech(spellings: Spellings, *, light: bool = False) -> Speech:
    phones = phone_model()
    return replace(
        phones,
        vocabulary=vocabulary_of({}, spellings, phones),
        second_pass=None if light else phones.second_pass,
        verifiers={Use.AUDIO: bundled_verifier(Use.AUDIO, light=light)},
    )
