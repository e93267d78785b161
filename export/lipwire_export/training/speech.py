"""From a grammar, and any takes of its words, to a model's speech, stage by stage."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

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
from lipwire_export.training.examples import Examples, Modality, make_examples
from lipwire_export.training.fusion import EVEN, average_fusion, fit_fusion
from lipwire_export.training.options import Options
from lipwire_export.training.phones import (
    Spellings,
    bundled_verifier,
    phone_model,
    typed_speech,
    vocabulary_of,
)
from lipwire_export.training.trials import Trial, fold_numbers, try_background, try_takes
from lipwire_export.workers import run_jobs

FOLDS = 4
_NOISY_TRIALS, _MOST_COPIES = 300, 3  # in all, which measures a share to about two points; and of one take


class TrainedSpeech(NamedTuple):
    speech: Speech
    taught: TaughtWords | None
    trials: list[Trial]  # of held-out takes


def train_speech(
    model: Model,
    spellings: Spellings,
    aligned: Aligned | None,
    background: Background,
    options: Options,
    checkpoints: Path | None,
    progress: Progress,
) -> TrainedSpeech:
    """`model` has the grammar, and the face parts if lips are read."""
    taught: TaughtWords | None = None
    trials: list[Trial] = []
    if aligned is None:
        speech = typed_speech(spellings, light=options.light)
    else:
        progress.stage("Making noisy copies")
        examples = make_examples(aligned, background, options.seed, light=options.light)
        progress.stage("Training the words", total=len(aligned.vocabulary.words))
        trainer = WordTrainer(aligned, examples, options.lip_features)
        how = TrainerOptions(options.trainer, options.seed, options.steps)
        taught = trainer.refined(
            trainer.anneal(how, checkpoints, lambda _: progress.advance()), options.refinement
        )
        progress.stage("Trying held-out takes")
        trials, fusion = _cross_validate(model, spellings, aligned, examples, background, options)
        speech = assemble(taught, aligned, spellings, fusion)
    progress.stage("Listening to the background")
    return TrainedSpeech(
        _calibrated(replace(model, speech=speech), trials, background, progress), taught, trials
    )


def assemble(
    taught: TaughtWords, aligned: Aligned, spellings: Spellings, fusion: Fusion | None = None
) -> Speech:
    """A word keeps its spelling beside its taught chain, for guests, unless its takes sound otherwise."""
    phones, banks = phone_model(), taught.emissions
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
        search=phones.search,
        verifiers={use: bundled_verifier(use, light=light) for use in uses},
    )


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


def _cross_validate(
    model: Model,
    spellings: Spellings,
    aligned: Aligned,
    examples: Examples,
    background: Background,
    options: Options,
) -> tuple[list[Trial], Fusion | None]:
    """For the report and the lips' weight. The folds' models are quick: EM, and two Gaussians a state."""
    texts, rng = [" ".join(cut.words) for cut in aligned.cuts], np.random.default_rng(options.seed)
    numbers = np.array(fold_numbers([take.speaker for take in aligned.takes], texts, FOLDS, rng))
    copies = min(_NOISY_TRIALS / len(texts), _MOST_COPIES)
    jobs = []
    for number in np.unique(numbers).tolist():
        cuts = {take: aligned.cuts[take] for take in np.flatnonzero(numbers == number).tolist()}
        trainer = WordTrainer(aligned, examples, options.lip_features, cuts)
        annealed = trainer.anneal(TrainerOptions(Trainer.EM, options.seed), most_gaussians=2)
        speech = assemble(trainer.refined(annealed, Refinement.NONE), aligned, spellings)
        jobs.append((replace(model, speech=speech), cuts, texts, copies, background, (options.seed, number)))
    results = list(run_jobs(_try_fold, jobs, local=True))
    return [one for trials, _ in results for one in trials], average_fusion(
        [one for _, one in results if one]
    )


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
