"""Playing the background to a model, to give it a verifier for each way that it can be used."""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from lipwire.errors import InputError
from lipwire.inputs import FRAME_S, SAMPLE_RATE, Use
from lipwire.model.schema import Model, Speech
from lipwire.model.verifier import Logistic, Verifier
from lipwire.recognition.judge import LEAD_IN_FRAMES
from lipwire_export.data.background import Background
from lipwire_export.training.calibration import fit_gate, fit_verifier, gate_only
from lipwire_export.training.classifiers import always
from lipwire_export.training.scenes import Scene, backwards
from lipwire_export.training.thresholds import FALSE_ALARMS_PER_H
from lipwire_export.training.trials import Kind, Outcome, try_background

_STUDIED_HOURS = 0.6
_LESSON_SAMPLES = 4 * SAMPLE_RATE  # a clip this short was picked out as a mistake, so it always counts
_LIPS_BUDGET_FACTOR = 30  # the stand-in for background video never stops mouthing, as no real face does
_PARTIAL_SHARE = 0.7  # of a usual word's score


class Verification:
    """The models learn from the `studied` part of the background, and thresholds are set on the rest."""

    def __init__(self, model: Model, scenes: Sequence[Scene], background: Background, seed: int) -> None:
        self._model, self._scenes, self._seed = model, scenes, seed
        studied = np.arange(len(background)) % max(3, round(background.hours / _STUDIED_HOURS)) == 0
        short = np.diff(background.spans)[:, 0] < _LESSON_SAMPLES
        self.studied = background.pick(studied | short)
        self._unheard = background.pick(~studied | short | studied.all())

    def candidates(self, speech: Speech, use: Use) -> list[Outcome]:
        """All that the first pass proposes in the studied part."""
        return self._play(speech, use, always(-1), self.studied)

    def calibrated(self, speech: Speech, held_out: Mapping[Use, list[Outcome]]) -> Speech:
        verifiers = {use: self._verifier(speech, use, held_out[use]) for use in speech.uses}
        found = [one.trial.candidate for one in held_out[speech.uses[0]] if one.trial and one.nearly_right]
        word_nats = float(np.median([(path.score - speech.head_start) / len(path.spans) for path in found]))
        return replace(
            speech, verifiers=verifiers, partial_nats=speech.head_start + _PARTIAL_SHARE * max(word_nats, 10)
        )

    def _verifier(self, speech: Speech, use: Use, held_out: list[Outcome]) -> Verifier:
        if not any(one.nearly_right for one in held_out):
            raise InputError(
                f"no held-out take was recognised from {use}. Check that the takes say their texts."
            )
        if use is Use.LIPS:
            frames = float(np.mean([scene.stop - scene.start for scene in self._scenes])) + LEAD_IN_FRAMES
            hours = sum(one.kind is Kind.BACKGROUND for one in held_out) * frames * FRAME_S / 3600
            return fit_verifier(use, always(10), held_out, hours, 1, _LIPS_BUDGET_FACTOR * FALSE_ALARMS_PER_H)
        gate = fit_gate(held_out, self.candidates(speech, use), self.studied.hours)
        hearings = [self._play(speech, use, gate, self._unheard)]
        if use is Use.AUDIO:
            hearings.append(self._play(speech, use, gate, self._unheard, roughened=True))
        outcomes = held_out + [one for hearing in hearings for one in hearing]
        return fit_verifier(use, gate, outcomes, self._unheard.hours, len(hearings), FALSE_ALARMS_PER_H)

    def _play(
        self, speech: Speech, use: Use, gate: Logistic, part: Background, *, roughened: bool = False
    ) -> list[Outcome]:
        films = [film for scene in self._scenes[:40] if use is Use.BOTH and (film := backwards(scene).film)]
        verifiers = {one: gate_only(gate if one is use else always(-1)) for one in speech.uses}
        model = replace(self._model, speech=replace(speech, verifiers=verifiers))
        return try_background(model, use, part, self._seed, films, roughened=roughened)
