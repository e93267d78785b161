"""From a grammar, and any takes of its words, to a model's speech, stage by stage."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from lipwire.grammar.graph import WordGraph, compile_grammar
from lipwire.inputs import Use
from lipwire.model.schema import Fusion, LipModel, Model, Speech
from lipwire.text import quoted
from lipwire_export.data.background import Background
from lipwire_export.hmm.jobs import TrainerOptions
from lipwire_export.methods import Refinement, Trainer
from lipwire_export.progress import Progress
from lipwire_export.training.acoustic import TaughtWords, WordTrainer
from lipwire_export.training.alignment import Aligned
from lipwire_export.training.calibration import calibrated, quantiles
from lipwire_export.training.cuts import Cut
from lipwire_export.training.examples import Modality, make_examples
from lipwire_export.training.fusion import EVEN, average_fusion, fit_fusion
from lipwire_export.training.options import Options
from lipwire_export.training.phones import (
    Spellings,
    bundled_verifier,
    phone_model,
    typed_speech,
    vocabulary_of,
)
from lipwire_export.training.retraining import Learnt, WordStore
from lipwire_export.training.trials import Trial, fold_numbers, try_background, try_takes
from lipwire_export.workers import run_jobs

FOLDS = 4
_NOISY_TRIALS, _MOST_COPIES = 200, 3  # in all, which measures a share to about three points; and of one take
_MOST_HANDICAP_NATS = 4.0  # with which takes decide between words only where the spelling fits badly
_ENOUGH_PHRASES = 10  # of a word, to have met most kinds of neighbour


class TrainedSpeech(NamedTuple):
    speech: Speech
    learnt: Learnt | None


def train_speech(
    model: Model,
    spellings: Spellings,
    aligned: Aligned | None,
    background: Background,
    options: Options,
    progress: Progress,
    cache: Path | None = None,
    checkpoints: Path | None = None,
) -> TrainedSpeech:
    """`model` has the grammar, and the face parts if lips are read. A `cache` keeps the taught words."""
    learnt = None
    if aligned is None:
        speech = typed_speech(spellings, light=options.light)
    else:
        graph = compile_grammar(model.grammar)
        store = WordStore(cache, aligned, graph, background, options) if cache else None
        before = store.still_valid() if store else None
        learnt, fusion = _learn(model, spellings, aligned, background, options, before, checkpoints, progress)
        if store:
            store.save(learnt)
        speech = assemble(learnt.words, aligned, spellings, graph, fusion)
    progress.stage("Listening to the background")
    trials = learnt.trials if learnt else []
    return TrainedSpeech(_calibrated(replace(model, speech=speech), trials, background, progress), learnt)


def _learn(
    model: Model,
    spellings: Spellings,
    aligned: Aligned,
    background: Background,
    options: Options,
    before: Learnt | None,
    checkpoints: Path | None,
    progress: Progress,
) -> tuple[Learnt, Fusion | None]:
    """The words that were not learnt `before`, and the trials of their takes."""
    earlier = before.words if before else None
    words = set(aligned.vocabulary.words).difference(earlier.annealed if earlier else ())
    if before:
        progress.note(f"Keeping {len(before.words.annealed)} words as the last run learnt them.")
        if not words:
            return before, None
    progress.stage("Making noisy copies")
    graph = compile_grammar(model.grammar)
    examples = make_examples(
        aligned, background, options.seed, light=options.light, graph=graph, words=words if before else None
    )
    progress.stage("Training the words", total=len(words))
    trainer = WordTrainer(aligned, examples, options.lip_features, earlier=earlier)
    how = TrainerOptions(options.trainer, options.seed, options.steps)
    annealed = trainer.anneal(how, checkpoints, lambda _: progress.advance(), words=words)
    taught = trainer.refined(annealed, options.refinement)

    progress.stage("Trying held-out takes")
    texts, tried = [" ".join(cut.words) for cut in aligned.cuts], aligned.saying(words)
    rng = np.random.default_rng(options.seed)
    numbers = fold_numbers([take.speaker for take in aligned.takes], texts, FOLDS, rng)
    copies, jobs = min(_NOISY_TRIALS / len(texts), _MOST_COPIES), []
    for number in sorted({numbers[take] for take in tried}):
        cuts = {take: cut for take, cut in tried.items() if numbers[take] == number}
        # They serve only the report and the lips' weight, so they are quick: EM, and two Gaussians a state.
        trainer = WordTrainer(aligned, examples, options.lip_features, cuts, earlier)
        annealed = trainer.anneal(TrainerOptions(Trainer.EM, options.seed), words=words, most_gaussians=2)
        speech = assemble(trainer.refined(annealed, Refinement.NONE), aligned, spellings, graph)
        jobs.append((replace(model, speech=speech), cuts, texts, copies, background, (options.seed, number)))
    del examples, trainer  # which are most of the memory, and the trials need theirs
    results = list(run_jobs(_try_fold, jobs, local=True))
    trials = [one for some, _ in results for one in some]
    learnt = Learnt(taught, before.trials + trials, before.added) if before else Learnt(taught, trials)
    return learnt, average_fusion([one for _, one in results if one])


def assemble(
    taught: TaughtWords,
    aligned: Aligned,
    spellings: Spellings,
    graph: WordGraph,
    fusion: Fusion | None = None,
) -> Speech:
    """A word keeps its spelling beside its taught chain, for guests, unless its takes sound otherwise."""
    phones, banks = phone_model(), {one: taught.emissions(one) for one in taught.hmms}
    assert phones.first_pass and phones.second_pass
    hears, light = Modality.FIRST_PASS in banks, Modality.SECOND_PASS not in banks
    lips = LipModel(aligned.lip_front_end, banks[Modality.LIPS]) if aligned.lip_front_end else None
    fitting = {word: ways for word, ways in spellings.items() if word not in aligned.misspelt}
    uses = [use for use, has in ((Use.AUDIO, hears), (Use.LIPS, lips), (Use.BOTH, hears and lips)) if has]
    return Speech(
        vocabulary=vocabulary_of(next(iter(taught.hmms.values())), fitting, phones if hears else None),
        phones=phones.phones if hears else (),
        first_pass=replace(phones.first_pass, words=banks[Modality.FIRST_PASS]) if hears else None,
        second_pass=None if light else replace(phones.second_pass, words=banks[Modality.SECOND_PASS]),
        lips=lips,
        fusion=(fusion or EVEN) if hears and lips else None,
        search=replace(phones.search, taught_handicap=_handicap(aligned, graph)),
        verifiers={use: bundled_verifier(use, light=light) for use in uses},
    )


def _handicap(aligned: Aligned, graph: WordGraph) -> float:
    """Phones know how words run together. Takes know it only as far as they were of phrases."""
    if not graph.joins_words:
        return 0.0
    in_phrases = Counter(word for cut in aligned.cuts if len(cut.words) > 1 for word in cut.words)
    usual = float(np.median([in_phrases[word] for word in aligned.vocabulary.words]))
    return _MOST_HANDICAP_NATS * max(1 - usual / _ENOUGH_PHRASES, 0)


def _calibrated(model: Model, trials: Sequence[Trial], background: Background, progress: Progress) -> Speech:
    """There is no background video, so only the sound's threshold is tried against the budget."""
    assert model.speech
    verifiers = {}
    for use, verifier in model.speech.verifiers.items():
        scores = quantiles([one.score for one in trials if one.use is use and one.noisy])
        calibration = replace(verifier.calibration, held_out_scores=scores)
        if use is Use.AUDIO:
            heard = try_background(model, background)
            calibration = calibrated(calibration, [one.score for one in heard], background.hours)
            if calibration.false_alarms_seen > calibration.false_alarms_per_h * background.hours:
                worst = " ".join(max(heard, key=lambda one: one.score).texts)
                progress.warn(
                    f"the budget of {calibration.false_alarms_per_h:g} false alarm an hour is not met: "
                    f"the background fired {calibration.false_alarms_seen / background.hours:.1f} commands "
                    f"an hour, such as {quoted(worst)}. Add a wake phrase, use longer commands, "
                    "or take real commands out of the background."
                )
        verifiers[use] = replace(verifier, calibration=calibration)
    return replace(model.speech, verifiers=verifiers)


def _try_fold(
    model: Model,
    cuts: dict[int, Cut],
    texts: list[str],
    copies: float,
    background: Background,
    seed: tuple[int, int],
) -> tuple[list[Trial], Fusion | None]:
    assert model.speech
    rng = np.random.default_rng(seed)
    fusion = model.speech.fusion and fit_fusion(model.speech, list(cuts.values()), background, rng)
    model = replace(model, speech=replace(model.speech, fusion=fusion))
    return list(try_takes(model, cuts, texts, copies, background, rng)), fusion
