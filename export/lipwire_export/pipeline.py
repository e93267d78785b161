"""`train`: from a manifest to a model, and the run folder that keeps it."""

import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from lipwire.errors import InputError
from lipwire.grammar.graph import compile_grammar
from lipwire.grammar.spec import Grammar, grammar_of_texts, read_grammar
from lipwire.model.file import load_model, save_model
from lipwire.model.schema import Model, Provenance
from lipwire.parts import face_parts
from lipwire.recordings.manifest import Take, read_background, read_takes
from lipwire.text import normalise, quoted, words_of
from lipwire_export.data.background import BUNDLED_BACKGROUND, load_background
from lipwire_export.data.clips import has_video, load_clips
from lipwire_export.evaluation.run_report import write_run_report
from lipwire_export.expressions.teach import split_takes, teach_expressions
from lipwire_export.progress import Progress
from lipwire_export.training.enrolment import enrol_clips, spelt_as_enrolled, without_speaker
from lipwire_export.training.lessons import prepare_lessons, require_words
from lipwire_export.training.options import Options
from lipwire_export.training.speech import SpeechTrainer

TRAINED_MODEL = "trained.lwm"  # at full precision
_MOST_TAKES_A_WORD = 400  # more would add time and memory, and little else
_MOST_TAKES_A_SPEAKER = 100


def train(
    data: Path,
    run: Path,
    commands: Path | None,
    backgrounds: Sequence[Path],
    options: Options,
    progress: Progress,
) -> Model:
    takes = read_takes(data, "train")
    grammar = read_grammar(commands) if commands else grammar_of_texts(take.text for take in takes)
    shown, takes = split_takes(grammar.expressions, takes, data)
    words = _check(grammar, takes, data, commands)
    background_files = [path for one in backgrounds for path in read_background(one)] or [BUNDLED_BACKGROUND]
    rng = np.random.default_rng(options.seed)
    takes = _enough(takes, rng)
    filmed = options.lips and any(has_video(take) for take in takes if take.text)
    face = face_parts() if grammar.requires_lips or filmed or shown else None

    with _scratch_in(run) as scratch:
        expressions = None
        if face and shown:
            progress.stage("Learning the expressions")
            expressions = teach_expressions(shown, takes, data, face, options.seed, progress.warn)
        progress.stage("Reading the takes")
        clips = load_clips(takes, face if filmed else None, progress.warn)
        progress.stage("Reading the background")
        background = load_background(background_files, scratch)
        provenance = Provenance(
            options.trainer, options.refinement, options.seed, len(clips) + sum(map(len, shown.values()))
        )
        model, lessons, trained = Model(grammar=grammar, face=face, provenance=provenance), None, None
        if words:
            progress.stage("Finding the words in the takes")
            spoken = [clip for clip in clips if clip.words]
            lessons = prepare_lessons(spoken, words, rng, progress.warn, light=options.light)
            trained = SpeechTrainer(model, lessons, background, options, progress).train(
                scratch, run / "checkpoints"
            )
            watches = grammar.requires_lips or trained.speech.lips
            model = replace(model, speech=trained.speech, face=face if watches else None)
        if expressions:  # only now, so that calibrating the words does not watch for them
            model = replace(model, expressions=expressions, face=face)
        model = replace(
            model, voices=enrol_clips(clips, background if backgrounds else None, options, progress)
        )
        if not (model.speech or model.expressions or model.voices):
            raise InputError(f"{data}: no take can be learnt from. Record them again.")
        save_model(model, run / TRAINED_MODEL, quantise=False)
        write_run_report(run, model, lessons, trained, progress)
    shutil.rmtree(run / "checkpoints", ignore_errors=True)
    return model


def export(run: Path, output: Path) -> None:
    save_model(load_model(_trained_model(run)), output)


