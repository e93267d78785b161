"""The lip front end for a user's takes, and the features that it gives."""

from collections.abc import Sequence

import numpy as np

from lipwire.arrays import Floats
from lipwire.bundled import synchrony_model
from lipwire.features.lips import SPLICE_OFFSETS_S, LipFrontEnd, LipTrack
from lipwire_export.data.clips import Film
from lipwire_export.methods import LipFeatures

_COMPONENTS, _TAKES_A_COMPONENT = (24, 72), 4  # a few takes cannot show what the finer ones mean
_PAPER_COMPONENTS = 12
_COMPONENT_GAIN = 2.0  # against the network's unit variances; it matters because LDA is shrunk towards them
_PCA_PICTURES = 10_000


def fit_front_end(films: Sequence[Film], kind: LipFeatures, rng: np.random.Generator) -> LipFrontEnd:
    """The pretrained network knows how any mouth speaks, and the components what is special to this one."""
    if kind is LipFeatures.PAPER:
        return LipFrontEnd(_principal_components(films, _PAPER_COMPONENTS, rng))
    count = int(np.clip(len(films) // _TAKES_A_COMPONENT, *_COMPONENTS))
    return LipFrontEnd(_principal_components(films, count, rng), synchrony_model().lips)


def lip_features(front_end: LipFrontEnd, film: Film, frames: int) -> tuple[Floats, Floats]:
    """(frames, front_end.width) of unprojected features, and (frames,) of how well each was seen."""
    track = lip_track(front_end, film)
    return track.features(0, frames), track.quality(0, frames)


def paper_features(front_end: LipFrontEnd, film: Film, frames: int) -> tuple[Floats, Floats]:
    """What a flat start needs: (frames, 24) of components and deltas, and (frames,) of movement."""
    pixels_only = LipFrontEnd(front_end.components)
    track = lip_track(pixels_only, film)
    return track.features(0, frames) @ paper_matrix(pixels_only), track.powers(0, frames)


def paper_matrix(front_end: LipFrontEnd) -> Floats:
    """(front_end.width, 24): from features to the first 12 components and their deltas."""
    offsets = SPLICE_OFFSETS_S / np.diff(SPLICE_OFFSETS_S)[0]
    taps = np.column_stack((offsets == 0, offsets / np.square(offsets).sum()))
    matrix = np.kron(taps, np.eye(front_end.components.shape[1], _PAPER_COMPONENTS))
    return np.pad(matrix, ((0, front_end.width - len(matrix)), (0, 0))).astype(np.float32)


def lip_track(front_end: LipFrontEnd, film: Film) -> LipTrack:
    track = LipTrack(front_end, len(film.times_s))
    for mouth in film.mouths():
        track.add(mouth.crop, mouth.time_s, mouth.quality)
    return track


def _principal_components(films: Sequence[Film], count: int, rng: np.random.Generator) -> Floats:
    """(pixels, count) of how mouths move."""
    from sklearn.utils.extmath import randomized_svd  # here, or every worker would pay to load it

    step = -(-sum(len(film.crops) for film in films) // _PCA_PICTURES)
    moves = [film.crops[::step] - film.crops.mean(axis=0, dtype=np.float32) for film in films]
    pixels = np.concatenate(moves).reshape(-1, films[0].crops[0].size)
    _, spreads, axes = randomized_svd(pixels, count, random_state=int(rng.integers(2**31)))
    axes = np.pad(axes, ((0, count - len(axes)), (0, 0)))  # there may be fewer pictures than that
    return np.ascontiguousarray(
        axes.T * _COMPONENT_GAIN * len(pixels) ** 0.5 / (spreads[0] + 1e-9), np.float32
    )
