"""An HMM for the beginning of each expression and a mixture for all else: EM, and then IMMI."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import linalg

from lipwire.arrays import Floats
from lipwire.expressions.shape import FACING, SHAPE_WIDTH, with_changes
from lipwire.expressions.types import LEAD_STATES, Expressions
from lipwire.scoring.emissions import Emissions, Projection
from lipwire_export.expressions.examples import REST_STEPS, Example
from lipwire_export.expressions.scenes import Scenes
from lipwire_export.hmm.em import fit_mixture, flat_start, train_em
from lipwire_export.hmm.model import Segments, to_mixtures
from lipwire_export.hmm.refine import refine
from lipwire_export.methods import Refinement
from lipwire_export.training.segmentation import vocabulary_of

_HOLD_STEPS = (2, 5)  # an expression must be held about as long as it was taught, but never over 0.4 s
_COPIES = 80  # of each expression, to fit and as many again to choose IMMI's iteration
_OTHER_AXES = 6  # beside the expressions' levels
_CHANGING_AXES = 2  # of those, whose change from step to step is a feature too
_SHRINKAGE = 0.5  # of the mean variance, against trusting what five takes and one talker happen not to do
_BACKGROUND_COMPONENTS = 16
_FLOOR_SHARE = 0.1  # of the background's variance

Examples = Mapping[str, Sequence[Example]]


def fit_expressions(examples: Examples, scenes: Scenes, rng: np.random.Generator) -> Expressions:
    """With thresholds that nothing reaches, for calibration to set."""
    holds = {
        name: int(np.clip(np.median([len(one.held) for one in own]) - 1, *_HOLD_STEPS))
        for name, own in examples.items()
    }
    gestures = {
        name: [
            scenes.gesture(own[copy % len(own)], REST_STEPS + 1, holds[name]) for copy in range(2 * _COPIES)
        ]
        for name, own in examples.items()
    }
    talk = scenes.talking()
    others = [
        scene(own[copy % len(own)], 4, 10)
        for copy in range(_COPIES // 4)
        for own in examples.values()
        for scene in (scenes.twitch, scenes.twitch, scenes.opposite, scenes.untaught)
    ]
    projection = _projection(gestures, talk, others)
    project = projection.unpacked()

    def segments(chosen: Sequence[Floats]) -> Segments:
        return Segments.of([project(with_changes(scene)) for scene in chosen])

    frames = segments(talk + others).frames
    floor = _FLOOR_SHARE * frames.var(axis=0, dtype=float)
    floor[: len(examples)] = 0.1**2  # a level's scale is the expression, whatever the background does
    background = fit_mixture(frames, _BACKGROUND_COMPONENTS, floor, rng)
    fitting = {name: segments(own[:_COPIES]) for name, own in gestures.items()}
    held_out = {name: segments(own[_COPIES:]) for name, own in gestures.items()}
    hmms = {
        name: train_em(flat_start(own, LEAD_STATES + holds[name], 1, floor, rng), own, floor)
        for name, own in fitting.items()
    }
    length = LEAD_STATES + max(holds.values()) + 2
    pieces = [
        one[first : first + length] for one in talk + others for first in range(0, len(one) - length, 4)
    ]
    impostors = segments([pieces[index] for index in rng.permutation(len(pieces))])
    hmms = refine(hmms, fitting, held_out, floor, Refinement.IMMI, background, impostors)
    emissions = Emissions(projection, to_mixtures([*hmms.values(), background]))
    return Expressions(vocabulary_of(hmms), emissions, np.full(len(hmms), 1e9, np.float32), (0.0, 0.0))


def _projection(
    gestures: Mapping[str, Sequence[Floats]], talk: Sequence[Floats], others: Sequence[Floats]
) -> Projection:
    """Each expression's level, the main ways in which a face moves otherwise, and how fast they change."""
    held = [np.array([scene[-1] for scene in own]) for own in gestures.values()]
    directions = np.array([own.mean(axis=0) for own in held]).T
    unwanted = np.vstack(talk)
    unwanted[:, FACING] = 0
    variation = np.vstack([_without(own, own.mean(axis=0)[:, None]) for own in held])
    noise = unwanted.T @ unwanted / len(unwanted) + variation.T @ variation / len(variation)
    noise += _SHRINKAGE * noise.diagonal().mean() * np.eye(SHAPE_WIDTH)
    # Matched filters: of all that give 1 for the expression, the ones that talking and noise move least.
    levels = linalg.solve(noise, directions, assume_a="pos")
    levels /= (levels * directions).sum(axis=0)
    remainder = np.eye(SHAPE_WIDTH) - levels @ linalg.pinv(directions.T @ levels, rtol=1e-2) @ directions.T
    rest = np.vstack((unwanted, *others)) @ remainder
    variances, axes = linalg.eigh(rest.T @ rest / len(rest))
    static = np.hstack(
        (levels, (remainder @ axes)[:, : -_OTHER_AXES - 1 : -1] / np.sqrt(variances[: -_OTHER_AXES - 1 : -1]))
    )
    matrix = linalg.block_diag(static, static[:, : len(held) + _CHANGING_AXES]).astype(np.float16)
    return Projection(matrix, np.zeros(matrix.shape[1], np.float32))


def _without(rows: Floats, directions: Floats) -> Floats:
    remainder: Floats = rows - rows @ directions @ linalg.pinv(directions)
    return remainder
