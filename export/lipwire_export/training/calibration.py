"""Fitting a verifier to what became of held-out takes and of the background."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from lipwire.arrays import Floats
from lipwire.inputs import Use
from lipwire.model.verifier import Calibration, Logistic, Verifier
from lipwire.recognition.clues import names, places
from lipwire.recognition.judge import Examination, odds_clues
from lipwire_export.training.classifiers import (
    PARTS,
    always,
    as_good_as,
    fit_and_cross_validate,
    fit_logistic,
    no_ceilings,
)
from lipwire_export.training.taught import fit_taught
from lipwire_export.training.thresholds import TAIL_EVENTS, bearable_budget, calibration_of
from lipwire_export.training.trials import Kind, Outcome

_LOOKS_PER_H = 700  # candidates in continuous talk that the second pass may be shown
_GATE_MISS_SHARE = 0.002
_FREE_SHARE, _MOST_FREE_LOG_ODDS = 0.005, 3.0
_SHORT_BACKGROUND_H, _UNPROVEN_SHARE = 0.5, 0.05
_AMBIGUOUS_SHARE = 0.015  # the share that may be lost as too close to call
_LEAD_RANGE_NATS = (0.5, 8.0)
_QUANTILES = np.linspace(0.0025, 0.9975, 200)
_MISSED = -1000.0
_FAIR_FIT_QUANTILE, _LONG_QUANTILE = 0.25, 0.85
_FAIR_LIGHT_FIT_QUANTILE = 0.7  # with no encoder to hear the same voice beside a word, fit must do more


def gate_only(gate: Logistic) -> Verifier:
    """A verifier that examines what `gate` lets through, and accepts nothing."""
    never = Calibration(1.0, 1.0, 0.0, 1.0, 0, np.zeros(1, np.float32))
    return Verifier(gate, always(0.0), always(0.0), never, 0.0, always(0.0))


def fit_gate(held_out: Sequence[Outcome], background: Sequence[Outcome], hours: float) -> Logistic:
    """Lets through nearly every command, as far as the CPU budget allows."""
    commands = [one.trial.glance for one in held_out if one.trial and one.nearly_right]
    others = [one.trial.glance for one in background if one.trial]
    if not commands or len(others) < _LOOKS_PER_H * hours / 4:
        return always(10.0)
    gate = fit_logistic(np.array(commands + others), np.arange(len(commands + others)) < len(commands))
    ranked = np.sort(gate(np.array(others)))[::-1]
    affordable, free = (
        ranked[min(int(_LOOKS_PER_H * hours * share), len(ranked) - 1)] for share in (1, 0.25)
    )
    threshold = np.clip(np.quantile(gate(np.array(commands)), _GATE_MISS_SHARE) - 1, affordable, free)
    return replace(gate, bias=gate.bias - float(threshold))


def fit_verifier(
    use: Use, gate: Logistic, outcomes: Sequence[Outcome], hours: float, hearings: int, per_h: float
) -> Verifier:
    """From the outcomes of held-out takes and of the background."""
    pairs = [(one, found) for one in outcomes if (found := _examination(one, gate))]
    examined, clues = [one for one, _ in pairs], np.array([found.clues for _, found in pairs])
    leads = np.array([found.lead for _, found in pairs])
    right, command = np.array([(one.right, one.nearly_right) for one in examined]).T
    background = np.array([one.kind is Kind.BACKGROUND for one in examined])

    parts = np.unique([one.source for one in examined], return_inverse=True)[1] % PARTS
    if background.sum() >= TAIL_EVENTS:
        ceilings = _ceilings(use, clues[command])
        addressed, scores = fit_and_cross_validate(clues, command, command | background, parts, ceilings)
    else:  # long phrases are hardly ever proposed by mistake
        addressed = as_good_as(clues[command])
        scores = addressed(clues)
    commands = sum(one.kind is Kind.COMMAND for one in outcomes)
    tried_words = any(one.kind is Kind.UNTAUGHT for one in examined)
    # An easy background is no reason to let in what is far below every command, least of all when it is
    # short and no other word was tried, for then nothing hard has been met.
    unproven = use is Use.AUDIO and hours < _SHORT_BACKGROUND_H and not tried_words
    share = _UNPROVEN_SHARE if unproven else _FREE_SHARE
    free = min(float(np.quantile(scores[command], share)) - 1, _MOST_FREE_LOG_ODDS)
    fires = scores >= free
    for _ in range(2):  # each of the two thresholds depends on what the other lets through
        taught = fit_taught(use, examined, clues, fires, lost_share=1 - (command & fires).sum() / commands)
        threats = scores[background]
        if tried_words:  # or `taught` has seen too little to lean on
            # What is unlike the words cannot fire. It stays in the tail, marked down, to keep that smooth.
            threats = threats + np.minimum(taught(clues[background]), 0)
        budget = bearable_budget(threats, scores[command], hearings * hours, per_h)
        calibration = calibration_of(threats, hours, budget, np.zeros(1), hearings, least=free)
        fires = scores >= calibration.threshold
    least_lead = float(np.clip(np.quantile(leads[command], _AMBIGUOUS_SHARE), *_LEAD_RANGE_NATS))

    passes = command & (taught(clues) >= 0) & (leads >= least_lead)
    missed = commands - passes.sum()
    held_out = np.quantile(np.r_[scores[passes], np.full(missed, _MISSED)], _QUANTILES, method="nearest")
    calibration = replace(calibration, held_out_scores=held_out.astype(np.float32))
    confidence = fit_logistic(odds_clues(scores, taught(clues), leads), right)
    return Verifier(gate, addressed, taught, calibration, least_lead, confidence)


def _ceilings(use: Use, commands: Floats) -> Floats:
    ceilings = no_ceilings(commands)
    # Talk says the very words too, so past a fair fit a better one must not outweigh the surroundings.
    fits = places(use, "outline.fit", "outline.sureness", "mean.*", "worst.*")
    fair = _FAIR_LIGHT_FIT_QUANTILE if commands.shape[1] == len(names(use)) else _FAIR_FIT_QUANTILE
    ceilings[fits] = np.quantile(commands[:, fits], fair, axis=0)
    # False candidates in training are short, so length unchecked would come to vouch for any long murmur.
    lengths = places(use, "outline.slowness", "outline.log_frames")
    ceilings[lengths] = np.quantile(commands[:, lengths], _LONG_QUANTILE, axis=0)
    return ceilings


def _examination(outcome: Outcome, gate: Logistic) -> Examination | None:
    return outcome.trial.examination if outcome.trial and gate(outcome.trial.glance) >= 0 else None
