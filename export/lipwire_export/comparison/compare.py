"""`compare`: every method through every fold."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import numpy as np
from msgspec import Struct

from lipwire.inputs import Use
from lipwire_export.comparison.contest import BASELINE, Contest
from lipwire_export.comparison.fold import Attempt, Fold
from lipwire_export.comparison.material import prepare
from lipwire_export.comparison.standings import Standing, standing_of
from lipwire_export.hmm.annealing import PAPER_STEPS
from lipwire_export.progress import Progress
from lipwire_export.training.examples import Modality


class Comparison(Struct, frozen=True, kw_only=True):
    use: Use
    takes: int
    folds: int
    split_by: Literal["speaker", "take"]
    pairs: int  # speakers or takes, in the t-test
    trials: int  # held-out copies of words
    hsa_paper_steps: int
    methods: dict[str, Standing]


def compare(
    data: Path, backgrounds: Sequence[Path], contest: Contest, checkpoints: Path | None, progress: Progress
) -> tuple[Comparison, dict[str, list[Attempt]]]:
    attempts: dict[str, list[Attempt]] = {name: [] for name in contest.methods}
    with TemporaryDirectory() as scratch:
        material = prepare(data, backgrounds, contest, Path(scratch), progress)
        folds = int(material.folds.max()) + 1
        for number in range(folds):
            progress.stage(f"Fold {number + 1} of {folds}", total=len(attempts))
            fold = Fold(material, number, contest, checkpoints)
            if number == 0:
                fold.warm_up()
            for name, method in contest.methods.items():
                attempts[name].append(fold.attempt(method))
                progress.advance()
    tried = np.concatenate([one.takes for one in attempts[BASELINE]])
    comparison = Comparison(
        use=Use.LIPS if material.modality is Modality.LIPS else Use.AUDIO,
        takes=len(material.aligned.takes),
        folds=folds,
        split_by="speaker" if material.by_speaker else "take",
        pairs=len(np.unique(material.units[tried])),
        trials=len(tried),
        hsa_paper_steps=contest.paper_steps or PAPER_STEPS,
        methods={
            name: standing_of(own, attempts[BASELINE], material.units) for name, own in attempts.items()
        },
    )
    return comparison, attempts
