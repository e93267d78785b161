"""Aligned takes, and the ways to augment them: hurried, joined, reversed, filmed again and made noisy."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lipwire.arrays import Floats, Ints
from lipwire.inputs import FRAME_S, FRAME_SAMPLES, HOP_SAMPLES, SAMPLE_RATE
from lipwire.vision.types import Mouth
from lipwire_export.data.augment import change_speed, roughen
from lipwire_export.data.background import Background
from lipwire_export.data.clips import Film
from lipwire_export.data.jitter import jitter
from lipwire_export.data.levels import speech_power

_FADE = np.linspace(0, 1, FRAME_SAMPLES // 2, dtype=np.float32)
_MOST_REST_PICTURES, _REST_PICTURE_S = 8, 0.25  # two seconds, the whole memory of the lips' mean
_SHED_SHARE = 0.25  # of copies lose every other picture, as in dim light or on a busy board
_LOWEST_SNR_DB = 0  # below this a copy teaches more of the noise than of the word
_LOWEST_SNR_WITH_LIPS_DB = -5  # with a camera, louder rooms are the point


@dataclass(frozen=True, eq=False)
class Cut:
    """Words said, and where. Frame 0 is the first sample; the film's times may run past both ends."""

    words: tuple[str, ...]
    spans: Ints  # (words, 2)
    states: Ints  # (frames,); -1 outside the words
    sound: Floats | None  # frames · 320 samples
    film: Film | None

    @property
    def start(self) -> int:
        return int(self.spans[0, 0])

    @property
    def stop(self) -> int:
        return int(self.spans[-1, 1])

    def window(self, start: int, stop: int) -> "Cut":
        """Frames `start` to `stop`, with silence wherever the cut does not reach."""
        sound = (
            None if self.sound is None else _slice(self.sound, start * FRAME_SAMPLES, stop * FRAME_SAMPLES, 0)
        )
        film = self.film and replace(self.film, times_s=self.film.times_s - start * FRAME_S)
        return Cut(self.words, self.spans - start, _slice(self.states, start, stop, -1), sound, film)

    def word(self, place: int) -> "Cut":
        alone = replace(self, words=self.words[place : place + 1], spans=self.spans[place : place + 1])
        return alone.window(alone.start, alone.stop)

    def at_speed(self, speed: float) -> "Cut":
        frames = int(len(self.states) / speed)
        source = ((np.arange(frames) + 0.5) * speed).astype(int)
        sound = self.sound
        if sound is not None:
            sound = _slice(change_speed(sound.astype(np.float32), speed), 0, frames * FRAME_SAMPLES, 0)
        film = self.film and replace(self.film, times_s=self.film.times_s / speed)
        return Cut(self.words, np.searchsorted(source, self.spans), self.states[source], sound, film)

    def inputs(self) -> Iterator[Floats | Mouth]:
        """As a stream is fed: each mouth just before the sound of its time."""
        sound, fed = np.zeros(0) if self.sound is None else self.sound, 0
        for mouth in self.film.mouths() if self.film else ():
            reached = max(int(mouth.time_s * SAMPLE_RATE) // HOP_SAMPLES * HOP_SAMPLES, fed)
            if reached > fed:
                yield sound[fed:reached]
            yield mouth
            fed = reached
        yield sound[fed:]


def _slice(array: Floats | Ints, start: int, stop: int, blank: int) -> np.ndarray:
    part = np.full(stop - start, blank, array.dtype)
    inside = array[max(start, 0) : max(stop, 0)]
    part[max(-start, 0) :][: len(inside)] = inside
    return part


def augmented(
    cut: Cut,
    margins: tuple[int, int],
    background: Background,
    rng: np.random.Generator,
    *,
    noisy: bool = True,
) -> Cut:
    """One random hearing and filming, with `margins` frames before and after the words."""
    before, after = margins
    cut = cut.window(cut.start - before * 6 // 5, cut.stop + after * 6 // 5)
    cut = cut.at_speed(float(np.exp(np.clip(rng.normal(0, 0.06), -0.14, 0.14))))
    cut = cut.window(cut.start - before, cut.stop + after)
    sound, film = cut.sound, cut.film
    if sound is not None and noisy:
        sound = roughen(
            sound, background, rng, lowest_snr_db=_LOWEST_SNR_WITH_LIPS_DB if film else _LOWEST_SNR_DB
        )
    if film:
        if rng.random() < _SHED_SHARE:
            film = film.every_other(int(rng.integers(2)))
        film, late_s = _after_a_rest(film, rng), rng.normal(0, 0.01)
        film = Film(jitter(film.crops.astype(np.float32), rng), film.times_s + late_s, film.qualities)
    return replace(cut, sound=sound, film=film)


def _after_a_rest(film: Film, rng: np.random.Generator) -> Film:
    """A live camera has watched the face for longer than a take has, so its running mean is slower."""
    earlier_s = np.arange(-int(rng.integers(_MOST_REST_PICTURES + 1)), 0) * _REST_PICTURE_S
    first = np.zeros(len(earlier_s), int)
    return Film.joined([Film(film.crops[first], film.times_s[0] + earlier_s, film.qualities[first]), film])


def join(parts: Sequence[Cut], rng: np.random.Generator, mean_pause_frames: float = 3) -> Cut:
    """One phrase from several cuts, at one level, with short pauses and half a second at each end."""
    pauses = [25, *(int(rng.exponential(mean_pause_frames)) for _ in parts[1:]), 25]
    starts = np.cumsum([len(part.states) + pause for part, pause in zip(parts, pauses[1:], strict=True)])
    frames, starts = pauses[0] + int(starts[-1]), pauses[0] + np.r_[0, starts[:-1]]
    placed = [_faded(part).window(-start, frames - start) for part, start in zip(parts, starts, strict=True)]
    sounds = [part.sound / speech_power(part.sound) ** 0.5 for part in placed if part.sound is not None]
    borders_s = np.r_[-np.inf, starts[1:] * FRAME_S, np.inf]
    films = [
        part.film.between(first_s, last_s)
        for part, first_s, last_s in zip(placed, borders_s[:-1], borders_s[1:], strict=True)
        if part.film
    ]
    return Cut(
        tuple(word for part in parts for word in part.words),
        np.concatenate([part.spans for part in placed]),
        np.max([part.states for part in placed], axis=0),
        0.05 * np.array(sounds, np.float32).sum(axis=0) if len(sounds) == len(parts) else None,
        Film.joined(films) if len(films) == len(parts) else None,
    )


def _faded(cut: Cut) -> Cut:
    if cut.sound is None:
        return cut
    sound = cut.sound.astype(np.float32)
    sound[: len(_FADE)] *= _FADE
    sound[-len(_FADE) :] *= _FADE[::-1]
    return replace(cut, sound=sound)


def backwards(cut: Cut) -> Cut:
    """The same voice, face and room, saying no word at all."""
    frames, film = len(cut.states), cut.film
    if film:
        film = Film(film.crops[::-1], frames * FRAME_S - film.times_s[::-1], film.qualities[::-1])
    sound = None if cut.sound is None else cut.sound[::-1]
    return Cut(cut.words, frames - cut.spans[::-1, ::-1], np.full(frames, -1), sound, film)
