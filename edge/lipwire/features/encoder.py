"""The two speech encoders, run by onnxruntime: one that streams, and one that hears a candidate whole."""

import numpy as np

from lipwire.arrays import Floats
from lipwire.errors import InputError
from lipwire.features.cepstra import LOOKAHEAD_FRAMES, SoundTrack
from lipwire.features.ring_buffer import RingBuffer
from lipwire.features.spectrum import WINDOW_SAMPLES, mel_filters, power_spectra
from lipwire.inputs import FRAME_SAMPLES
from lipwire.onnx_session import open_session

MEL_BANDS = 80
_RANGE_DECADES = 6.0  # below the peak; what lies deeper is the microphone's own noise or a codec's holes
_FILTERS = mel_filters(MEL_BANDS)


def log_mels(samples: Floats) -> Floats:
    """(2·frames, 80), about centred on 0, with the peak at one height whatever the gain."""
    spectra = power_spectra(np.pad(samples, WINDOW_SAMPLES // 2, "reflect"))
    decades = np.log10(spectra[: len(samples) // FRAME_SAMPLES * 2] @ _FILTERS + np.float32(1e-12))
    scaled: Floats = (np.maximum(decades - decades.max(), -_RANGE_DECADES) + 4.5) / 4
    return scaled


class Encoder:
    """The second pass's. Safe to share between threads."""

    def __init__(self, graph: bytes, longest_frames: int) -> None:
        self._session = open_session(graph, "speech encoder")
        self._longest_frames = longest_frames

    def __call__(self, samples: Floats) -> Floats:
        """(frames, any): one vector for each whole 20 ms of the samples."""
        paired = log_mels(samples).reshape(-1, 2 * MEL_BANDS)
        parts = np.array_split(paired, -(-len(paired) // self._longest_frames))
        runs = (
            self._session.run(None, {"log_mels": part.reshape(-1, MEL_BANDS)})[0][: len(part)]
            for part in parts
        )
        return np.concatenate(list(runs))


class StreamingEncoder:
    """The first pass's. Safe to share between threads, since each `EncodedTrack` keeps its own state."""

    def __init__(self, graph: bytes) -> None:
        self._session = open_session(graph, "streaming encoder")
        try:
            self.fresh_state = np.zeros(self._session.get_inputs()[1].shape, np.float32)
            self.blank = np.zeros(self._session.get_outputs()[0].shape[1], np.float32)
        except (IndexError, TypeError) as error:
            raise InputError("the model's streaming encoder is damaged. Export the model again.") from error

    def __call__(self, steps: Floats, state: Floats) -> tuple[Floats, Floats]:
        """The features (2·steps, any), and the state after them."""
        features, state = self._session.run(None, {"cepstra": steps, "state": state})
        return features, state


class EncodedTrack:
    """A sound track through the streaming encoder, which runs only when features are asked for."""

    def __init__(self, encoder: StreamingEncoder, sound: SoundTrack, keep_frames: int) -> None:
        self._encoder, self._sound = encoder, sound
        self._features = RingBuffer(keep_frames, encoder.blank)
        self.restart(0)

    def restart(self, frame: int) -> None:
        """Go on from that frame, the first of a step, as if nothing had come before it."""
        self._state: Floats = self._encoder.fresh_state
        self._features.skip(frame - self._features.end)

    def features(self, start: int, stop: int) -> Floats:
        """(frames, any). It encodes all the sound that has come, since one long run is the cheapest."""
        if stop + LOOKAHEAD_FRAMES > self._features.end:
            steps = self._sound.stacked(self._features.end, self._sound.ready_frames + LOOKAHEAD_FRAMES)
            features, self._state = self._encoder(steps, self._state)
            self._features.append(features)
        return self._features.read(start + LOOKAHEAD_FRAMES, stop + LOOKAHEAD_FRAMES)
