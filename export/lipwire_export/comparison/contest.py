"""What to compare. The command line needs this before any numerical library is loaded."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from lipwire.errors import InputError
from lipwire.inputs import Use
from lipwire.text import quoted, suggestion
from lipwire_export.evaluation.conditions import listed
from lipwire_export.methods import LipFeatures, Refinement, Trainer

BASELINE = "em"


class Method(NamedTuple):
    trainer: Trainer
    refinement: Refinement


_REFINEMENTS = [one for one in Refinement if one is not Refinement.NONE]
METHODS = {
    **{str(trainer): Method(trainer, Refinement.NONE) for trainer in Trainer},
    **{str(refinement): Method(Trainer.EM, refinement) for refinement in _REFINEMENTS},
    **{f"hsa+{refinement}": Method(Trainer.HSA, refinement) for refinement in _REFINEMENTS},
}


@dataclass(frozen=True)
class Contest:
    methods: dict[str, Method]
    folds: int = 4
    use: Use | None = None  # None for sound, unless the takes have only lips
    paper_steps: int | None = None
    lip_features: LipFeatures = LipFeatures.DISCRIMINANT
    words: tuple[str, ...] = ()  # empty for all
    most_takes: int | None = None
    seed: int = 0


def parse_methods(values: Iterable[str]) -> dict[str, Method]:
    """The baseline always runs, and comes first."""
    names = listed([BASELINE, *values])
    if unknown := [name for name in names if name not in METHODS]:
        raise InputError(f"--methods: there is no {quoted(unknown[0])}. {suggestion(unknown[0], METHODS)}")
    return {name: METHODS[name] for name in names}
