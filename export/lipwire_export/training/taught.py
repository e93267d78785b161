"""Telling the taught words from others that the same person says in the same way.

The few untaught words that training can try are far easier than some that life will bring, and a classifier
fitted to them learns nonsense about the near ones. So the clues have fixed weights, and the threshold is as
strict as a small share of the commands will pay for.
"""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from lipwire.arrays import Bools, Floats
from lipwire.inputs import Use
from lipwire.model.verifier import Logistic
from lipwire.recognition.clues import names, places
from lipwire_export.training.classifiers import always, fit_logistic, no_ceilings
from lipwire_export.training.trials import Kind, Outcome

# In units of each clue's spread among the commands.
_WEIGHTS = {"outline.haste": 0.3, "worst.worst_third": 0.5, "worst.margin": 1.0, "worst.resemblance": 1.0}
_LEAST_SPREAD = 0.05
_BEARABLE_LOSS = 0.15  # of noisy commands. What other causes leave of it may be spent here,
_COST_RANGE = (0.01, 0.05)  # within these
_SPOILT_COST = 0.008  # with too few words to spare one as untaught
_MOST_BAD_SHARE = 0.1
_SENTENCE_WORDS = 4
_UNSEEN_NEARNESS = 4.0  # log odds by which other words may come nearer than any that was tried


def fit_taught(
    use: Use, outcomes: Sequence[Outcome], clues: Floats, fires: Bools, lost_share: float
) -> Logistic:
    """`fires` marks the outcomes that would otherwise be accepted, which leaves `lost_share` of commands."""
    right = np.array([one.right for one in outcomes], bool)
    wrong = np.array(
        [not (one.kind is Kind.BACKGROUND or one.nearly_right or one.partly_heard) for one in outcomes]
    )
    if not (right.any() and wrong.any()):
        return always(10.0)
    clues = clues[:, : len(names(use))]
    weights = _weights(use, clues[right])
    scores = clues @ weights
    # Less is spent on a sentence, which is seldom said by chance. A short phrase is one slip from another.
    words = float(np.mean([len(one.said) for one in outcomes if one.right]))
    thrift = words**2 / 2 if words >= _SENTENCE_WORDS else 1.0
    # One bad take among five would use up the share, and open the door to anything.
    bad = min(np.quantile(scores[wrong], 0.6), np.quantile(scores[right], _MOST_BAD_SHARE / thrift))
    right &= scores >= bad
    odds = fit_logistic(scores[right | wrong, None], right[right | wrong])
    taught = Logistic(weights * max(odds.weights[0], 1), no_ceilings(clues), 0.0)

    tried_words = any(one.kind is Kind.UNTAUGHT for one in outcomes)
    cost = np.clip(_BEARABLE_LOSS - lost_share, *_COST_RANGE) if tried_words else _SPOILT_COST
    log_odds = taught(clues)
    paid_for = np.quantile(log_odds[right & fires if (right & fires).any() else right], cost / thrift)
    return replace(taught, bias=-float(min(paid_for, log_odds[wrong].max() + _UNSEEN_NEARNESS)))


def _weights(use: Use, commands: Floats) -> Floats:
    """A weight for every clue. Those of the noise make up for what it takes from a command's score."""
    weights = np.zeros(commands.shape[1], np.float32)
    of_words, of_noise = places(use, *_WEIGHTS), places(use, "*.after", "*.floor")
    low, high = np.quantile(commands[:, of_words], (0.16, 0.84), axis=0)
    weights[of_words] = list(_WEIGHTS.values()) / np.maximum((high - low) / 2, _LEAST_SPREAD)
    noise = commands[:, of_noise]
    weights[of_noise] = -np.linalg.lstsq(noise - noise.mean(axis=0), commands @ weights)[0]
    return weights
