"""`train`, `export` and `enrol`: from a manifest to a run, and from a run to the file for a board."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from lipwire.bundled import synchrony_model
from lipwire.errors import InputError
from lipwire.grammar.graph import compile_grammar
from lipwire.grammar.spec import Grammar, grammar_of_texts, read_grammar
from lipwire.model.file import load_model, save_model
from lipwire.model.schema import Model, Provenance
from lipwire.parts import face_parts
from lipwire.recordings.manifest import Take, read_background, read_takes
from lipwire.text import normalise, quoted, words_of
from lipwire_export.data.background import BUNDLED_BACKGROUND, load_background
from lipwire_export.data.clips import Clip, has_video, load_clips
from lipwire_export.data.seen import checksums
from lipwire_export.edits import Edits, edits_path, load_edits, reapply, save_edits
from lipwire_export.evaluation.held_out import held_out_trials, word_models
from lipwire_export.evaluation.run_report import write_run_report
from lipwire_export.expressions.teach import split_takes, teach_expressions
from lipwire_export.progress import Progress
from lipwire_export.runs import TRAINED_MODEL, Run
from lipwire_export.spelling import spell
from lipwire_export.training.alignment import align, require_words
from lipwire_export.training.enrolment import enrol_clips, spelt_as_enrolled, without_speaker
from lipwire_export.training.options import Options
from lipwire_export.training.phones import Spellings
from lipwire_export.training.speech import train_speech

_MOST_TAKES_A_WORD = 400  # more would add time and memory, and little else
_MOST_TAKES_A_SPEAKER = 100


def train(
    data: Path | None,
    folder: Path,
    commands: Path | None,
    backgrounds: Sequence[Path],
    options: Options,
    progress: Progress,
) -> Model:
    """With no `data`, every word is built from its spelling."""
    if not (data or commands):
        raise InputError("there is nothing to learn from. Give recordings, or --commands with typed ones.")
    run = Run(folder)
    run.begin()
    edits, listed = load_edits(run.model), read_takes(data, "train") if data else []
    grammar = read_grammar(commands) if commands else grammar_of_texts(take.text for take in listed)
    source = data or commands or folder
    shown, takes = split_takes(grammar.expressions, listed, source)
    words = set(compile_grammar(grammar).words)
    spellings = _spellings(grammar, words, takes, source, commands)
    named = {
        take.speaker for take in takes if options.speakers and normalise(take.speaker) not in edits.speakers
    }
    _check_allowed_speakers(grammar, [*named, *edits.enrolled], commands, edits, options)
    background_files = [path for one in backgrounds for path in read_background(one)] or [BUNDLED_BACKGROUND]
    rng = np.random.default_rng(options.seed)
    takes = _enough(takes, rng)
    filmed = options.lips and any(has_video(take) for take in takes if take.text)
    face = face_parts() if grammar.requires_lips or filmed or shown else None

    with run.scratch() as scratch:
        expressions = None
        if face and shown:
            progress.stage("Learning the expressions")
            expressions = teach_expressions(shown, takes, source, face, options.seed, progress.warn)
        progress.stage("Reading the takes")
        clips = load_clips(takes, face if filmed else None, progress.warn)
        progress.stage("Reading the background")
        background = load_background(background_files, scratch)
        provenance = Provenance(
            options.trainer, options.refinement, options.seed, len(clips) + sum(map(len, shown.values()))
        )
        model, aligned, trained = (
            Model(
                grammar=grammar,
                face=face,
                synchrony=synchrony_model() if face else None,
                provenance=provenance,
            ),
            None,
            None,
        )
        if words:
            if spoken := [clip for clip in clips if clip.words]:
                progress.stage("Finding the words in the takes")
                aligned = align(spoken, words, spellings, options.lip_features, rng, progress.warn)
            else:
                require_words(words, set(spellings))
            trained = train_speech(
                model, spellings, aligned, background, options, progress, run.words, run.checkpoints
            )
            model = replace(model, speech=trained.speech)
        if not (trained and (grammar.requires_lips or trained.speech.lips)):
            model = replace(model, face=None, synchrony=None)
        if expressions:  # only now, so that calibrating the words does not watch for them
            model = replace(model, expressions=expressions, face=face)
        model = replace(
            model, voices=enrol_clips(clips, background if backgrounds else None, options, progress)
        )
        model = reapply(edits, model, run.model, progress)
        _check_allowed_speakers(grammar, model.voices.names if model.voices else (), commands, edits, options)
        if not (model.speech or model.expressions or model.voices):
            raise InputError(f"{source}: no take can be learnt from. Record them again.")
        own_background = set(background_files) - {BUNDLED_BACKGROUND}
        model = replace(model, trained_on=checksums([*(take.path for take in takes), *own_background]))
        _save(model, run.model)
        learnt = trained and trained.learnt
        trials = held_out_trials(aligned, learnt.trials) if aligned and learnt else []
        technical = word_models(aligned, learnt.words) if aligned and learnt else {}
        write_run_report(run.folder, model, clips, trials, technical, progress)
    run.finish(commands, data, listed)
    return model


def export(
    folder: Path, output: Path, progress: Progress, commands: Path | None = None, *, stale: bool = False
) -> None:
    """`commands` is where to look for changes if the run does not say. `stale` exports in spite of them."""
    run = Run(folder)
    check_model_path(output)
    if output.resolve() == run.model.resolve():
        raise InputError(f"{output}: is the run's own model. Give another name.")
    model = load_model(run.finished_model())
    if not stale and (reason := run.why_stale(model.grammar, commands)):
        raise InputError(
            f"{folder}: holds an old model: {reason}. Train again, or add --stale to export it as it is."
        )
    model = reapply(load_edits(output).later_than(load_edits(run.model)), model, output, progress)
    if not (model.speech or model.expressions or model.voices):
        raise InputError(f"{edits_path(output)}: removes all the run's speakers. Delete it to undo that.")
    save_model(model, output.resolve())


def check_model_path(path: Path) -> None:
    """Before the slow work, and so that a slip never replaces a manifest or a recording."""
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"{path}: cannot hold the model. Give a .lwm file in a folder that exists.")
    if path.exists() and path.suffix.lower() != ".lwm":
        try:
            load_model(path)
        except InputError as error:
            raise InputError(
                f"{path}: is not a model, and would be replaced. Give a name that ends in .lwm."
            ) from error


def save_edited(model: Model, edits: Edits, path: Path) -> None:
    _save(model, path)
    save_edits(edits, path)


def _save(model: Model, path: Path) -> None:
    save_model(model, path.resolve(), quantise=path.name != TRAINED_MODEL)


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
    if output:
        check_model_path(output)
    path = Run(source).finished_model() if source.is_dir() else source
    model, edits = load_model(path), load_edits(path)
    removed = list(dict.fromkeys(spelt_as_enrolled(name, model) for name in removed))
    try:
        for name in removed:
            model = without_speaker(model, name)
    except InputError as error:
        raise InputError(f"{source}: {error}") from error
    model, clips = _with_speakers(model, data, options, progress) if data else (model, [])
    if not (model.speech or model.expressions or model.voices):
        raise InputError(f"{source}: would know nobody and no words. Delete it instead.")
    save_edited(model, edits.with_speakers(removed, clips, options), output or path)
    return model


def _with_speakers(
    model: Model, data: Path, options: Options, progress: Progress
) -> tuple[Model, list[Clip]]:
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
    return replace(model, voices=voices), clips


def _spellings(
    grammar: Grammar, words: set[str], takes: Sequence[Take], data: Path, commands: Path | None
) -> Spellings:
    """Whatever the grammar and the manifest alone show to be wrong is refused here, before any slow work."""
    spellings = spell(sorted(words), grammar.pronounce)
    if garbled := sorted(grammar.pronounce.keys() - spellings):
        raise InputError(
            f"{commands}: in 'pronounce': {quoted(garbled[0])} is respelt in a way that cannot be said. "
            'Write English words such as "lip wire", or phones such as "/L IH P/".'
        )
    try:
        require_words(words, {word for take in takes for word in words_of(take.text)} | spellings.keys())
    except InputError as error:
        raise InputError(f"{commands}: {error}") from error
    if not (words or grammar.expressions or any(take.speaker for take in takes)):
        raise InputError(
            f"{data}: no row has a text or a speaker, so there is nothing to learn. Fill one in."
        )
    return spellings


def _check_allowed_speakers(
    grammar: Grammar, enrolled: Sequence[str], commands: Path | None, edits: Edits, options: Options
) -> None:
    """An intent that allows someone whom the model does not know would reject them for ever."""
    known = set(map(normalise, enrolled))
    for name, intent in grammar.intents.items():
        for speaker in intent.speakers:
            if normalise(speaker) in known:
                continue
            if normalise(speaker) in edits.speakers:
                cause = "who was removed with `lipwire enrol`. Enrol them again"
            elif not options.speakers:
                cause = "but --no-speakers enrols nobody. Leave that option out"
            else:
                cause = "who has no take with speech in it. Add some"
            raise InputError(
                f"{commands}: intent {name!r} allows {speaker!r}, {cause}, or drop the name from `speakers`."
            )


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
