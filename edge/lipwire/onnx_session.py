"""The one way that a model's networks are opened."""

import os
from typing import Any

from lipwire.errors import InputError


def open_session(graph: bytes, what: str) -> Any:
    """An onnxruntime session, which threads may share. `what` names the network if it is damaged."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read on import; the API's switch comes too late
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1  # idle threads would spin
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False  # both keep memory per length
    options.log_severity_level = 4
    try:
        return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise InputError(f"the model's {what} is damaged. Export the model again.") from error
