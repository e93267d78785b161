"""The start of Whisper's encoder as an ONNX graph, built straight from its published weights."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open

from lipwire.arrays import Floats
from lipwire.features.encoder import ENCODER_DIMENSIONS, LONGEST_RUN_FRAMES, MEL_BANDS
from lipwire.model.codec import decode
from lipwire.parts import Part, fetch

LAYERS = 3
HEADS = 6
WIDTH = 384
BUNDLED_ADAPTER = Path(__file__).parents[1] / "bundled" / "encoder_adapter.msgpack"
_PREFIX = "model.encoder."


class Adapter(Struct, frozen=True, eq=False):
    """What fits the encoder to a second of noisy sound. scripts/adapt_encoder.py trains it."""

    changes: dict[str, tuple[Floats, Floats]]  # two matrices, whose product is added to the named weights
    silence: Floats  # (384, 1), from the last layer to the log odds that the nearest voice is silent
    silence_bias: Floats


def bundled_adapter() -> Adapter:
    return decode(BUNDLED_ADAPTER.read_bytes(), Adapter)


def whisper_weights() -> dict[str, Floats]:
    with safe_open(fetch(Part.SPEECH_ENCODER), "numpy") as file:
        names = [name for name in file.keys() if name.startswith(_PREFIX)]  # noqa: SIM118 (not a dict)
        return {name.removeprefix(_PREFIX): file.get_tensor(name) for name in names}


def build_encoder(adapter: Adapter, *, quantise: bool = True) -> bytes:
    """log_mels (2·frames, 80) to encoded (frames, 385)."""
    weights = whisper_weights()
    for name, (left, right) in adapter.changes.items():
        weights[name] += (left @ right).reshape(weights[name].shape)
    graph = _Graph(weights, quantise)
    hidden = graph.convolve(graph.convolve("log_mels", "conv1", stride=1), "conv2", stride=2)
    positions = graph.weights["embed_positions.weight"][:LONGEST_RUN_FRAMES]
    frames = graph.op("Shape", hidden, end=1)
    hidden = graph.op("Add", hidden, graph.op("Slice", positions, np.array([0]), frames))
    for layer in (f"layers.{index}." for index in range(LAYERS)):
        attended = graph.attend(graph.normalise(hidden, layer + "self_attn_layer_norm"), layer + "self_attn.")
        hidden = graph.op("Add", hidden, attended)
        wide = graph.dense(graph.normalise(hidden, layer + "final_layer_norm"), layer + "fc1")
        hidden = graph.op("Add", hidden, graph.dense(graph.op("Gelu", wide), layer + "fc2"))
    hidden = graph.op("LayerNormalization", hidden, np.ones(WIDTH, np.float32))
    silence = graph.op("Gemm", hidden, adapter.silence, adapter.silence_bias)
    return graph.serialise(graph.op("Concat", hidden, silence, axis=1))


class _Graph:
    """Collects nodes. Values are named by strings, and arrays become constants."""

    def __init__(self, weights: Mapping[str, Floats], quantise: bool) -> None:
        self.weights = weights
        self._quantise = quantise
        self._nodes: list[Any] = []
        self._constants: list[TensorProto] = []

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"v{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def _constant(self, array: Any) -> str:
        self._constants.append(numpy_helper.from_array(np.asarray(array), f"c{len(self._constants)}"))
        return self._constants[-1].name

    def affine(self, value: str, matrix: Floats, bias: Floats) -> str:
        if not self._quantise:
            return self.op("Add", self.op("MatMul", value, matrix), bias)
        # Weights stop at ±64: without VNNI, x86 sums pairs of products in 16 bits, and more would saturate.
        steps = np.abs(matrix).max(axis=0) / 64
        codes = np.rint(matrix / steps).astype(np.int8)
        return self.op("DynamicQuantizeMatMul", value, codes, steps, "", bias, domain="com.microsoft")

    def dense(self, value: str, name: str) -> str:
        matrix = self.weights[name + ".weight"].T
        return self.affine(value, matrix, self.weights.get(name + ".bias", np.zeros_like(matrix[0])))

    def convolve(self, value: str, name: str, stride: int) -> str:
        """A convolution three frames wide, as a matrix product so that it is quantised like the rest."""
        padded = self.op("Pad", value, np.array([1, 0, 1, 0]))
        taps = [
            self.op("Slice", padded, *np.array([[tap], [tap - 2 or 2**31], [0], [stride]]))
            for tap in range(3)
        ]
        matrix = self.weights[name + ".weight"].T.reshape(-1, WIDTH)
        return self.op(
            "Gelu", self.affine(self.op("Concat", *taps, axis=1), matrix, self.weights[name + ".bias"])
        )

    def normalise(self, value: str, name: str) -> str:
        return self.op(
            "LayerNormalization", value, self.weights[name + ".weight"], self.weights[name + ".bias"]
        )

    def attend(self, value: str, prefix: str) -> str:
        width = WIDTH // HEADS

        def heads(name: str, order: tuple[int, ...]) -> str:
            split = self.op("Reshape", self.dense(value, prefix + name), np.array([-1, HEADS, width]))
            return self.op("Transpose", split, perm=order)

        affinity = self.op("MatMul", heads("q_proj", (1, 0, 2)), heads("k_proj", (1, 2, 0)))
        attention = self.op("Softmax", self.op("Mul", affinity, np.float32(width**-0.5)))
        mixed = self.op("Transpose", self.op("MatMul", attention, heads("v_proj", (1, 0, 2))), perm=(1, 0, 2))
        return self.dense(self.op("Reshape", mixed, np.array([-1, WIDTH])), prefix + "out_proj")

    def serialise(self, output: str) -> bytes:
        graph = helper.make_graph(
            self._nodes,
            "whisper-tiny encoder, first layers",
            [helper.make_tensor_value_info("log_mels", TensorProto.FLOAT, ["windows", MEL_BANDS])],
            [helper.make_tensor_value_info(output, TensorProto.FLOAT, ["frames", ENCODER_DIMENSIONS])],
            self._constants,
        )
        operators = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
        return bytes(helper.make_model(graph, opset_imports=operators, ir_version=9).SerializeToString())
