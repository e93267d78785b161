"""The second pass's features: the first layers of a pretrained speech encoder, run by onnxruntime."""

import os

import numpy as np

from lipwire.arrays import Floats
from lipwire.errors import InputError
from lipwire.features.spectrum import WINDOW_SAMPLES, mel_filters, power_spectra
from lipwire.inputs import FRAME_SAMPLES

MEL_BANDS = 80
ENCODER_DIMENSIONS = 385
SILENCE_AXIS = -1  # the log odds that the nearest voice is not speaking
LONGEST_RUN_FRAMES = 200  # attention grows with the square of the length, so longer sounds go in parts
_RANGE_DECADES = 6.0
_FILTERS = mel_filters(MEL_BANDS)


def log_mels(samples: Floats) -> Floats:
    """(2·frames, 80) in Whisper's scaling, with the peak put where speech at an ordinary level has it."""
    spectra = power_spectra(np.pad(samples, WINDOW_SAMPLES // 2, "reflect"))
    decades = np.log10(spectra[: len(samples) // FRAME_SAMPLES * 2] @ _FILTERS + np.float32(1e-12))
    scaled: Floats = (np.maximum(decades - decades.max(), -_RANGE_DECADES) + 4.5) / 4
    return scaled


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

    def __call__(self, samples: Floats) -> Floats:
        """(frames, 385): one vector for each whole 20 ms of the samples, whatever their gain."""
        paired = log_mels(samples).reshape(-1, 2 * MEL_BANDS)
        parts = np.array_split(paired, -(-len(paired) // LONGEST_RUN_FRAMES))
        return np.concatenate([self.run(part.reshape(-1, MEL_BANDS)) for part in parts])

    def run(self, mels: Floats) -> Floats:
        """(2·frames, 80) to (frames, 385)."""
        encoded: Floats = self._session.run(None, {"log_mels": mels})[0]
        return encoded
