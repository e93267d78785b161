"""Takes, decoded and checked. One that cannot be learnt from is named and left out."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from lipwire.arrays import Floats
from lipwire.devices.media import play, probe, read_loudest
from lipwire.errors import InputError
from lipwire.inputs import FRAME_S, SAMPLE_RATE, Gap, VideoFrame
from lipwire.recordings.manifest import Take
from lipwire.text import words_of
from lipwire.vision.types import NO_POINTS, FaceParts, Mouth
from lipwire_export.data.levels import frame_powers
from lipwire_export.workers import run_jobs

LONGEST_TAKE_S = 60.0  # of a take with words; a command may last 20 s
_LONGEST_VOICE_S = 600.0  # kept of a take with no words: enrolment uses no more of one speaker
_SHORTEST_WORD_S = 0.1
_SILENT_POWER = 1e-9  # -90 dB of full scale: the last bit of 16
_LEAST_RISE = 3.0  # the loudest frame over the quiet ones; steady noise stays below this
_MOST_CLIPPED_SHARE = 0.01


@dataclass(frozen=True, eq=False)
class Film:
    """The mouths of a clip."""

    crops: Floats  # (pictures, height, width), float16
    times_s: Floats
    qualities: Floats

    @staticmethod
    def joined(films: Sequence["Film"]) -> "Film":
        columns = zip(*((film.crops, film.times_s, film.qualities) for film in films), strict=True)
        return Film(*map(np.concatenate, columns))

    def between(self, first_s: float, last_s: float) -> "Film":
        kept = (self.times_s >= first_s) & (self.times_s < last_s)
        return Film(self.crops[kept], self.times_s[kept], self.qualities[kept])

    def every_other(self, first: int = 0) -> "Film":
        return Film(self.crops[first::2], self.times_s[first::2], self.qualities[first::2])

    def mouths(self) -> Iterator[Mouth]:
        for crop, time_s, quality in zip(
            self.crops, self.times_s.tolist(), self.qualities.tolist(), strict=True
        ):
            yield Mouth(time_s, crop.astype(np.float32), (0, 0, 0, 0), NO_POINTS, time_s, quality)


@dataclass(frozen=True, eq=False)
class Clip:
    take: Take
    sound: Floats | None  # float16; None if there is none to learn from
    film: Film | None

    @property
    def words(self) -> tuple[str, ...]:
        return words_of(self.take.text)


def has_video(take: Take) -> bool:
    try:
        return probe(take.path).has_video
    except InputError:  # `load_clips` reports it, with all the others
        return False


def load_clips(takes: Sequence[Take], face: FaceParts | None, warn: Callable[[str], None]) -> list[Clip]:
    """With `face`, the mouths too. Unreadable files are reported together."""
    clips, errors = [], []
    groups = [(takes[first : first + 20], face) for first in range(0, len(takes), 20)]
    for take, result in zip(
        takes, chain.from_iterable(run_jobs(_load_group, groups, local=True)), strict=True
    ):
        if isinstance(result, InputError):
            errors.append(f"{take.place}: {result}")
            continue
        clip, problems = result
        usable = clip.sound is not None or clip.film is not None
        if problems:
            warn(f"{name_of(take)} {' and '.join(problems)}.{'' if usable else ' It is left out.'}")
        clips += [clip] * usable
    if errors:
        raise InputError("\n".join(errors))
    return clips


def name_of(take: Take) -> str:
    return take.place if take.path.name in take.place else f"{take.place}: {take.path.name}"


def _load_group(takes: Sequence[Take], face: FaceParts | None) -> list[tuple[Clip, list[str]] | InputError]:
    results: list[tuple[Clip, list[str]] | InputError] = []
    for take in takes:
        try:
            results.append(_load(take, face if face and take.text and has_video(take) else None))
        except InputError as error:
            results.append(error)
    return results


def _load(take: Take, face: FaceParts | None) -> tuple[Clip, list[str]]:
    samples, mouths = _decode(take, face)
    shortest_s = _SHORTEST_WORD_S * max(len(words_of(take.text)), 1)
    problems = []
    sound_problem = _sound_problem(samples, shortest_s)
    film = None
    if len(mouths) > 1 and mouths[-1].time_s - mouths[0].time_s >= shortest_s:
        crops, times_s, qualities = zip(*((one.crop, one.time_s, one.quality) for one in mouths), strict=True)
        film = Film(np.array(crops, np.float16), np.array(times_s), np.array(qualities))
    elif face:
        problems.append("shows no mouth")
    if sound_problem and not film:
        problems.append(sound_problem)
    if not sound_problem and np.mean(np.abs(samples) > 0.99) > _MOST_CLIPPED_SHARE:
        problems.append("is clipped; a take at a lower gain would teach more")
    return Clip(take, None if sound_problem else samples.astype(np.float16), film), problems


def play_take(path: Path, *, video: bool) -> Iterator[Floats | VideoFrame]:
    """Its pictures, and its sound with zeros where it has none."""
    count = 0
    for item in play(path, video=video):
        if not isinstance(item, VideoFrame):
            length = round(item.duration_s * SAMPLE_RATE) if isinstance(item, Gap) else len(item)
            if (count := count + length) > LONGEST_TAKE_S * SAMPLE_RATE:
                raise InputError(f"{path}: lasts over {LONGEST_TAKE_S:.0f} s. Cut it into one take a file.")
        yield np.zeros(length, np.float32) if isinstance(item, Gap) else item


def _decode(take: Take, face: FaceParts | None) -> tuple[Floats, list[Mouth]]:
    if not take.text:  # a voice may be enrolled from a long recording
        return np.clip(read_loudest(take.path, _LONGEST_VOICE_S), -1, 1), []
    blocks, mouths = [np.zeros(0, np.float32)], []
    if face:
        from lipwire.vision.tracker import MouthTracker

        tracker = MouthTracker(face)
    for item in play_take(take.path, video=face is not None):
        if not isinstance(item, VideoFrame):
            blocks.append(item)
        elif (mouth := tracker.track(item)) and mouth.quality > 0:
            mouths.append(mouth)
    return np.clip(np.concatenate(blocks), -1, 1), mouths


def _sound_problem(samples: Floats, shortest_s: float) -> str | None:
    powers = frame_powers(samples)
    if len(powers) * FRAME_S < shortest_s:
        return "is too short"
    if powers.max() < max(_SILENT_POWER, _LEAST_RISE * np.percentile(powers, 10)):
        return "is silent"
    return None
