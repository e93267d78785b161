"""Trained weights as the ONNX graphs that the board runs."""

import io
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from lipwire.features.lips import LipNetwork
from recipes.lips.corpus import CROP_SHAPE
from recipes.lips.networks import BANDS, PLANES, SHAPE_WIDTH, SPLICE_STEPS, LipReader


def graphs(weights: Path, without: str) -> tuple[LipNetwork, bytes]:
    """The lips' two graphs and the sound's, of the set that never saw the talkers `without`."""
    reader = LipReader.read(weights, without)
    picture = _graph(reader.picture, "planes", (1, PLANES, *CROP_SHAPE), ["shape"], None)
    motion = _graph(reader.motion, "shapes", (2, SPLICE_STEPS * SHAPE_WIDTH), ["features", "embeddings"], 0)
    return LipNetwork(picture, motion), _graph(reader.sound, "powers", (1, 50, BANDS), ["embeddings"], 1)


def _graph(
    network: torch.nn.Module, name: str, shape: tuple[int, ...], outputs: list[str], frames_axis: int | None
) -> bytes:
    file, axes = io.BytesIO(), {} if frames_axis is None else {frames_axis: "frames"}
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        torch.onnx.export(
            network.eval(),
            (torch.ones(shape),),
            file,
            input_names=[name],
            output_names=outputs,
            dynamic_axes=dict.fromkeys([name, *outputs], axes),
            opset_version=17,
            dynamo=False,
        )
    model = onnx.load_from_string(file.getvalue())
    # Half the bytes in the file. onnxruntime widens them once, as it loads.
    for tensor in model.graph.initializer:
        if len(tensor.dims) > 1:
            wide, half = tensor.name, f"{tensor.name}.half"
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float16), half))
            model.graph.node.insert(0, helper.make_node("Cast", [half], [wide], to=onnx.TensorProto.FLOAT))
    return model.SerializeToString()
