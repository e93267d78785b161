"""The trained network as an ONNX graph, with one byte a weight."""

import io
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn

from lipwire.arrays import Floats
from lipwire.speakers.bands import BANDS
from recipes.voiceprint.network import EMBEDDING_DIMENSIONS, VoiceprintNetwork


class _OneUtterance(nn.Module):
    def __init__(self, weights: Path, centre: Floats, projection: Floats) -> None:
        super().__init__()
        self.network = VoiceprintNetwork()
        self.network.load_state_dict(torch.load(weights))
        self.centre, self.projection = (
            nn.Parameter(torch.tensor(one).float()) for one in (centre, projection)
        )

    def forward(self, powers: Tensor) -> tuple[Tensor, Tensor]:
        embeddings, frames = self.network(powers[None])
        return embeddings[0], (frames[0] - self.centre) @ self.projection


def graph_of(weights: Path, centre: Floats, projection: Floats) -> bytes:
    """Its frames are the TDNN's output, less `centre`, times `projection`."""
    network, file = _OneUtterance(weights, centre, projection).eval(), io.BytesIO()
    torch.onnx.export(
        network,
        (torch.rand(100, BANDS),),
        file,
        input_names=["powers"],
        output_names=["embedding", "frames"],
        dynamic_axes={"powers": {0: "length"}, "frames": {0: "half_length"}},
        opset_version=17,
        dynamo=False,
    )
    model = onnx.load_from_string(file.getvalue())
    for tensor in [one for one in model.graph.initializer if len(one.dims) > 1]:
        _store_as_bytes(model.graph, tensor)
    for output, width in zip(model.graph.output, (EMBEDDING_DIMENSIONS, projection.shape[1]), strict=True):
        output.type.tensor_type.shape.dim[-1].dim_value = width  # tracing leaves it open
    return model.SerializeToString()


def _store_as_bytes(graph: onnx.GraphProto, tensor: onnx.TensorProto) -> None:
    """onnxruntime folds the two nodes on loading, so the arithmetic stays in floats."""
    name, weights = tensor.name, numpy_helper.to_array(tensor)
    scales = np.abs(weights).max(axis=tuple(range(1, weights.ndim)), keepdims=True) / 127 + np.float32(1e-12)
    tensor.CopyFrom(numpy_helper.from_array(np.rint(weights / scales).astype(np.int8), f"{name}.bytes"))
    graph.initializer.append(numpy_helper.from_array(scales, f"{name}.scales"))
    graph.node.insert(0, helper.make_node("Mul", [f"{name}.floats", f"{name}.scales"], [name]))
    graph.node.insert(
        0, helper.make_node("Cast", [tensor.name], [f"{name}.floats"], to=onnx.TensorProto.FLOAT)
    )
