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
from lipwire_export.hmm.refine import best_iteration, refine
from lipwire_export.methods import Refinement
from lipwire_export.training.phones import vocabulary_of

_HOLD_STEPS = (2, 5)  # an expression must be held about as long as it was taught, but never over 0.4 s
_COPIES = 80  # of each expression, to fit and as many again to choose IMMI's iteration
_OTHER_AXES = 6  # beside the expressions' levels
_CHANGING_AXES = 2  # of those, whose change from step to step is a feature too
_SHRINKAGE = 0.5  # of the mean variance, against trusting what five takes and one talker happen not to do
_BACKGROUND_COMPONENTS = 24
# The least spreads of a level, of another axis and of a change. Five takes show less than a week will.
_LEAST_SPREADS = (0.14, 0.5, 0.12)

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
        for scene in (scenes.twitch, scenes.halfway, scenes.opposite, scenes.untaught)
    ]
    takes = [one for own in examples.values() for one in own]
    turns = [scenes.turn(takes[copy % len(takes)], 4, 10) for copy in range(_COPIES)]
    projection = _projection(gestures, talk + turns, others)
    others += turns
    project = projection.unpacked()

    def segments(chosen: Sequence[Floats]) -> Segments:
        return Segments.of([project(with_changes(scene)) for scene in chosen])

    frames = segments(talk + others).frames
    floor = np.repeat(np.square(_LEAST_SPREADS), (len(examples), _OTHER_AXES, len(examples) + _CHANGING_AXES))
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
    impostors = [pieces[index] for index in rng.permutation(len(pieces))]
    # The background competes under no name, and is the right class of the impostors.
    fitting[""], held_out[""] = (
        segments(impostors[len(pieces) // 4 :]),
        segments(impostors[: len(pieces) // 4 + 1]),
    )
    contest = hmms | {"": background}
    iterations = best_iteration(contest, fitting, held_out, floor, Refinement.IMMI, fixed=1)
    hmms = refine(contest, fitting, floor, Refinement.IMMI, iterations, fixed=1)
    del hmms[""]
    emissions = Emissions(projection, to_mixtures([*hmms.values(), background]))
    return Expressions(vocabulary_of(hmms), emissions, np.full(len(hmms), 1e9, np.float32), (0.0, 0.0))


def _projection(
    gestures: Mapping[str, Sequence[Floats]], everyday: Sequence[Floats], others: Sequence[Floats]
) -> Projection:
    """Each expression's level, the main ways in which a face moves otherwise, and how fast they change."""
    held = [np.array([scene[-1] for scene in own]) for own in gestures.values()]
    directions = np.array([own.mean(axis=0) for own in held]).T
    unwanted = np.vstack(everyday)
    unwanted[:, FACING] = 0
    variation = np.vstack([_across(own, own.mean(axis=0)) for own in held])
    noise = unwanted.T @ unwanted / len(unwanted) + variation.T @ variation / len(variation)
    noise += _SHRINKAGE * noise.diagonal().mean() * np.eye(SHAPE_WIDTH)
    levels = np.array([_level_filter(which, directions, noise) for which in range(len(held))]).T
    remainder = np.eye(SHAPE_WIDTH) - levels @ linalg.pinv(directions.T @ levels, rtol=1e-2) @ directions.T
    rest = np.vstack((unwanted, *others)) @ remainder
    variances, axes = linalg.eigh(rest.T @ rest / len(rest))
    main = slice(None, -_OTHER_AXES - 1, -1)
    static = np.hstack((levels, remainder @ axes[:, main] / np.sqrt(variances[main])))
    matrix = linalg.block_diag(static, static[:, : len(held) + _CHANGING_AXES]).astype(np.float16)
    return Projection(matrix, np.zeros(matrix.shape[1], np.float32))


def _level_filter(which: int, directions: Floats, noise: Floats) -> Floats:
    """Of all filters that give 1 for this expression, the one least moved by noise and by those like it."""
    own = directions[:, which]
    alike = linalg.solve(noise, own) @ directions > 0
    alike[which] = False
    matched: Floats = linalg.solve(noise + directions[:, alike] @ directions[:, alike].T, own)
    return matched / float(matched @ own)


def _across(rows: Floats, direction: Floats) -> Floats:
    across: Floats = rows - np.outer(rows @ direction, direction / (direction @ direction))
    return across
