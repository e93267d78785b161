"""How high a score must be to earn a name. Each enrolled speaker plays a stranger to all the others."""

from collections.abc import Sequence

import numpy as np

from lipwire.arrays import Floats
from lipwire.speakers.frames import Utterance, band_powers
from lipwire.speakers.voices import SWING_KNOTS_DB, SpeakerNamer, Voices
from lipwire_export.speakers.copies import NoiseBank

STRANGERS_NAMED = 0.03
# A few speakers are too few strangers to go by, and too easy ones, so they can only raise a threshold from
# these, and only part of the way. They let in about 8% of one-word commands with five people enrolled.
LEAST_THRESHOLDS = (0.54, 0.54, 0.60)
_HALF_TRUSTED_STRANGERS = 8
_TRIALS = 1000
_TRIALS_A_SPEAKER = 48


def calibrate(
    voices: Voices, speech: Sequence[Sequence[Floats]], noises: NoiseBank, rng: np.random.Generator
) -> Floats:
    """One for each of SWING_KNOTS_DB. `speech` has the pieces of the first speakers in `voices`."""
    if len(voices.names) == 1:
        return np.array(LEAST_THRESHOLDS)
    namer, swings_db, scores = SpeakerNamer(voices), [], []
    for speaker, sounds in enumerate(speech):
        for trial in range(min(_TRIALS_A_SPEAKER, _TRIALS // len(speech) + 1)):
            powers = band_powers(sounds[trial // 3 % len(sounds)])
            utterance = Utterance(noises.mix(powers, rng.uniform(5, 25), rng) if trial % 3 else powers)
            swings_db.append(utterance.swing_db)
            scores.append(namer.best(utterance, absent=speaker)[1])
    thresholds = []
    for least, knot in zip(LEAST_THRESHOLDS, np.eye(len(SWING_KNOTS_DB)), strict=True):
        nearness = np.interp(swings_db, SWING_KNOTS_DB, knot) + 1e-6
        found = np.quantile(scores, 1 - STRANGERS_NAMED, weights=nearness, method="inverted_cdf")
        strangers = min(len(speech), nearness.sum())
        thresholds.append(least + max(0, found - least) * strangers / (strangers + _HALF_TRUSTED_STRANGERS))
    return np.array(thresholds)
