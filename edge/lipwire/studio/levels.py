"""Finding speech by its level above the room's, and judging whether a take's sound will do."""

from typing import NamedTuple

import numpy as np

from lipwire.arrays import Floats
from lipwire.inputs import FRAME_S, FRAME_SAMPLES, SAMPLE_RATE

_BAND_HZ = (150, 6000)  # above hum and rumble
_LOWEST_FLOOR_DB = -85.0  # a gated microphone idles at exact zeros
_ONSET_DB = 10.0  # above the room
_SUSTAIN_DB = 6.0
_RANGE_DB = 35.0  # whatever is further below the peak is breath or echo
_LEAST_LOUD_FRAMES = 5  # a knock or a key is shorter
_LEAST_PEAK_DB = -55.0  # lower still, 16 bits keep too little of it
_LEAST_MARGIN_DB = 15.0
_MOST_CLIPPED_SAMPLES = 16  # a millisecond


class Span(NamedTuple):
    start_s: float
    end_s: float


def levels_db(sound: Floats) -> Floats:
    """The level in the band of speech, below full scale, of each whole frame."""
    frames = sound[: len(sound) // FRAME_SAMPLES * FRAME_SAMPLES].reshape(-1, FRAME_SAMPLES)
    window = np.hanning(FRAME_SAMPLES)
    low, high = (hertz * FRAME_SAMPLES // SAMPLE_RATE for hertz in _BAND_HZ)
    powers = np.square(np.abs(np.fft.rfft(frames * window)[:, low:high])).sum(axis=1)
    levels: Floats = 10 * np.log10(2 * powers / FRAME_SAMPLES / np.square(window).sum() + 1e-12)
    return levels


def floor_db(levels: Floats) -> float:
    """The room's level, from a stretch of which at least a fifth is pauses."""
    return max(float(np.percentile(levels, 20)), _LOWEST_FLOOR_DB) if len(levels) else _LOWEST_FLOOR_DB


def find_speech(levels: Floats, room_db: float, pause_s: float) -> Span | None:
    """The first stretch of speech, which goes on through any silence shorter than `pause_s`."""
    sounding = np.flatnonzero(levels > max(room_db + _SUSTAIN_DB, levels.max(initial=-200) - _RANGE_DB))
    for run in np.split(sounding, np.flatnonzero(np.diff(sounding) * FRAME_S > pause_s) + 1):
        if np.count_nonzero(levels[run] > room_db + _ONSET_DB) >= _LEAST_LOUD_FRAMES:
            return Span(float(run[0] * FRAME_S), float((run[-1] + 1) * FRAME_S))
    return None


def sound_fault(sound: Floats, room_db: float) -> str | None:
    """What is wrong with a spoken take, and the cure."""
    peak_db = levels_db(sound).max(initial=-200)
    if np.count_nonzero(np.abs(sound) > 0.99) > _MOST_CLIPPED_SAMPLES:
        return "clipped: move back a little, or turn the microphone down"
    if peak_db < _LEAST_PEAK_DB:
        return "too quiet: come closer, or raise gain_db in board.toml"
    if peak_db < room_db + _LEAST_MARGIN_DB:
        return "too quiet for the room: come closer, or turn off what is making noise"
    return None
