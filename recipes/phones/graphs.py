"""The trained encoders as ONNX graphs, a byte a weight."""

import copy
import io
import warnings
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from onnxruntime.quantization import QuantType, quantize_dynamic
from torch import Tensor, nn

from lipwire.features.spectrum import cosine_basis
from lipwire.onnx_session import open_session
from recipes.phones.networks import STREAMING_BANDS, RescoringEncoder, StreamingEncoder

_CLIPPED_SHARE = 2e-5  # of the activations at each end; the rarest would take most of a byte's steps


class _Streaming(nn.Module):
    """From cepstra, which the board has anyway, and with the steps that each block remembers as its state."""

    def __init__(self, encoder: StreamingEncoder) -> None:
        super().__init__()
        self.encoder = encoder
        to_mels = np.kron(np.eye(4), np.linalg.inv(cosine_basis(STREAMING_BANDS, STREAMING_BANDS)))
        self.register_buffer("to_mels", torch.tensor(to_mels).float())

    def forward(self, cepstra: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        encoder, kept = self.encoder, []
        x = _through(encoder.enter, encoder.scaled(cepstra @ self.to_mels))
        # On a few steps, a gather and a sum cost a fraction of onnxruntime's grouped convolution.
        windows = torch.arange(cepstra.shape[0])[:, None] + torch.arange(encoder.KERNEL)
        for block, past in zip(encoder.blocks, state.split(encoder.KERNEL - 1), strict=True):
            known = torch.cat((past, x))
            kept.append(known[1 - encoder.KERNEL :])
            mixed = (known[windows] * block.mix.weight[:, 0].T.contiguous()).sum(1) + block.mix.bias
            x = x + _through(block.feed, mixed)
        return _through(encoder.leave, x).reshape(-1, encoder.DIMENSIONS), torch.cat(kept)


def _through(layers: nn.Sequential, x: Tensor) -> Tensor:
    """With products that export as MatMul, which can be quantised, rather than as Gemm."""
    for layer in layers:
        x = x @ layer.weight.T + layer.bias if isinstance(layer, nn.Linear) else layer(x)
    return x


class _Rescoring(nn.Module):
    def __init__(self, encoder: RescoringEncoder) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, log_mels: Tensor) -> Tensor:
        return self.encoder(log_mels[None])[0]


def _exported(module: nn.Module, inputs: dict[str, Tensor], outputs: list[str]) -> onnx.ModelProto:
    file, lengths = io.BytesIO(), {next(iter(inputs)): {0: "steps"}, outputs[0]: {0: "frames"}}
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        names = {"input_names": list(inputs), "output_names": outputs, "dynamic_axes": lengths}
        torch.onnx.export(
            module.eval(), tuple(inputs.values()), file, opset_version=17, dynamo=False, **names
        )
    return onnx.load_from_string(file.getvalue())


def _bare(graph: onnx.ModelProto) -> bytes:
    for node in graph.graph.node:
        node.name = node.doc_string = ""
    return graph.SerializeToString()


def _in_bytes(graph: onnx.ModelProto, exact: Sequence[str] = ()) -> onnx.ModelProto:
    with TemporaryDirectory() as scratch:
        # Seven bits, or the sums of processors without VNNI would saturate.
        options = {"per_channel": True, "reduce_range": True, "weight_type": QuantType.QInt8}
        quantize_dynamic(
            graph, path := Path(scratch, "graph.onnx"), ["MatMul"], nodes_to_exclude=list(exact), **options
        )
        return onnx.load(path)


def streaming_graph(encoder: StreamingEncoder, log_mels: Tensor) -> bytes:
    """Activations get fixed scales from these (batch, windows, 40), or they would depend on the blocks."""
    state = torch.zeros(encoder.BLOCKS * (encoder.KERNEL - 1), encoder.WIDTH)
    cepstra = (log_mels @ torch.tensor(cosine_basis(STREAMING_BANDS, STREAMING_BANDS))).reshape(
        -1, 4 * STREAMING_BANDS
    )
    graph = _exported(
        _Streaming(encoder), {"cepstra": cepstra[:3], "state": state}, ["features", "next_state"]
    )
    graph.graph.output[0].type.tensor_type.shape.dim[1].dim_value = encoder.DIMENSIONS
    # The cepstra and the energies span too wide a range for a byte.
    graph = _in_bytes(graph, [node.name for node in graph.graph.node if node.op_type == "MatMul"][:2])
    quantisers = [node for node in graph.graph.node if node.op_type == "DynamicQuantizeLinear"]
    probe = copy.deepcopy(graph)
    probe.graph.output.extend(onnx.ValueInfoProto(name=node.input[0]) for node in quantisers)
    inputs = {"cepstra": cepstra.numpy(), "state": state.numpy()}
    for node, values in zip(
        quantisers, open_session(probe.SerializeToString(), "probe").run(None, inputs)[2:], strict=True
    ):
        low, high = np.quantile(values, (_CLIPPED_SHARE, 1 - _CLIPPED_SHARE))
        scale = (high - low) / 255
        constants = zip((np.float32(scale), np.uint8(round(-low / scale))), node.output[1:], strict=True)
        graph.graph.initializer.extend(
            numpy_helper.from_array(np.array(value), name) for value, name in constants
        )
        node.op_type = "QuantizeLinear"
        node.input.extend(node.output[1:])
        del node.output[1:]
    return _bare(graph)


def rescoring_graph(encoder: RescoringEncoder) -> bytes:
    graph = _exported(_Rescoring(encoder), {"log_mels": torch.zeros(100, 80)}, ["features"])
    return _bare(_in_bytes(graph))
