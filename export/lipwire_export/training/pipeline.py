"""`train`: from a manifest to a model, and the run folder that keeps it."""

import shutil
from collections import Counter, defaultdict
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
from lipwire.speakers.voices import Voices
from lipwire.text import words_of
from lipwire_export.data.background import BUNDLED_BACKGROUND, Background, load_background
from lipwire_export.data.clips import Clip, has_video, load_clips
from lipwire_export.expressions.teach import split_takes, teach_expressions
from lipwire_export.progress import Progress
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
    words = _check(grammar, takes, data, commands)
    shown, takes = split_takes(grammar.expressions, takes, data)
    background_files = [path for one in backgrounds for path in read_background(one)] or [BUNDLED_BACKGROUND]
    rng = np.random.default_rng(options.seed)
    takes = _enough(takes, rng)
    gated = any(intent.require_lips for intent in grammar.intents.values())
    filmed = options.lips and any(has_video(take) for take in takes if take.text)
    face = face_parts() if gated or filmed or shown else None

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
        model, trained = Model(grammar=grammar, face=face, provenance=provenance), None
        if words:
            progress.stage("Finding the words in the takes")
            lessons = prepare_lessons([clip for clip in clips if clip.words], words, rng, progress.warn)
            trained = SpeechTrainer(model, lessons, background, options, progress).train(
                scratch, run / "checkpoints"
            )
            model = replace(model, speech=trained.speech, face=face if gated or trained.speech.lips else None)
        if expressions:  # only now, so that calibrating the words does not watch for them
            model = replace(model, expressions=expressions, face=face)
        model = replace(model, voices=_enrol(clips, background if backgrounds else None, options, progress))
        if not (model.speech or model.expressions or model.voices):
            raise InputError(f"{data}: no take can be learnt from. Record them again.")
        save_model(model, run / TRAINED_MODEL, quantise=False)
    shutil.rmtree(run / "checkpoints", ignore_errors=True)
    return model


def export(run: Path, output: Path) -> None:
    if not (run / TRAINED_MODEL).is_file():
        raise InputError(f"{run}: is not a finished run. Give the folder that `lipwire train -o` wrote.")
    save_model(load_model(run / TRAINED_MODEL), output)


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


def _enrol(
    clips: Sequence[Clip], background: Background | None, options: Options, progress: Progress
) -> Voices | None:
    sounds = defaultdict(list)
    for clip in clips:
        if options.speakers and clip.take.speaker and clip.sound is not None:
            sounds[clip.take.speaker].append(clip.sound.astype(np.float32))
    if not sounds:
        return None
    from lipwire_export.speakers.enrol import enrol

    progress.stage("Enrolling the speakers")
    return enrol(sounds, background or (), options.clustering, options.seed)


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
