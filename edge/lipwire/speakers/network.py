"""The network that sums up a stretch of speech as one vector, its voiceprint (a speaker embedding)."""

from typing import NamedTuple

import numpy as np

from lipwire.arrays import Floats
from lipwire.errors import InputError
from lipwire.onnx_session import open_session
from lipwire.speakers.bands import FRAMES_A_SECOND


class Embedding(NamedTuple):
    voiceprint: Floats  # (dimensions,), of unit length
    frames: Floats  # (frames, features), 50 a second: what the mixtures model
    length_s: float
    norm: float  # of the voiceprint as the network gave it: lower where it heard less of the voice


class Embedder:
    """Safe to share between threads."""

    def __init__(self, graph: bytes, shape: tuple[int, int]) -> None:
        """`shape` is the width of a voiceprint, and of a frame."""
        self._session = open_session(graph, "voiceprint network")
        if tuple(output.shape[-1] for output in self._session.get_outputs()) != shape:
            raise InputError("the model's voiceprint network does not fit its voices. Export it again.")

    def __call__(self, powers: Floats) -> Embedding:
        """Of band powers, whatever their gain."""
        voiceprint, frames = self._session.run(None, {"powers": powers / powers.max()})
        return Embedding(
            unit(voiceprint), frames, len(powers) / FRAMES_A_SECOND, float(np.linalg.norm(voiceprint))
        )


def unit(vectors: Floats) -> Floats:
    scaled: Floats = vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + np.float32(1e-9))
    return scaled
