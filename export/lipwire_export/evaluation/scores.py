"""The score that a model's threshold is applied to, so that other thresholds can be tried afterwards."""

import numpy as np

from lipwire.model.verifier import Verifier
from lipwire.recognition.judge import Trial


def threshold_score(verifier: Verifier, trial: Trial) -> float:
    """The highest threshold at which the candidate is accepted; -inf if another check always stops it."""
    found = trial.examination
    if found is None or found.lead < verifier.least_lead or verifier.taught(found.clues) < 0:
        return -np.inf
    return float(verifier.addressed(found.clues))
