"""From a sound card's own samples to mono floats at 16 kHz."""

from typing import Literal, NamedTuple

import numpy as np

from lipwire.arrays import Floats, Ints
from lipwire.inputs import SAMPLE_RATE
from lipwire.intake import SoundIntake

# Bytes a sample, by ALSA's names, best first: quiet I2S microphones need their low bits.
SAMPLE_BYTES = {"S32_LE": 4, "S24_3LE": 3, "S24_LE": 4, "FLOAT_LE": 4, "S16_LE": 2, "U8": 1}
_SWITCH_RATIO = 10.0  # of power: two live channels never take turns, and an empty one is soon left
_POWER_MEMORY_S = 2.0
_ALIGNMENT_SAMPLES = 256
_SLIP_RATIO = 8  # a slip makes a quiet room 256 times as rough, and speech tens of times


class PcmFormat(NamedTuple):
    encoding: str = "S16_LE"
    rate_hz: int = SAMPLE_RATE
    channels: int = 1


class PcmDecoder:
    """Takes bytes in pieces of any size. One channel is kept: a mix with an empty one would lose 6 dB."""

    def __init__(self, pcm: PcmFormat, channel: int | Literal["auto"] = "auto") -> None:
        self._pcm = pcm
        self._frame_bytes = SAMPLE_BYTES[pcm.encoding] * pcm.channels
        self._rest = b""
        self._channel = 0 if channel == "auto" else channel
        # Past the first two, an array's channels may carry what the loudspeaker plays.
        self._powers = np.zeros(2) if channel == "auto" and pcm.channels > 1 else None
        self._intake = SoundIntake(pcm.rate_hz)

    def decode(self, data: bytes) -> Floats:
        data = self._rest + data
        whole = len(data) - len(data) % self._frame_bytes
        self._rest = data[whole:]
        frames = _to_floats(data[:whole], self._pcm.encoding).reshape(-1, self._pcm.channels)
        if self._powers is not None and len(frames):
            self._powers *= np.exp(-len(frames) / self._pcm.rate_hz / _POWER_MEMORY_S)
            self._powers += [len(frames) * frames[:, channel].var() for channel in (0, 1)]
            if self._powers[1 - self._channel] > _SWITCH_RATIO * self._powers[self._channel]:
                self._channel = 1 - self._channel
        return self._intake.resample(np.ascontiguousarray(frames[:, self._channel]))

    def drain(self) -> Floats:
        """What the resampler still holds, at the end of the sound."""
        return self._intake.drain()


class ByteAligner:
    """For S16_LE from a serial port or a network, where one lost byte would turn all that follows to noise.

    Read one byte out, the low bytes stand for the high ones, and neighbouring samples are far more unlike.
    """

    def __init__(self) -> None:
        self._rest = b""

    def aligned(self, data: bytes) -> bytes:
        """Whole samples."""
        data = self._rest + data
        head = data[: 2 * _ALIGNMENT_SAMPLES + 1]
        # Sound of 8 bits has no low bytes, and so would look smoother the wrong way.
        if len(head) > _ALIGNMENT_SAMPLES and head[::2].strip(b"\x00\x80"):
            slipped = _roughness(head) > _SLIP_RATIO * _roughness(head[1:]) > 0
            data = data[slipped:]
        whole = len(data) - len(data) % 2
        self._rest = data[whole:]
        return data[:whole]


def _roughness(data: bytes) -> int:
    samples = np.frombuffer(data, "<i2", len(data) // 2).astype(np.int32)
    return int(np.abs(samples[1:] - samples[:-1]).sum())


def _to_floats(data: bytes, encoding: str) -> Floats:
    match encoding:
        case "S16_LE":
            return _scaled(np.frombuffer(data, "<i2"), bits=16)
        case "U8":
            return _scaled(np.frombuffer(data, np.uint8), bits=8) - 1
        case "FLOAT_LE":
            floats: Floats = np.nan_to_num(np.frombuffer(data, "<f4")).clip(-1, 1)
            return floats
        case "S24_3LE":
            words = np.pad(np.frombuffer(data, np.uint8).reshape(-1, 3), [(0, 0), (1, 0)]).view("<i4")
        case "S24_LE":
            words = np.frombuffer(data, "<i4") << 8  # the top byte may be anything
        case _:
            words = np.frombuffer(data, "<i4")
    return _scaled(words, bits=32)


def _scaled(words: Ints, bits: int) -> Floats:
    floats: Floats = np.multiply(words, 2.0 ** (1 - bits), dtype=np.float32)
    return floats
