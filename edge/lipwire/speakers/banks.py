"""Banks of speakers' mixtures: picking, joining and comparing."""

import numpy as np
from msgspec.structs import astuple

from lipwire.arrays import Floats, Ints
from lipwire.scoring.gaussians import Mixtures

_BACKGROUND_WEIGHT = 3  # the background model counts as this many rivals
_FRAME_NATS = (-3.0, 6.0)  # the most that one frame can say against a speaker, and for one


def select(bank: Mixtures, mixtures: Ints) -> Mixtures:
    owners = np.repeat(np.arange(len(bank.sizes)), bank.sizes)
    rows = np.concatenate([np.flatnonzero(owners == mixture) for mixture in mixtures])
    return Mixtures(bank.means[rows], bank.log_variances[rows], bank.log_weights[rows], bank.sizes[mixtures])


def joined(*banks: Mixtures) -> Mixtures:
    return Mixtures(*map(np.concatenate, zip(*map(astuple, banks), strict=True)))


def likelihood_ratios(logs: Floats) -> Floats:
    """Nats a frame by which each speaker beats a blend of the others and the universal background model.

    `logs` is (frames, speakers + 1), with the background last.
    """
    likelihoods = np.exp(logs - logs.max(axis=1, keepdims=True), dtype=float)
    own, background = likelihoods[:, :-1], _BACKGROUND_WEIGHT * likelihoods[:, -1:]
    speakers = own.shape[1]
    rivals = (own @ (1 - np.eye(speakers)) + background) / (speakers - 1 + _BACKGROUND_WEIGHT)
    ratios: Floats = np.clip(np.log(own / rivals), *_FRAME_NATS).mean(axis=0)
    return ratios
