"""Seconds of the tape as the second pass would hear them, each with what it should make of every frame."""

from typing import NamedTuple

import numpy as np
from encoder_targets import Tape

from lipwire.arrays import Bools, Floats, Ints
from lipwire.features.encoder import log_mels
from lipwire.inputs import FRAME_SAMPLES
from lipwire_export.data.augment import change_speed, mix, roughen
from lipwire_export.data.background import Background
from lipwire_export.data.noises import at_unit_power, recolour

_NOTHING = -1  # in place of a frame of the tape
_FADE = np.linspace(0, 1, FRAME_SAMPLES // 2, dtype=np.float32)


class Example(NamedTuple):
    mels: Floats  # (2·frames, 80)
    spoken: Bools  # (frames,): by the nearest voice. Talk well below it is no speech.
    targets: Floats  # (frames, 384)
    clean_mels: Floats  # (2·frames, 80), of that voice alone


def example(tape: Tape, background: Background, frames: int, rng: np.random.Generator) -> Example:
    speed = float(np.exp(rng.normal(0, 0.08)))
    slowness = rng.uniform(1, 1.6) if rng.random() < 0.4 else 1.0  # commands are slower than reading
    heard_frames = int(frames / slowness) + 1
    sources = _arrange(tape, int(heard_frames * speed) + 2, rng)
    heard = clean = change_speed(_play(tape, sources), speed)[: heard_frames * FRAME_SAMPLES]
    if rng.random() < 0.3:  # a far or muffled microphone
        heard = recolour(heard, 3, rng.normal(-1.5, 2.5), rng)
    if rng.random() < 0.2:
        talk = at_unit_power(background.excerpt(len(heard), rng, steady=False))
        heard = mix(heard, talk, rng.uniform(9, 20))
    heard = roughen(heard, background, rng, lowest_snr_db=2)
    sources = sources[((np.arange(frames) + 0.5) / slowness * speed).astype(int)]
    mels, clean_mels = (_slowed(log_mels(sound), slowness, 2 * frames) for sound in (heard, clean))
    return Example(mels, tape.spoken[sources] & (sources != _NOTHING), tape.targets[sources], clean_mels)


def _arrange(tape: Tape, frames: int, rng: np.random.Generator) -> Ints:
    """A word alone, a scrap of a sentence alone, or talk that runs on past one end or both."""
    before, after = (min(int(rng.integers(*limits)), frames // 3) for limits in ((6, 20), (6, 16)))
    kind = rng.random()
    if kind < 0.25:
        start, stop = tape.words[rng.integers(len(tape.words))]
        before = min(before, max(frames - (stop - start), 0))
        stop = min(stop, start + frames - before)
    else:
        before, after = before * (kind < 0.72), after * (kind < 0.62 or 0.72 < kind < 0.8)
        length = frames - before - after
        starts = rng.integers(tape.sentences[-1, 1] - length, size=3)
        start = max(starts, key=lambda start: min(tape.spoken[start : start + length].mean(), 0.5))
        stop = start + length
    sources = np.full(frames, _NOTHING)
    sources[before:][: stop - start] = np.arange(start, stop)
    return sources


def _play(tape: Tape, sources: Ints) -> Floats:
    first, last = np.flatnonzero(sources != _NOTHING)[[0, -1]]
    voice = tape.sound[sources[first] * FRAME_SAMPLES : (sources[last] + 1) * FRAME_SAMPLES].copy()
    voice[: len(_FADE)] *= _FADE
    voice[-len(_FADE) :] *= _FADE[::-1]
    return np.pad(voice, np.array([first, len(sources) - 1 - last]) * FRAME_SAMPLES)


def _slowed(mels: Floats, slowness: float, length: int) -> Floats:
    whole, part = np.divmod(np.minimum(np.arange(length) / slowness, len(mels) - 1.001), 1)
    earlier, later = mels[whole.astype(int)], mels[whole.astype(int) + 1]
    return earlier + (later - earlier) * part[:, None].astype(np.float32)
