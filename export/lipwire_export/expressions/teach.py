"""From takes of expressions to their calibrated models, with a word to the user about any that are weak."""

from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from lipwire.arrays import Floats
from lipwire.errors import InputError
from lipwire.expressions.types import Expressions
from lipwire.recordings.manifest import Take
from lipwire.text import normalise, quoted
from lipwire.vision.types import FaceParts
from lipwire_export.data.clips import has_video, name_of
from lipwire_export.expressions.calibration import Trial, calibrated, candidates_in, hold_trials
from lipwire_export.expressions.examples import LEAST_STEPS, Example, find_examples
from lipwire_export.expressions.footage import bundled_talk, from_first, read_shapes
from lipwire_export.expressions.models import fit_expressions
from lipwire_export.expressions.scenes import Scenes
from lipwire_export.workers import run_jobs

FEWEST_TAKES = 3
_MOST_TAKES = 40  # of one expression, and of the user's talking
_RELIABLE_SHARE = 0.7  # of the trials, which vary far more than the takes
_CURE = "Film it five times: a second at rest, then the expression, held for a second."


def split_takes(
    names: Sequence[str], takes: Sequence[Take], data: Path
) -> tuple[dict[str, list[Take]], list[Take]]:
    """The takes of each expression, and all the others. Raises InputError if an expression has too few."""
    shown: dict[str, list[Take]] = {name: [] for name in names}
    spoken: list[Take] = []
    for take in takes:
        shown.get(normalise(take.text), spoken).append(take)
    for name, own in shown.items():
        _require_enough(name, len(own), "takes", data)
    return shown, spoken


def teach_expressions(
    shown: dict[str, list[Take]],
    spoken: Sequence[Take],
    data: Path,
    face: FaceParts,
    seed: int,
    warn: Callable[[str], None],
) -> Expressions:
    """Any video in the `spoken` takes shows how this face talks."""
    rng = np.random.default_rng(seed)
    examples = {name: _examples(_some(takes, rng), face, warn) for name, takes in shown.items()}
    for name, own in examples.items():
        _require_enough(name, len(own), "usable takes", data)
    filmed = _some([take for take in spoken if has_video(take)], rng)
    own_talk = {
        name_of(take): from_first(shapes)
        for take, shapes in zip(filmed, _shapes(filmed, face), strict=True)
        if len(shapes) >= LEAST_STEPS
    }
    talk = [*bundled_talk(), *own_talk.values()]
    trials = list(hold_trials(examples, talk, rng))
    model = calibrated(fit_expressions(examples, Scenes(talk, rng), rng), trials)
    _warn_of_weakness(model, trials, warn)
    for place, departures in own_talk.items():
        if told := Trial(None, candidates_in(departures, model)).first_over(model.thresholds):
            name = quoted(model.vocabulary.words[told.which])
            warn(
                f"{place} sets off the expression {name}. If the face makes it there, record that take again."
            )
    return model


def _some(takes: Sequence[Take], rng: np.random.Generator) -> list[Take]:
    return [takes[index] for index in sorted(rng.permutation(len(takes))[:_MOST_TAKES])]


def _shapes(takes: Sequence[Take], face: FaceParts) -> list[Floats]:
    groups = [([take.path for take in takes[first : first + 10]], face) for first in range(0, len(takes), 10)]
    return list(chain.from_iterable(run_jobs(read_shapes, groups, local=True)))


def _examples(takes: Sequence[Take], face: FaceParts, warn: Callable[[str], None]) -> list[Example]:
    examples = []
    for take, found in zip(takes, find_examples(_shapes(takes, face)), strict=True):
        if isinstance(found, Example):
            examples.append(found)
        else:
            warn(f"{name_of(take)} {found if has_video(take) else 'has no video'}. It is left out.")
    return examples


def _require_enough(name: str, count: int, kind: str, data: Path) -> None:
    if count < FEWEST_TAKES:
        raise InputError(
            f"{data}: the expression {quoted(name)} needs {FEWEST_TAKES} {kind}, and has {count}. {_CURE}"
        )


def _warn_of_weakness(model: Expressions, trials: Sequence[Trial], warn: Callable[[str], None]) -> None:
    names = [quoted(name) for name in model.vocabulary.words]
    told = [(trial.meant, found.which) for trial in trials if (found := trial.first_over(model.thresholds))]
    for which, name in enumerate(names):
        attempts = sum(trial.meant == which for trial in trials)
        counts = [told.count((which, other)) / attempts * (other != which) for other in range(len(names))]
        if max(counts) > 0.1:
            warn(f"the expression {name} is often taken for {names[np.argmax(counts)]}. Choose another.")
        elif told.count((None, which)) > 1:
            warn(f"talking or a small movement may set off the expression {name}. Make it larger.")
        elif (share := told.count((which, which)) / attempts) < _RELIABLE_SHARE:
            warn(f"the expression {name} was seen in only {share:.0%} of trials. Make it larger.")