def enrol(
    source: Path,
    data: Path | None,
    removed: Sequence[str],
    output: Path | None,
    options: Options,
    progress: Progress,
) -> Model:
    """Change the speakers of a run or a model file, in one step or not at all. The words stay as they are."""
    if data is None and not removed:
        raise InputError("there is nothing to change. Give recordings of someone to add, or --remove NAME.")
    if str(source) == "builtin" and output is None:
        raise InputError("builtin: cannot be changed in place. Name a new model with --output.")
    path = _trained_model(source) if source.is_dir() else source
    model = load_model(path)
    try:
        for name in dict.fromkeys([spelt_as_enrolled(name, model) for name in removed]):
            model = without_speaker(model, name)
    except InputError as error:
        raise InputError(f"{source}: {error}") from error
    if data:
        model = _with_speakers(model, data, options, progress)
    if not (model.speech or model.expressions or model.voices):
        raise InputError(f"{source}: would know nobody and no words. Delete it instead.")
    path = output or path
    save_model(model, path, quantise=path.name != TRAINED_MODEL)
    return model


def _with_speakers(model: Model, data: Path, options: Options, progress: Progress) -> Model:
    takes = [
        Take(take.path, spelt_as_enrolled(take.speaker, model), "", take.place)
        for take in read_takes(data, "train")
        if take.speaker and normalise(take.text) not in model.grammar.expressions
    ]
    if not takes:
        raise InputError(
            f"{data}: no row names a speaker. Give a manifest with its speaker column filled in."
        )
    progress.stage("Reading the takes")
    clips = load_clips(_enough(takes, np.random.default_rng(options.seed)), None, progress.warn)
    names, kept = {take.speaker for take in takes}, model.voices
    for name in names:  # or an old voice would hide that the new takes are useless
        kept = kept.without(name) if kept and name in kept.names else kept
    voices = enrol_clips(clips, None, options, progress, kept)
    if unheard := names.difference(voices.names if voices else ()):
        raise InputError(f"{data}: the takes of {quoted(min(unheard))} hold no speech. Record them again.")
    return replace(model, voices=voices)


def _trained_model(run: Path) -> Path:
    if not (run / TRAINED_MODEL).is_file():
        raise InputError(f"{run}: is not a finished run. Give the folder that `lipwire train -o` wrote.")
    return run / TRAINED_MODEL


def _check(grammar: Grammar, takes: Sequence[Take], data: Path, commands: Path | None) -> set[str]:
    """The grammar's words. Whatever the manifest alone shows to be wrong is refused before any slow work."""
    words = set(compile_grammar(grammar).words)
    try:
        require_words(words, {word for take in takes for word in words_of(take.text)})
    except InputError as error:
        raise InputError(f"{commands}: in {data} {error}") from error
    speakers = {take.speaker.casefold() for take in takes} - {""}
    for name, intent in grammar.intents.items():
        if unknown := [speaker for speaker in intent.speakers if speaker.casefold() not in speakers]:
            raise InputError(
                f"{commands}: intent {name!r} allows {unknown[0]!r}, who has no take in {data}. Add some."
            )
    if not (words or speakers or grammar.expressions):
        raise InputError(
            f"{data}: no row has a text or a speaker, so there is nothing to learn. Fill one in."
        )
    return words


def _enough(takes: Sequence[Take], rng: np.random.Generator) -> list[Take]:
    """The takes in their order, without those whose words and speaker all have plenty."""
    by_word, by_speaker, kept = Counter[str](), Counter[str](), []
    for index in rng.permutation(len(takes)):
        take, words = takes[index], words_of(takes[index].text)
        if any(by_word[word] < _MOST_TAKES_A_WORD for word in words):
            kept.append((index, take))
        elif take.speaker and by_speaker[take.speaker] < _MOST_TAKES_A_SPEAKER:
            kept.append((index, Take(take.path, take.speaker, "", take.place)))
        by_word.update(words)
        by_speaker[take.speaker] += 1
    return [take for _, take in sorted(kept, key=lambda pair: pair[0])]


@contextmanager
def _scratch_in(run: Path) -> Iterator[Path]:
    """Inside the run folder, since a board's /tmp is memory. A run that fails leaves only its checkpoints."""
    scratch, existed = run / ".scratch", run.exists()
    try:
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir(parents=True)
    except OSError as error:
        raise InputError(f"{run}: cannot be written ({error.strerror}). Choose another folder.") from error
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        if not existed and not any(run.iterdir()):
            run.rmdir()
