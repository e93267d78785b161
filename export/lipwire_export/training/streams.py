"""Fitting one stream's emissions to frames whose states are known."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from sklearn.cluster import MiniBatchKMeans
from sklearn.decomposition import PCA

from lipwire.arrays import Bools, Floats, Ints
from lipwire.features.cepstra import SPLICE_WINDOWS
from lipwire.features.lips import SPLICE_OFFSETS_S
from lipwire.scoring.emissions import Bend, Emissions, Featuriser, Projection
from lipwire.search.vocabulary import Vocabulary
from lipwire_export.hmm.em import fit_mixture
from lipwire_export.hmm.model import WordHmm, to_mixtures
from lipwire_export.methods import LipFeatures
from lipwire_export.training.corpus import BACKGROUND, Corpus, Sense
from lipwire_export.training.lessons import CEPSTRA, LIP_COMPONENTS, PAPER_LIP_COMPONENTS
from lipwire_export.training.projections import delta_matrix, discriminants, fit_bend, without_gain


@dataclass(frozen=True)
class Recipe:
    dimensions: int
    shrinkage: float
    variance_floor: float  # the projection gives states unit variance on average
    background_components: int
    most_mixtures: int
    hidden_inputs: int = 0
    hidden_units: int = 0


RECIPES = {
    Sense.SOUND: Recipe(40, 0.01, 0.4, 128, 6),
    Sense.ENCODER: Recipe(64, 0.1, 0.7, 192, 5),
    Sense.LIPS: Recipe(56, 0.1, 0.5, 48, 4, 100, 384),
}
_SOUND_FROM_FEW_TAKES = Recipe(40, 0.2, 0.9, 128, 6)  # or the next take is unlike them all
_FEW_TAKES_A_WORD = 20
_TAKES_A_MIXTURE = 12
_TAKES_FOR_A_BEND = 300
_EPOCHS = 5
_FEATURE_FRAMES = 200_000
_BACKGROUND_FRAMES = 50_000
_BLOCK_FRAMES = 16_384


class StreamFitter:
    """One sense of a corpus, without the takes that are `held_out`.

    The words at the indices `unknown` play no part in the projection, like words that are never taught.
    """

    def __init__(
        self,
        corpus: Corpus,
        sense: Sense,
        vocabulary: Vocabulary,
        seed: int,
        *,
        held_out: Collection[int] = (),
        unknown: Collection[int] = (),
        lip_features: LipFeatures = LipFeatures.DISCRIMINANT,
    ) -> None:
        self._corpus, self._vocabulary = corpus, vocabulary
        self._raw, self._recipe = corpus.raw[sense], RECIPES[sense]
        if sense is Sense.SOUND and np.median(self._takes_of_words(corpus.takes >= 0)) < _FEW_TAKES_A_WORD:
            self._recipe = _SOUND_FROM_FEW_TAKES
        self._seed, self._rng = seed, np.random.default_rng(seed)
        self._present: Bools = corpus.filmed if sense is Sense.LIPS else np.ones(len(corpus.states), bool)
        self._kept = self._present & ~np.isin(corpus.takes, list(held_out))
        spare = np.flatnonzero(self._kept & (corpus.states == BACKGROUND))
        self._background_rows = np.sort(self._rng.permutation(spare)[:_BACKGROUND_FRAMES])
        self._word_of_state = np.repeat(np.arange(len(vocabulary.words)), vocabulary.state_counts)
        known = np.flatnonzero(~np.isin(self._word_of_state, list(unknown)))
        rows = np.flatnonzero(self._kept & np.isin(corpus.states, known))
        self.bend: Bend | None = None
        if sense is Sense.LIPS and lip_features is LipFeatures.PAPER:
            self.projection = self._deltas(rows)
        else:
            basis = without_gain(SPLICE_WINDOWS, CEPSTRA.cepstra) if sense is Sense.SOUND else None
            self._learn_features(*self._classes(rows, basis), basis)
        self.floor = np.full(self.features(rows[:1]).shape[1], self._recipe.variance_floor)

    def _classes(self, rows: Ints, basis: Floats | None) -> tuple[Ints, Ints]:
        """Rows to learn features from, and the class of each.

        The background joins as clusters, which keeps the directions that tell any two sounds apart.
        Frequent words are thinned out, since it is the rare ones that get confused.
        """
        states = self._corpus.states[rows]
        sizes = np.bincount(states)
        chances = np.sqrt(np.median(sizes[sizes > 0]) / sizes[states]) * min(_FEATURE_FRAMES / len(rows), 1)
        rows = rows[self._rng.random(len(rows)) < chances]
        background = self._background_rows[:: max(len(self._background_rows) // 25_000, 1)]
        frames = self._raw[background].astype(np.float32)
        axes = PCA(min(32, len(frames) - 1), whiten=True, svd_solver="covariance_eigh")
        whitened = axes.fit_transform(frames if basis is None else frames @ basis.astype(np.float32))
        count = min(self._recipe.background_components // 2, len(frames) // 50 + 1)
        clusters = MiniBatchKMeans(count, max_iter=3, random_state=self._seed).fit_predict(whitened)
        return np.r_[rows, background], np.r_[self._corpus.states[rows] + count, clusters]

    def _learn_features(self, rows: Ints, classes: Ints, basis: Floats | None) -> None:
        recipe = self._recipe
        # Decided on all the takes, so that the folds are like the whole.
        bent = recipe.hidden_units and len(np.unique(self._corpus.takes[self._present])) >= _TAKES_FOR_A_BEND
        width = recipe.hidden_inputs if bent else recipe.dimensions
        self.projection = discriminants(self._raw, rows, classes, width, recipe.shrinkage, basis)
        if bent:
            self.bend = fit_bend(
                self.features(rows), classes, recipe.hidden_units, recipe.dimensions, _EPOCHS, self._seed
            )

    def _deltas(self, rows: Ints) -> Projection:
        matrix = delta_matrix(len(SPLICE_OFFSETS_S), LIP_COMPONENTS, PAPER_LIP_COMPONENTS, 1)
        features = self._raw[rows[:: len(rows) // 10_000 + 1]] @ matrix
        scale = 2 / (features.std(axis=0) + 1e-6)  # a state holds about a quarter of the variance
        return Projection((matrix * scale).astype(np.float16), -features.mean(axis=0) * scale)

    def features(self, rows: Ints) -> Floats:
        project = Featuriser(self.projection, self.bend)
        return np.concatenate(
            [
                project(self._raw[rows[first : first + _BLOCK_FRAMES]])
                for first in range(0, len(rows), _BLOCK_FRAMES)
            ]
        )

    def _takes_of_words(self, counted: Bools) -> Ints:
        """(words,), among these frames. Copies say little that is new, so it is takes that count."""
        words, starts, _ = self._corpus.segments.T
        pairs = np.unique(np.c_[words, self._corpus.takes[starts]][counted[starts]], axis=0)
        return np.bincount(pairs[:, 0], minlength=len(self._vocabulary.words))

    def mixture_counts(self) -> Ints:
        return np.clip(self._takes_of_words(self._kept) // _TAKES_A_MIXTURE, 1, self._recipe.most_mixtures)

    def background(self) -> WordHmm:
        frames = self.features(self._background_rows)
        components = min(self._recipe.background_components, len(frames) // 50 + 1)
        return fit_mixture(frames, components, self.floor, self._rng, steps=8)

    def emissions(self) -> Emissions:
        """A mixture for each state, on the corpus's alignment."""
        states = self._corpus.states
        order = np.argsort(states, kind="stable")
        bounds = np.searchsorted(states[order], np.arange(len(self._word_of_state) + 1))
        fitted = []
        for rows, count in zip(
            np.split(order, bounds)[1:], self.mixture_counts()[self._word_of_state], strict=False
        ):
            # A word with a single take cannot spare it, and a state may never have been in view.
            choices = rows[self._kept[rows]], rows[self._present[rows]], self._background_rows
            frames = self.features(next(choice for choice in choices if len(choice)))
            fitted.append(fit_mixture(frames, int(count), self.floor, self._rng, steps=6))
        return Emissions(self.projection, to_mixtures([*fitted, self.background()]), self.bend)
