"""Mixtures of clean speech, moved to where the noise of one utterance would put them."""

import numpy as np

from lipwire.arrays import Floats
from lipwire.scoring.gaussians import Mixtures
from lipwire.speakers.format_1.frames import CEPSTRA, SLOPES, TO_CEPSTRA, TO_LOG_BANDS


def in_noise(bank: Mixtures, noise: Floats) -> Mixtures:
    """Parallel model combination, given cepstra of the noise: in each band the stronger of the two prevails.

    Powers add as the root of their squares. A plain sum would count twice the room that the takes had too.
    """
    speech = 2 * bank.means[:, :CEPSTRA] @ TO_LOG_BANDS
    heard = np.logaddexp(speech, 2 * noise.mean(axis=0) @ TO_LOG_BANDS)
    shares = np.exp(speech - heard)  # (gaussians, bands): how far each band still follows the speech
    slopes = (bank.means[:, CEPSTRA:] @ TO_LOG_BANDS[:SLOPES] * shares) @ TO_CEPSTRA[:, :SLOPES]
    variances, noise_variances = np.exp(bank.log_variances), noise.var(axis=0)
    # Narrow on purpose: the broadest mixture would otherwise win every noisy frame.
    noise_variances = (np.append(noise_variances, 2 * noise_variances[:SLOPES]) + variances.mean(axis=0)) / 4
    variances *= np.square(shares).mean(axis=1, keepdims=True)
    variances += np.square(1 - shares).mean(axis=1, keepdims=True) * noise_variances
    return Mixtures(
        np.hstack((heard @ TO_CEPSTRA / 2, slopes)), np.log(variances), bank.log_weights, bank.sizes
    )
