"""Mixtures of clean speech, moved to where the noise of one utterance would put them."""

import numpy as np

from lipwire.arrays import Floats, Ints
from lipwire.scoring.gaussians import Mixtures
from lipwire.speakers.frames import TO_CEPSTRA, TO_LOG_BANDS


def select(bank: Mixtures, mixtures: Ints) -> Mixtures:
    owners = np.repeat(np.arange(len(bank.sizes)), bank.sizes)
    rows = np.concatenate([np.flatnonzero(owners == mixture) for mixture in mixtures])
    return Mixtures(bank.means[rows], bank.log_variances[rows], bank.log_weights[rows], bank.sizes[mixtures])


def in_noise(bank: Mixtures, noise: Floats) -> Mixtures:
    """Parallel model combination, given cepstra of the noise: in each band the stronger of the two prevails.

    Powers add as the root of their squares. A plain sum would count twice the room that the takes had too.
    """
    speech = bank.means @ TO_LOG_BANDS
    heard = np.logaddexp(2 * speech, 2 * (noise.mean(axis=0) @ TO_LOG_BANDS)) / 2
    speech_share = np.exp(2 * (speech - heard)).mean(axis=1, keepdims=True)
    variances = np.exp(bank.log_variances)
    noise_variances = noise.var(axis=0) / 2 + variances.mean(axis=0) / 4  # a few frames understate it
    variances = speech_share * variances + (1 - speech_share) * noise_variances
    return Mixtures(heard @ TO_CEPSTRA, np.log(variances), bank.log_weights, bank.sizes)
