"""A small network that sums up an utterance as one vector, its voiceprint, which noise moves little."""

from itertools import pairwise

import numpy as np
from msgspec import Struct

from lipwire.arrays import Floats
from lipwire.speakers.format_1.frames import CONTEXT_FEATURES, Utterance
from lipwire.speakers.network import unit


class Network(Struct, frozen=True, eq=False):
    """Rectified layers on each frame, pooled over time, and one last linear layer."""

    centre: Floats  # (CONTEXT_FEATURES,)
    scale: Floats  # (CONTEXT_FEATURES,)
    weights: tuple[Floats, ...]  # each (inputs, outputs)
    biases: tuple[Floats, ...]  # each (outputs,)

    def __post_init__(self) -> None:
        inputs = [(CONTEXT_FEATURES,), *(bias.shape for bias in self.biases)]
        if not self.weights or any(bias.ndim != 1 for bias in self.biases):
            raise ValueError("the speaker network has no proper layers")
        if self.centre.shape != inputs[0] or self.scale.shape != inputs[0]:
            raise ValueError("the speaker network does not fit its features")
        if [layer.shape for layer in self.weights] != [a + b for a, b in pairwise(inputs)]:
            raise ValueError("the speaker network's layers do not fit together")

    def activations(self, contexts: Floats) -> list[Floats]:
        """The standardised frames, and then each rectified layer's output."""
        layers: list[Floats] = [(contexts - self.centre) * self.scale]
        for weights, bias in zip(self.weights[:-1], self.biases[:-1], strict=True):
            layer = layers[-1] @ weights
            layer += bias
            layers.append(np.maximum(layer, 0, out=layer))
        return layers

    def embed(self, utterance: Utterance) -> Floats:
        """(views, width), which `voiceprint` joins."""
        pooled = np.array([pool(self.activations(view.contexts())[-1]) for view in utterance.views()])
        embedded: Floats = pooled @ self.weights[-1] + self.biases[-1]
        return embedded


def voiceprint(embedded: Floats) -> Floats:
    """(..., views, width) to unit vectors (..., views · width), in which every view counts the same."""
    return unit(unit(embedded).reshape(*embedded.shape[:-2], -1))


def pool(activations: Floats) -> Floats:
    """(..., frames, units) to (..., units). The root gives rare units as much say as common ones.

    The square favours how strongly a unit fires over how often, which depends more on the words.
    """
    pooled: Floats = (np.square(activations).mean(axis=-2) + np.float32(0.001)) ** 0.25
    return pooled
