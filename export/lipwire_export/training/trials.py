"""Running the board's own `Stream` over staged takes and background, and keeping its evidence."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import chain

import numpy as np

from lipwire.arrays import Floats
from lipwire.inputs import FRAME_S, FRAME_SAMPLES, Use
from lipwire.model.file import dump_model, parse_model
from lipwire.model.schema import Model
from lipwire.recognition.judge import Trial
from lipwire.recognition.recognizer import Recognizer
from lipwire.vision.types import Mouth
from lipwire_export.data.augment import roughen
from lipwire_export.data.background import Background
from lipwire_export.data.clips import Film
from lipwire_export.data.levels import speech_power
from lipwire_export.training.scenes import Scene
from lipwire_export.word_errors import word_errors
from lipwire_export.workers import run_jobs

_PROGRAMME_LEVEL = 0.05


class Kind(Enum):
    COMMAND = auto()
    UNTAUGHT = auto()  # a real word that the model was not taught
    SPOILT = auto()  # a take with a part replaced
    BACKGROUND = auto()


@dataclass(frozen=True, slots=True)
class Outcome:
    kind: Kind
    source: int  # the take; for background, the sample of its store that the trial's frames count from
    trial: Trial | None  # None if the first pass proposed nothing
    said: tuple[str, ...] = ()
    heard: tuple[str, ...] = ()

    @property
    def right(self) -> bool:
        return self.kind is Kind.COMMAND and self.heard == self.said

    @property
    def nearly_right(self) -> bool:
        """A long sentence with a word wrong is still a command, and teaches nothing about rejection."""
        return self.kind is Kind.COMMAND and word_errors(self.said, self.heard) <= max(
            len(self.said) // 2 - 1, 0
        )

    @property
    def partly_heard(self) -> bool:
        """Some words were left out, but those that were heard are there: "stop" in "workshop, stop"."""
        rest = iter(self.said)
        return len(self.heard) < len(self.said) and all(word in rest for word in self.heard)


def as_exported(model: Model) -> Model:
    return parse_model(dump_model(model))


def listen(
    recognizer: Recognizer, use: Use, inputs: Iterable[Floats | Mouth], from_s: float = 0
) -> list[Trial]:
    trials: list[Trial] = []
    stream = recognizer.stream(use, video_offset_s=0.0, observer=trials.append)
    stream.ignore(from_s)
    for item in inputs:
        stream.feed(item)
    stream.finish()
    return trials


def try_scene(recognizer: Recognizer, use: Use, scene: Scene, kind: Kind, source: int) -> Outcome:
    """What became of the scene's words: the candidate that covers most of them."""

    def overlap(trial: Trial) -> int:
        path = trial.examination.path if trial.examination else trial.candidate
        return min(path.stop, scene.stop) - max(path.start, scene.start)

    trials = [
        trial
        for trial in listen(recognizer, use, scene.inputs(), max(scene.start * FRAME_S - 0.4, 0))
        if trial.use is use and overlap(trial) > 0
    ]
    best = max(trials, key=overlap, default=None)
    heard = recognizer.words(best.examination.path) if best and best.examination else ()
    return Outcome(kind, source, best, scene.words, heard)


def try_background(
    model: Model,
    use: Use,
    background: Background,
    seed: int,
    films: Sequence[Film] = (),
    *,
    roughened: bool = False,
) -> list[Outcome]:
    """Every candidate in the background. With lips in use, `films` play over it, in which nothing is said."""
    content = dump_model(model)
    jobs = ((content, use, batch, background, seed, films, roughened) for batch in background.batches())
    return list(chain.from_iterable(run_jobs(_try_clips, jobs, local=True)))


def _try_clips(
    content: bytes,
    use: Use,
    clips: Background,
    beds: Background,
    seed: int,
    films: Sequence[Film],
    roughened: bool,
) -> list[Outcome]:
    """The clips run on from each other at one level, as a programme does."""
    rng, sounds = np.random.default_rng((seed, clips.spans[0, 0])), []
    for sound in clips:
        whole = sound[: len(sound) // FRAME_SAMPLES * FRAME_SAMPLES]
        heard = roughen(whole, beds, rng, quiet_share=0) if roughened else whole
        sounds.append(heard * np.float32(_PROGRAMME_LEVEL / speech_power(heard) ** 0.5))
    firsts = np.cumsum([0, *map(len, sounds)])
    frames = int(firsts[-1]) // FRAME_SAMPLES
    film = _end_to_end(films, frames * FRAME_S, rng) if films else None
    scene = Scene((), np.zeros((0, 2), int), np.full(frames, -1), np.concatenate(sounds), film)
    origins = clips.spans[:, 0] - firsts[:-1]
    return [
        Outcome(
            Kind.BACKGROUND,
            int(origins[np.searchsorted(firsts[1:-1], trial.candidate.start * FRAME_SAMPLES, "right")]),
            trial,
        )
        for trial in listen(Recognizer(parse_model(content)), use, scene.inputs())
        if trial.use is use
    ]


def _end_to_end(films: Sequence[Film], duration_s: float, rng: np.random.Generator) -> Film:
    def draws() -> Iterator[Film]:
        reached_s = 0.0
        while reached_s < duration_s:
            film = films[int(rng.integers(len(films)))]
            yield (placed := replace(film, times_s=film.times_s - film.times_s[0] + reached_s))
            reached_s = placed.times_s[-1] + 2 * FRAME_S

    return Film.joined(list(draws()))
