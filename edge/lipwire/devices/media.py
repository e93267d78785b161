"""Audio and video files as a stream's input, on one clock that starts with the earlier of the two tracks."""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from lipwire.arrays import Floats
from lipwire.devices.container import decode, open_container, picture_track, sound_track, unsupported
from lipwire.devices.soundtrack import mono_blocks
from lipwire.errors import InputError
from lipwire.inputs import SAMPLE_RATE, Gap, VideoFrame

if TYPE_CHECKING:
    from av.container import InputContainer

MAX_READ_HOURS = 4  # 0.9 GB of samples; `play` has no limit
_PIECE_S = 6  # about a sentence
MAX_JUMP_S = 3600  # a longer hole in the timestamps is damage


@dataclass(frozen=True, slots=True)
class MediaInfo:
    has_audio: bool
    has_video: bool


def probe(path: Path) -> MediaInfo:
    """Which tracks a file has. Cover art is not video."""
    with open_container(path) as container:
        return _tracks_of(path, container)


def read_audio(path: Path) -> Floats:
    """All the sound as float32 mono at 16 kHz, with zeros for holes. Empty if there is only video."""
    blocks, count = [], 0
    for piece in _sound(path):
        count += _samples_in(piece)
        if count > MAX_READ_HOURS * 3600 * SAMPLE_RATE:
            raise InputError(f"{path}: is longer than {MAX_READ_HOURS} hours. Split it into shorter files.")
        blocks.append(np.zeros(_samples_in(piece), np.float32) if isinstance(piece, Gap) else piece)
    return np.concatenate(blocks) if blocks else np.zeros(0, np.float32)


def read_loudest(path: Path, limit_s: float) -> Floats:
    """As `read_audio` without the holes, but of a file longer than `limit_s` only the loudest parts."""
    blocks = (piece for piece in _sound(path) if not isinstance(piece, Gap))
    pieces = enumerate(rechunk(blocks, _PIECE_S * SAMPLE_RATE))
    loudest = heapq.nlargest(math.ceil(limit_s / _PIECE_S), pieces, key=lambda pair: pair[1].var())
    return np.concatenate([np.zeros(0, np.float32), *(piece for _, piece in sorted(loudest))])


def rechunk(blocks: Iterable[Floats], length: int) -> Iterator[Floats]:
    """The same samples in pieces of `length`. The last two share what is left, so that neither is a scrap."""
    held = np.zeros(0, np.float32)
    for block in blocks:
        held = np.concatenate((held, block))
        while len(held) >= 2 * length:
            yield held[:length].copy()  # a view would keep the rest alive
            held = held[length:]
    if len(held):
        yield from np.array_split(held, math.ceil(len(held) / length))


def play(path: Path, *, audio: bool = True, video: bool = True) -> Iterator[Floats | VideoFrame | Gap]:
    """Sound and upright pictures in time order: each picture comes just before the sound of its own time.

    Gaps stand for any time without sound, so samples and gaps always add up to the clock, even with
    `audio` off. Each track has its own reader, so memory is bounded however the file is interleaved.
    """
    sound = _sound(path) if audio else iter(())
    held: Floats | Gap | None = None
    clock = 0  # in samples
    for picture in _pictures(path) if video else ():
        while (due := int(picture.time_s * SAMPLE_RATE) - clock) > 0:
            piece, held = _split(next(sound, Gap(due / SAMPLE_RATE)) if held is None else held, due)
            clock += _samples_in(piece)
            yield piece
        yield picture
    if held is not None:
        yield held
    yield from sound


def _samples_in(piece: Floats | Gap) -> int:
    return round(piece.duration_s * SAMPLE_RATE) if isinstance(piece, Gap) else len(piece)


def _split(piece: Floats | Gap, count: int) -> tuple[Floats | Gap, Floats | Gap | None]:
    excess = _samples_in(piece) - count
    if excess <= 0:
        return piece, None
    if isinstance(piece, Gap):
        return Gap(count / SAMPLE_RATE), Gap(excess / SAMPLE_RATE)
    return piece[:count], piece[count:]


def _tracks_of(path: Path, container: InputContainer) -> MediaInfo:
    info = MediaInfo(sound_track(container) is not None, picture_track(container) is not None)
    if not (info.has_audio or info.has_video):
        raise unsupported(path, "it has no sound or video")
    return info


def _origin_s(container: InputContainer) -> float | None:
    """Where the clock starts in a file with both tracks. A lone track starts at its own first frame."""
    tracks = (sound_track(container), picture_track(container))
    starts = [
        float(track.start_time * track.time_base)
        for track in tracks
        if track is not None and track.start_time is not None and track.time_base
    ]
    return min(starts) if len(starts) == 2 else None


def _check_jump(path: Path, jump_s: float) -> None:
    if jump_s > MAX_JUMP_S:
        raise unsupported(path, f"its timestamps jump by {jump_s:.0f} s")


def _sound(path: Path) -> Iterator[Floats | Gap]:
    with open_container(path) as container:
        _tracks_of(path, container)
        if (track := sound_track(container)) is None:
            return
        for piece in mono_blocks(path, decode(path, container, track), _origin_s(container)):
            if isinstance(piece, Gap):
                _check_jump(path, piece.duration_s)
            yield piece


def _pictures(path: Path) -> Iterator[VideoFrame]:
    with open_container(path) as container:
        if (track := picture_track(container)) is None:
            return
        from av.video.reformatter import VideoReformatter

        reformatter = VideoReformatter()  # a frame's own would set up its tables afresh each time
        origin_s, latest_s = _origin_s(container), -1.0
        stretch = min(max(float(track.sample_aspect_ratio or 1), 0.25), 4)  # some pixels are not square
        for index, frame in enumerate(decode(path, container, track)):
            stamp_s = index / float(track.guessed_rate or 25) if frame.time is None else frame.time
            if origin_s is None:
                origin_s = stamp_s
            time_s = max(stamp_s - origin_s, 0.0)
            if time_s <= latest_s:
                continue
            _check_jump(path, time_s - latest_s)
            latest_s = time_s
            image = reformatter.reformat(
                frame, max(round(frame.width * stretch), 1), format="bgr24", threads=1
            ).to_ndarray()
            upright = np.rot90(image, round(frame.rotation / 90))
            yield VideoFrame(np.ascontiguousarray(upright, np.uint8), time_s)
