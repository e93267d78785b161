"""What the taught words' Gaussians see of a modality, and the filler that they are scored against."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lipwire.arrays import Floats, Ints
from lipwire.scoring.emissions import Projection, TandemLayer
from lipwire_export.hmm.em import fit_mixture
from lipwire_export.hmm.model import WordHmm
from lipwire_export.training.discriminants import discriminants
from lipwire_export.training.examples import Modality


class Sizes(NamedTuple):
    dimensions: int
    filler_gaussians: int
    shrinkage_takes: float = 1.0  # over the takes of a word, this is the LDA's shrinkage
    spread: float = 1.0  # the variance that a state is given, over that of the takes that it learnt


# More of either gained nothing on the development sets, and the first pass pays for them in every frame.
SIZES = {
    Modality.FIRST_PASS: Sizes(48, 48),
    Modality.SECOND_PASS: Sizes(96, 96),
    # Backwards, a mouth passes through a word's own shapes. A larger filler learns them, and beats the word.
    Modality.LIPS: Sizes(48, 6, 3.0, 2.4),
}
# A projection gives a state unit variance on average. A few takes cannot show a much smaller one.
VARIANCE_FLOOR = 0.7
_LEAST_SHRINKAGE = 0.05
# A mouth's pictures have no encoder that untangles them, but a hidden layer can learn to. From 3,000 words it
# saves a quarter of the word errors, and from 300 it only does harm.
_TANDEM_WORDS = 1000
_TANDEM_SIZES = (128, 512, 80)  # in, hidden and out
_TANDEM_FRAMES = 300_000  # that its training sees in all; more is learnt by heart
_FRAMES_A_GAUSSIAN = 50
_MOST_FILLER_FRAMES = 16_000  # over 150 for each Gaussian


def fit_discriminants(
    modality: Modality, raw: Floats, rows: Ints, states: Ints, takes_of_words: Sequence[int]
) -> tuple[Projection, TandemLayer | None]:
    """LDA of `raw[rows]`, whose `states` are -1 outside the words.

    What is no word joins as clusters, which keeps the directions that tell any two sounds apart.
    """
    from sklearn.cluster import MiniBatchKMeans  # here, or every worker would pay to load it

    outside, sizes = _sample(rows[states < 0]), SIZES[modality]
    count = min(sizes.filler_gaussians // 2, len(outside) // _FRAMES_A_GAUSSIAN + 1)
    clusters = MiniBatchKMeans(count, max_iter=3, random_state=0).fit_predict(raw[outside].astype(np.float32))
    classes = np.r_[states[states >= 0] + count, clusters]
    shrinkage = _LEAST_SHRINKAGE + sizes.shrinkage_takes / float(np.median(takes_of_words))
    rows = np.r_[rows[states >= 0], outside]
    if modality is Modality.LIPS and sum(takes_of_words) >= _TANDEM_WORDS:
        found = discriminants(raw, rows, classes, _TANDEM_SIZES[0], shrinkage)
        return found, _fit_tandem_layer(found.unpacked()(raw[rows]), classes)
    found = discriminants(raw, rows, classes, sizes.dimensions, shrinkage)
    scale = sizes.spread**-0.5
    return Projection(found.matrix * scale, found.offset * scale), None


def _fit_tandem_layer(features: Floats, classes: Ints) -> TandemLayer:
    """A small network learns to tell the classes apart, and LDA finds the best of its hidden layer."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    _, units, dimensions = _TANDEM_SIZES
    epochs = int(np.clip(_TANDEM_FRAMES // len(features), 2, 8))
    network = MLPClassifier(
        (units,), alpha=0.02, batch_size=256, learning_rate_init=0.002, max_iter=epochs, random_state=0
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # it is meant to stop early
        network.fit(features, classes)
    hidden = Projection(network.coefs_[0], network.intercepts_[0])
    widened = TandemLayer.widen(features, hidden)
    return TandemLayer(
        hidden, discriminants(widened, np.arange(len(widened)), classes, dimensions, _LEAST_SHRINKAGE)
    )


def standardised(matrix: Floats, raw: Floats, rows: Ints) -> Projection:
    """A fixed matrix, such as the papers' deltas, scaled as discriminants are."""
    features = raw[_sample(rows)] @ matrix
    scale = 2 / (features.std(axis=0) + 1e-6)  # a state holds about a quarter of the variance
    return Projection((matrix * scale).astype(np.float16), -features.mean(axis=0) * scale)


def fit_filler(modality: Modality, features: Floats, rows: Ints) -> WordHmm:
    frames = features[_sample(rows)]
    gaussians = min(SIZES[modality].filler_gaussians, len(frames) // _FRAMES_A_GAUSSIAN + 1)
    return fit_mixture(
        frames, gaussians, np.full(frames.shape[1], VARIANCE_FLOOR), np.random.default_rng(0), steps=6
    )


def _sample(rows: Ints) -> Ints:
    return rows[:: len(rows) // _MOST_FILLER_FRAMES + 1]
