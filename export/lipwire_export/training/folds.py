"""Cross-validation, so that thresholds are set on takes that the models have not seen.

Each fold refits the emissions without a part of the takes and a few whole words, which then stand for the
words that nobody taught.
"""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from lipwire.grammar.graph import WordGraph, compile_grammar
from lipwire.inputs import Use
from lipwire.model.schema import Fusion, Model, Speech
from lipwire.recognition.evidence import BEFORE_FRAMES
from lipwire.recognition.recognizer import Recognizer
from lipwire.scoring.emissions import Emissions
from lipwire_export.data.background import Background
from lipwire_export.methods import LipFeatures
from lipwire_export.training.corpus import Corpus, Sense
from lipwire_export.training.fusion import average_fusion, fit_fusion
from lipwire_export.training.lessons import Lessons
from lipwire_export.training.scenes import (
    Scene,
    after_a_remark,
    backwards,
    join,
    restage,
    spoilt,
    with_its_past_twice,
)
from lipwire_export.training.streams import StreamFitter
from lipwire_export.training.trials import Kind, Outcome, as_exported, try_scene
from lipwire_export.workers import run_jobs

FOLDS = 4
_TRIAL_FRAMES = 12_000  # of words, in each fold
_TRIALS_A_FOLD = (150, 450)
_MOST_TRIALS_A_TAKE = 40
_UNKNOWN_SHARE = 0.25  # of a fold's takes, that have a word which it does not know
_SPOILT_SHARE = 0.3
_AFTER_FRAMES = 25
_REMARK_SHARE = 0.3


class Validation(NamedTuple):
    outcomes: dict[Use, list[Outcome]]
    fusion: Fusion | None


@dataclass(frozen=True)
class _Fold:
    held_out: list[int]
    unknown: list[str]
    commands: list[tuple[int, Scene]]  # each with its take
    seed: int


def cross_validate(
    model: Model,
    lessons: Lessons,
    corpus: Corpus,
    background: Background,
    lip_features: LipFeatures,
    seed: int,
) -> Validation:
    jobs = ((model, corpus, background, lip_features, fold) for fold in _folds(model, lessons, seed))
    results = list(run_jobs(_validate, jobs, local=True))
    return Validation(
        {use: [one for result in results for one in result.outcomes[use]] for use in results[0].outcomes},
        average_fusion([result.fusion for result in results if result.fusion]),
    )


def with_emissions(speech: Speech, emissions: dict[Sense, Emissions]) -> Speech:
    streams = {"sound": Sense.SOUND, "second_pass": Sense.ENCODER, "lips": Sense.LIPS}
    changed = {name: emissions[sense] for name, sense in streams.items() if sense in emissions}
    return replace(
        speech, **{name: replace(getattr(speech, name), emissions=new) for name, new in changed.items()}
    )


def fold_numbers(lessons: Lessons, folds: int, rng: np.random.Generator) -> list[int]:
    """For each take. With many speakers each stays in one fold; with few, each text is spread over all."""
    speakers = sorted({take.speaker for take in lessons.takes})
    if len(speakers) >= 2 * folds:
        places = dict(zip(speakers, rng.permutation(len(speakers)).tolist(), strict=True))
        return [places[take.speaker] % folds for take in lessons.takes]
    order = sorted(rng.permutation(len(lessons.takes)), key=lambda index: lessons.takes[index].text)
    return [int(place) % folds for place in np.argsort(order)]


def _folds(model: Model, lessons: Lessons, seed: int) -> Iterator[_Fold]:
    rng, graph = np.random.default_rng(seed), compile_grammar(model.grammar)
    numbers = fold_numbers(lessons, FOLDS, rng)
    words = [graph.words[index] for index in rng.permutation(len(graph.words))]
    for number in range(FOLDS):
        held_out = [take for take, fold in enumerate(numbers) if fold == number]
        commands = _commands(graph, lessons.scenes, held_out, rng)
        unknown: list[str] = []
        for word in words[number::FOLDS]:
            affected = np.mean([not {word, *unknown}.isdisjoint(scene.words) for _, scene in commands])
            if affected <= 1.4 * _UNKNOWN_SHARE:
                unknown.append(word)
        yield _Fold(held_out, unknown, commands, int(rng.integers(2**31)))


