"""What a user may choose about training."""

from dataclasses import dataclass

from lipwire_export.methods import LipFeatures, Refinement, Trainer
from lipwire_export.speakers.methods import Clustering


@dataclass(frozen=True)
class Options:
    trainer: Trainer = Trainer.HSA
    steps: int | None = None
    refinement: Refinement = Refinement.MMI
    light: bool = False
    lips: bool = True
    lip_features: LipFeatures = LipFeatures.DISCRIMINANT
    speakers: bool = True
    clustering: Clustering = Clustering.BOUNDARY_SUBTRACTIVE
    seed: int = 0
