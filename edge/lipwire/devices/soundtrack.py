"""Decoded sound of any format, rate and channel count, as blocks of 16 kHz mono."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from lipwire.arrays import Floats
from lipwire.devices.container import unsupported
from lipwire.inputs import SAMPLE_RATE, Gap

if TYPE_CHECKING:
    from av import AudioFrame

BLOCK_S = 4
MIN_RATE, MAX_RATE = 4_000, 768_000
MAX_CHANNELS = 64
_MIN_GAP_S = 0.1  # containers round their timestamps; a smaller hole is not one
_MAX_AMPLITUDE = 2.0**31  # some programs write floats on an integer scale; beyond that is damage
_EMPTY_CHANNEL_POWER = 0.01  # relative to the loudest channel
_DTYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}


class _Run(NamedTuple):
    """What the frames of an unbroken stretch of sound have in common."""

    missing_s: float  # in all the holes before it
    rate: int
    channels: int
    format_name: str


def mono_blocks(path: Path, frames: Iterable[AudioFrame], origin_s: float | None) -> Iterator[Floats | Gap]:
    """The sound from `origin_s` on the file's clock, or else from its first sample."""
    reported_s = 0.0
    for run, members in groupby(_with_runs(frames, origin_s), key=lambda member: member[0]):
        if not (MIN_RATE <= run.rate <= MAX_RATE and 0 < run.channels <= MAX_CHANNELS):
            raise unsupported(path, f"{run.channels} channels at {run.rate} Hz")
        if missing := round((run.missing_s - reported_s) * SAMPLE_RATE):
            is_gap = missing >= _MIN_GAP_S * SAMPLE_RATE
            yield Gap(missing / SAMPLE_RATE) if is_gap else np.zeros(missing, np.float32)
        reported_s = run.missing_s
        blocks = _mixed(_blocks((frame for _, frame in members), run), run.channels)
        yield from (block for block in _resampled(blocks, run.rate) if len(block))


def _with_runs(frames: Iterable[AudioFrame], origin_s: float | None) -> Iterator[tuple[_Run, AudioFrame]]:
    expected_s, missing_s, tolerance_s = origin_s, 0.0, 0.0
    for frame in frames:
        time_s = (expected_s or 0.0) if frame.time is None else frame.time
        if expected_s is None:
            expected_s = time_s
        if time_s - expected_s > tolerance_s:
            missing_s += time_s - expected_s
            expected_s = time_s
        yield _Run(missing_s, frame.sample_rate, frame.layout.nb_channels, frame.format.name), frame
        expected_s += frame.samples / frame.sample_rate
        tolerance_s = _MIN_GAP_S  # only the start is placed exactly, to line up with the pictures


def _blocks(frames: Iterable[AudioFrame], run: _Run) -> Iterator[Floats]:
    """Blocks of shape (channels, samples), float32, with full scale at 1."""
    dtype = np.dtype(_DTYPES[run.format_name.removesuffix("p")])
    planar = run.format_name.endswith("p")
    pieces, count = [], 0
    for frame in frames:
        # Buffers, though not typed as such. From 8 channels on, PyAV adds planes that point anywhere.
        planes: Any = frame.planes[: run.channels]
        if planar:
            pieces.append(np.array([np.frombuffer(plane, dtype, frame.samples) for plane in planes]))
        else:
            packed = np.frombuffer(planes[0], dtype, frame.samples * run.channels)
            pieces.append(packed.reshape(-1, run.channels).T)
        count += frame.samples
        if count >= BLOCK_S * run.rate:
            yield _scaled(np.concatenate(pieces, axis=1))
            pieces, count = [], 0
    if pieces:
        yield _scaled(np.concatenate(pieces, axis=1))


def _scaled(raw: np.ndarray) -> Floats:
    if raw.dtype.kind == "f":
        return np.where(np.abs(raw) <= _MAX_AMPLITUDE, raw, 0).astype(np.float32, copy=False)  # NaN fails too
    samples = raw.astype(np.float32)
    samples *= 2.0 ** (1 - 8 * raw.itemsize)
    return samples - 1 if raw.dtype.kind == "u" else samples


def _mixed(blocks: Iterator[Floats], channels: int) -> Iterator[Floats]:
    """The mean of the channels, less any that is empty (6 dB lost) or wired in reverse (all lost)."""
    products = np.zeros((channels, channels))
    for block in blocks:
        if channels == 1:
            yield block[0]
            continue
        products += block @ block.T
        power = products.diagonal()
        loudest = np.argmax(power >= power.max() / 2)  # the first of near equals, so that the choice holds
        opposed = products[loudest] < -0.5 * np.sqrt(power * power[loudest])
        used = (power >= _EMPTY_CHANNEL_POWER * power[loudest]) & ~opposed
        yield (used / used.sum()).astype(np.float32) @ block


def _resampled(blocks: Iterator[Floats], rate: int) -> Iterator[Floats]:
    if rate == SAMPLE_RATE:
        yield from blocks
        return
    import soxr

    resampler = soxr.ResampleStream(rate, SAMPLE_RATE, num_channels=1)
    yield from map(resampler.resample_chunk, blocks)
    yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)
