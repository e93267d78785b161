"""The second pass's features: the first layers of a pretrained speech encoder, run by onnxruntime."""

import os

import numpy as np

from lipwire.arrays import Floats
from lipwire.errors import InputError
from lipwire.features.spectrum import WINDOW_SAMPLES, mel_filters, power_spectra
from lipwire.inputs import FRAME_SAMPLES

MEL_BANDS = 80
ENCODER_DIMENSIONS = 384
LONGEST_RUN_FRAMES = 200  # attention grows with the square of the length, so longer sounds go in parts
_RANGE_DECADES = 6.0


class Encoder:
    """Safe to share between threads."""

    def __init__(self, graph: bytes) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read on import; the API's switch comes too late
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1  # idle threads would spin
        options.enable_cpu_mem_arena = options.enable_mem_pattern = False  # both keep memory per length
        options.log_severity_level = 4
        try:
            self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise InputError("the model's speech encoder is damaged. Export the model again.") from error
        self._filters = mel_filters(MEL_BANDS)

    def __call__(self, samples: Floats) -> Floats:
        """(frames, 384): one vector for each whole 20 ms of the samples, whatever their gain."""
        frames = len(samples) // FRAME_SAMPLES
        padded = np.pad(samples, WINDOW_SAMPLES // 2, "reflect")
        decades = np.log10(power_spectra(padded)[: 2 * frames] @ self._filters + np.float32(1e-12))
        # Whisper's scaling, with the peak put where speech at an ordinary level has it.
        scaled = (np.maximum(decades - decades.max(), -_RANGE_DECADES) + 4.5) / 4
        parts = np.array_split(scaled.reshape(frames, 2 * MEL_BANDS), -(-frames // LONGEST_RUN_FRAMES))
        return np.concatenate([self.run(part.reshape(-1, MEL_BANDS)) for part in parts])

    def run(self, log_mels: Floats) -> Floats:
        """(2·frames, 80) to (frames, 384)."""
        encoded: Floats = self._session.run(None, {"log_mels": log_mels})[0]
        return encoded
