"""Writing what was captured as ordinary media files: WAV, or Matroska when there are pictures."""

import io
import re
import wave
from collections.abc import Sequence
from fractions import Fraction
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lipwire.arrays import Floats
from lipwire.errors import InputError
from lipwire.files import make_folder, write_atomically
from lipwire.inputs import SAMPLE_RATE


class Jpeg(NamedTuple):
    """Pictures are held and stored as JPEG: a small board has no memory for raw ones, nor time for H.264."""

    content: bytes
    time_s: float
    width: int
    height: int


def wav_bytes(sound: Floats) -> bytes:
    content = io.BytesIO()
    with wave.open(content, "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, len(sound), "NONE", ""))
        file.writeframes(_pcm(sound))
    return content.getvalue()


def save_clip(folder: Path, sound: Floats, pictures: Sequence[Jpeg] = ()) -> Path:
    """Write the next numbered file in `folder`. Pictures' times count from the first sample."""
    content, suffix = (_mkv_bytes(sound, pictures), "mkv") if pictures else (wav_bytes(sound), "wav")
    make_folder(folder)
    taken = (int(path.stem) for path in folder.iterdir() if re.fullmatch("[0-9]+", path.stem))
    numbers = count(max(taken, default=0) + 1)
    while True:
        path = folder / f"{next(numbers):03}.{suffix}"
        try:
            path.touch(exist_ok=False)  # claims the name, should another recorder be at work
        except FileExistsError:
            continue
        except OSError as error:
            raise InputError(f"{path}: cannot be written ({error.strerror}). Check the disk.") from error
        try:
            write_atomically(path, content)
        except BaseException:
            path.unlink()
            raise
        return path


def _pcm(sound: Floats) -> bytes:
    return np.clip(np.round(sound * 32768), -32768, 32767).astype("<i2").tobytes()


def _mkv_bytes(sound: Floats, pictures: Sequence[Jpeg]) -> bytes:
    import av

    content = io.BytesIO()
    with av.open(content, "w", "matroska") as container:
        film = container.add_mux_stream("mjpeg", width=pictures[0].width, height=pictures[0].height)
        packets = [(picture.time_s, film, picture.content) for picture in pictures]
        if len(sound):
            track = container.add_stream("pcm_s16le", SAMPLE_RATE, layout="mono")
            for first in range(0, len(sound), block := SAMPLE_RATE // 10):
                packets.append((first / SAMPLE_RATE, track, _pcm(sound[first : first + block])))
        for time_s, stream, data in sorted(packets, key=lambda entry: entry[0]):
            packet = av.Packet(data)
            packet.stream, packet.time_base, packet.is_keyframe = stream, Fraction(1, 1000), True
            packet.pts = packet.dts = round(1000 * time_s)
            container.mux(packet)
    return content.getvalue()
