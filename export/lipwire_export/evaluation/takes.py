"""Test takes through the board's own `Stream`, each under every condition."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs

from lipwire.arrays import Floats
from lipwire.errors import InputError
from lipwire.events import Command, Event, Rejected, Wake
from lipwire.grammar.graph import compile_grammar
from lipwire.inputs import FRAME_S, FRAME_SAMPLES, SAMPLE_RATE, Gap, Use
from lipwire.model.file import dump_model, parse_model
from lipwire.model.schema import Model
from lipwire.recognition.recognizer import Recognizer
from lipwire.recognition.rescoring import Hypothesis
from lipwire.recordings.manifest import Take
from lipwire.speakers.voices import SpeakerNamer
from lipwire.text import words_of
from lipwire.vision.types import Mouth
from lipwire_export.data.augment import babble, mix, noise_bed
from lipwire_export.data.background import Background
from lipwire_export.data.levels import frame_powers
from lipwire_export.data.noises import at_unit_power, synthetic_noise
from lipwire_export.evaluation.conditions import Condition, Noise, View
from lipwire_export.evaluation.footage import read_footage
from lipwire_export.workers import run_jobs

LEAD_IN_S = 1.0
_TAIL_S = 0.8  # beyond the grammar's pause, so that it is never the end of the input that decides
_TAKES_A_JOB = 25
_BEDS: dict[Noise, Callable[[Background, int, np.random.Generator], Floats]] = {
    Noise.MIXED: noise_bed,
    Noise.BABBLE: babble,
    Noise.RECORDED: lambda source, length, rng: at_unit_power(source.excerpt(length, rng, steady=True)),
    Noise.SYNTHETIC: lambda _, length, rng: synthetic_noise(length, rng),
}


@dataclass(frozen=True, slots=True)
class Hearing:
    """What became of one take under one condition."""

    take: Take
    condition: Condition
    is_command: bool  # the text is a phrase of the grammar
    fired: tuple[str, ...] = ()  # the words of the wake and command events
    guess: tuple[str, ...] = ()  # the same, or else those of the longest rejection
    delay_s: float | None = None
    score: float = -np.inf  # the highest threshold at which the right words would have been accepted
    identified: bool = False  # the speaker was asked for,
    named: str | None = None  # and this was the answer

    @property
    def said(self) -> tuple[str, ...]:
        return words_of(self.take.text)

    @property
    def hit(self) -> bool:
        return self.is_command and self.fired == self.said


@dataclass(frozen=True)
class Staging:
    levels: Sequence[float | None]
    noise: Noise
    noise_source: Background | None  # None if every level is clean
    seed: int


def hear_takes(
    model: Model, takes: Sequence[tuple[Take, list[View]]], staging: Staging, on_take: Callable[[], None]
) -> list[Hearing]:
    """Each take comes with the views that it has the streams for."""
    content, hearings = dump_model(model), []
    jobs = (
        (content, takes[first : first + _TAKES_A_JOB], first, staging)
        for first in range(0, len(takes), _TAKES_A_JOB)
    )
    for group in run_jobs(_hear_group, jobs, local=True):
        for of_one_take in group:
            hearings += of_one_take
            on_take()
    return hearings


def _hear_group(
    content: bytes, takes: Sequence[tuple[Take, list[View]]], first: int, staging: Staging
) -> list[list[Hearing]]:
    stage = _Stage(parse_model(content), staging)
    return [list(stage.hear(take, views, number)) for number, (take, views) in enumerate(takes, first)]


class _Stage:
    def __init__(self, model: Model, staging: Staging) -> None:
        self._model, self._staging = model, staging
        self._recognizer = model.speech and Recognizer(_always_awake(model))
        self._namer = model.voices and SpeakerNamer(model.voices)
        self._graph = compile_grammar(model.grammar)

    def hear(self, take: Take, views: Sequence[View], number: int) -> Iterator[Hearing]:
        face = self._model.face if self._model.grammar.requires_lips or views != [View.AUDIO] else None
        try:
            footage = read_footage(take.path, face, cover=View.COVERED in views)
        except InputError as error:
            raise InputError(f"{take.place}: {error}") from error
        margins_s = np.array([LEAD_IN_S, self._model.grammar.pause_s + _TAIL_S])
        clean = np.pad(footage.sound, (margins_s * SAMPLE_RATE).astype(int))
        sounds, end_s = self._at_each_level(clean, number), _end_of_speech_s(clean)
        for view in views:
            seen = footage.covered_mouths if view is View.COVERED else footage.mouths
            mouths = [
                replace(one, time_s=one.time_s + LEAD_IN_S, points_time_s=one.points_time_s + LEAD_IN_S)
                for one in seen
            ]
            hearing = None
            for snr_db, sound in sounds.items():
                if hearing is None or view is not View.LIPS:  # lips alone hear no noise
                    blank = Hearing(take, Condition(view, None), self._is_command(take))
                    hearing = self._hear_once(blank, sound, mouths, end_s)
                yield replace(hearing, condition=Condition(view, snr_db))

    def _at_each_level(self, clean: Floats, number: int) -> dict[float | None, Floats]:
        """One bed serves every level and view, so that they differ in nothing else."""
        staging, rng = self._staging, np.random.default_rng((self._staging.seed, number))
        if staging.noise_source is None:
            return {None: clean}
        bed = _BEDS[staging.noise](staging.noise_source, len(clean), rng)
        return {snr_db: clean if snr_db is None else mix(clean, bed, snr_db) for snr_db in staging.levels}

    def _is_command(self, take: Take) -> bool:
        return self._graph.accepts(words_of(take.text))

    def _hear_once(self, blank: Hearing, sound: Floats, mouths: list[Mouth], end_s: float | None) -> Hearing:
        if not (self._recognizer and blank.said):
            assert self._namer
            return replace(blank, identified=True, named=self._namer.name(sound).speaker)
        use = blank.condition.view.use
        events, hypotheses = _stream(self._recognizer, use, sound, mouths)
        fired = [event for event in events if isinstance(event, Wake | Command)]
        words = tuple(word.text for event in fired for word in event.words)
        guesses = [words_of(event.text) for event in events if isinstance(event, Rejected)]
        scores = [one.score for one in hypotheses if one.texts == blank.said]
        hearing = replace(
            blank,
            fired=words,
            guess=words or max(guesses, key=len, default=()),
            score=max(scores, default=-np.inf),
        )
        if not fired:
            return hearing
        last = fired[-1]
        return replace(
            hearing,
            delay_s=last.decided_s - (end_s or last.end_s),
            identified=self._namer is not None and use is not Use.LIPS,
            named=last.speaker,
        )


def _always_awake(model: Model) -> Model:
    """A take of a command seldom begins with the wake word."""
    intents = {name: structs.replace(one, needs_wake=False) for name, one in model.grammar.intents.items()}
    return structs.replace(model, grammar=structs.replace(model.grammar, intents=intents))


def _stream(
    recognizer: Recognizer, use: Use, sound: Floats, mouths: Sequence[Mouth]
) -> tuple[list[Event], list[Hypothesis]]:
    events: list[Event] = []
    hypotheses: list[Hypothesis] = []
    stream, fed = recognizer.stream(use, observer=hypotheses.append), 0
    cues = [*((round(mouth.time_s * SAMPLE_RATE), mouth) for mouth in mouths), (len(sound), None)]
    for reached, mouth in cues:
        piece, fed = sound[fed:reached], max(reached, fed)
        events += stream.feed(Gap(len(piece) / SAMPLE_RATE) if use is Use.LIPS else piece)
        events += stream.feed(mouth) if mouth else stream.finish()
    return events, hypotheses


def _end_of_speech_s(sound: Floats) -> float | None:
    """The last sound within 20 dB of the peak. None if the clip is silent."""
    if not sound[: len(sound) // FRAME_SAMPLES * FRAME_SAMPLES].any():
        return None
    powers = frame_powers(sound)
    return float(np.flatnonzero(powers >= powers.max() / 100)[-1] + 1) * FRAME_S
