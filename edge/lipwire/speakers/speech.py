"""Which frames hold speech, so that the room between words is not scored as a voice."""

from collections.abc import Sequence

import numpy as np

from lipwire.arrays import Bools, Floats
from lipwire.speakers.bands import FRAMES_A_SECOND, band_powers

Spans = Sequence[tuple[float, float]]  # starts and ends, in seconds

_RANGE_DB = 28.0  # below the loud frames: weak consonants are within this, and most of a room's echo is not
_LEAST_RISE_DB = 3.0  # steady noise swings by less
_SMOOTHING_REACH_FRAMES = 2
_LOUD_FRAMES = 10  # about a short vowel: speech is measured from the level that this many reach
_KNOCK_FRAMES, _KNOCK_DB = 12, 20.0  # what is briefer than this, and this far above the rest, is no voice
_MARGIN_FRAMES = 6  # kept on either side: the network needs a little context
_WORD_SLACK_S = 0.1  # a word's weak start and end lie just outside the recognizer's span


def spoken_powers(samples: Floats, words: Spans = ()) -> Floats:
    """The band powers of the speech alone, and only of that in `words` if any are given."""
    powers = band_powers(samples)
    times_s = np.arange(len(powers)) / FRAMES_A_SECOND
    allowed = np.full(len(powers), not words)
    for start_s, end_s in words:
        allowed |= (times_s >= start_s - _WORD_SLACK_S) & (times_s < end_s + _WORD_SLACK_S)
    return powers[speech_frames(powers.sum(axis=1), _MARGIN_FRAMES, allowed)]


def speech_frames(levels: Floats, margin_frames: int, allowed: Bools | None = None) -> Bools:
    """Of frames with these powers, those that stand clear of the noise, and `margin_frames` around them."""
    allowed = np.ones(len(levels), bool) if allowed is None else allowed
    if allowed.sum() < _KNOCK_FRAMES + _LOUD_FRAMES:
        return np.zeros_like(allowed)
    levels_db = 10 * np.log10(_summed(levels, _SMOOTHING_REACH_FRAMES) + 1e-20)
    allowed = allowed & (levels_db <= np.sort(levels_db[allowed])[-_KNOCK_FRAMES] + _KNOCK_DB)
    loud_db, noise_db = np.sort(levels_db[allowed])[-_LOUD_FRAMES], np.percentile(levels_db, 10)
    least_db = max(loud_db - _RANGE_DB, noise_db + (loud_db - noise_db) / 4)
    clear = allowed & (levels_db >= least_db) & (loud_db - noise_db >= _LEAST_RISE_DB)
    speech: Bools = allowed & (_summed(clear.astype(np.float32), margin_frames) > 0)
    return speech


def _summed(values: Floats, reach: int) -> Floats:
    """Each value with its `reach` neighbours on either side."""
    return np.convolve(np.pad(values, reach, "edge"), np.ones(2 * reach + 1), "valid")
