import numpy as np
import pytest

from lipwire.scoring.emissions import Featuriser
from lipwire_export.training.examples import Modality
from lipwire_export.training.projection import fit_discriminants


@pytest.mark.parametrize(("takes", "can_tell"), [(5, False), (500, True)])
def test_with_takes_enough_lips_learn_what_no_straight_line_separates(takes, can_tell):
    rng = np.random.default_rng(0)
    corners = rng.choice([-3, 3], (6000, 2))
    raw = np.pad(corners, ((0, 0), (0, 6))) + rng.normal(size=(6000, 8))
    states = (corners[:, 0] == corners[:, 1]).astype(int)
    states[:200] = -1
    found = fit_discriminants(Modality.LIPS, raw.astype(np.float32), np.arange(6000), states, [takes, takes])
    features = Featuriser(*found)(raw[200:])
    centres = np.array([features[states[200:] == state].mean(axis=0) for state in (0, 1)])
    nearest = np.linalg.norm(features[:, None] - centres, axis=2).argmin(axis=1)
    assert (np.mean(nearest == states[200:]) > 0.9) == can_tell