def _commands(
    graph: WordGraph, scenes: Sequence[Scene], held_out: Sequence[int], rng: np.random.Generator
) -> list[tuple[int, Scene]]:
    """Held-out takes that are whole commands, and for the rest of the grammar, their words joined up."""
    whole = [(take, scenes[take]) for take in held_out if _accepts(graph, scenes[take].words)]
    covered = {(word, len(scene.words)) for _, scene in whole for word in scene.words}
    places = defaultdict[str, list[tuple[int, int]]](list)
    for takes in (held_out, range(len(scenes))):  # a word with no held-out take must make do with a known one
        served = set(places)
        for take in takes:
            for place, word in enumerate(scenes[take].words):
                if word not in served:
                    places[word].append((take, place))
    sampler, joined = random.Random(int(rng.integers(2**31))), []
    for _ in range(max(len(whole), _TRIALS_A_FOLD[0] // 3)):
        phrase = graph.sample(sampler)[:12]
        is_new = any((word, len(phrase)) not in covered for word in phrase)
        if is_new and _accepts(graph, phrase) and (len(phrase) > 1 or not whole):
            picks = [sampler.choice(places[word]) for word in phrase]
            pace = rng.uniform(1, 1.15)  # words are shorter in a sentence than on their own
            joined.append(
                (picks[0][0], join([scenes[take].word(place).at_speed(pace) for take, place in picks], rng))
            )
    commands = whole + joined
    return [commands[index] for index in rng.permutation(len(commands))[: _TRIALS_A_FOLD[1]]]


def _accepts(graph: WordGraph, words: Sequence[str]) -> bool:
    try:
        graph.parse(words)
    except ValueError:
        return False
    return True


def _validate(
    model: Model, corpus: Corpus, background: Background, lip_features: LipFeatures, fold: _Fold
) -> Validation:
    assert model.speech
    rng, vocabulary = np.random.default_rng(fold.seed), model.speech.vocabulary
    unknown = [vocabulary.words.index(word) for word in fold.unknown]
    emissions = {
        sense: StreamFitter(
            corpus,
            sense,
            vocabulary,
            fold.seed,
            held_out=fold.held_out,
            unknown=unknown,
            lip_features=lip_features,
        ).emissions()
        for sense in corpus.raw
    }
    speech = with_emissions(model.speech, emissions)
    if speech.fusion:
        speech = replace(
            speech, fusion=fit_fusion(speech, [scene for _, scene in fold.commands], background, rng)
        )
    recognizer = Recognizer(as_exported(replace(model, speech=speech)), without=fold.unknown)

    mean_frames = np.mean([scene.stop - scene.start for _, scene in fold.commands])
    count = min(
        int(np.clip(_TRIAL_FRAMES / mean_frames, *_TRIALS_A_FOLD)), _MOST_TRIALS_A_TAKE * len(fold.commands)
    )
    outcomes: dict[Use, list[Outcome]] = {use: [] for use in speech.uses}
    for turn in range(count):
        take, scene = fold.commands[turn % len(fold.commands)]
        versions = [(Kind.COMMAND if set(fold.unknown).isdisjoint(scene.words) else Kind.UNTAUGHT, scene)]
        if rng.random() < _SPOILT_SHARE:
            versions.append((Kind.SPOILT, spoilt(scene, background, rng)))
        if Use.LIPS in outcomes:  # there is no background video, so this stands in for other talk
            versions.append((Kind.BACKGROUND, backwards(scene)))
        for kind, version in versions:
            preceded = after_a_remark(version, rng) if rng.random() < _REMARK_SHARE else version
            staged = with_its_past_twice(
                restage(preceded, (BEFORE_FRAMES // 2, _AFTER_FRAMES), background, rng)
            )
            for use in outcomes if kind is not Kind.BACKGROUND else [Use.LIPS]:
                if staged.film or use is Use.AUDIO:
                    outcomes[use].append(try_scene(recognizer, use, staged, kind, take))
    return Validation(outcomes, speech.fusion)
