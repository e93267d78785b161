"""Enrolled speakers, and how closely an utterance matches each of them."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from lipwire.arrays import Floats, Ints
from lipwire.scoring.gaussians import Mixtures, MixtureScorer
from lipwire.speakers.banks import joined, likelihood_ratios, select
from lipwire.speakers.network import Embedder, Embedding, unit

# The first two say how well an utterance matches a speaker, and the rest how well a stranger's would.
MEASURES = (
    "cosine",
    "likelihood ratio",
    "cohort cosine",  # the mean of adaptive S-norm: some voices and rooms are near many strangers
    "log speakers",  # each is another chance of a false match
    "concentration",  # and so is each word, which spreads a speaker's voiceprints out
    "log take length",  # a short take's voiceprint holds much of its word, which a stranger says too
    "log utterance length",
    "log norm",  # noise and echo lower everyone's match
)

_ATTENTION = 14  # how strongly a speaker's voiceprints that resemble the utterance outweigh the rest
_SHORTLIST = 10  # only the closest speakers have their mixtures scored, so a crowd costs little more
_NEAREST_IN_COHORT = 50  # only strangers who sound alike show how high a stranger can score
_COHORT_SPEAKERS = 20  # in the centre of the space, the cohort counts as this many enrolled people
_SHRINKAGE = 0.3  # of the mean variance, added in every direction before whitening
_LONG_S = 3.0  # beyond this, length no longer moves a score


class VoicePrior(Struct, frozen=True, eq=False):
    """What is known of voices before anyone enrols. recipes/voiceprint makes the bundled one."""

    network: bytes  # an ONNX graph
    cohort: Floats  # (strangers, dimensions): their voiceprints
    within: Floats  # (dimensions, dimensions): the covariance of one person's voiceprints
    background: Mixtures  # the universal background model
    weights: Floats  # of the MEASURES, whose weighted sum is the score
    threshold: float  # the score that earns a name

    def __post_init__(self) -> None:
        if self.cohort.ndim != 2 or len(self.cohort) < _NEAREST_IN_COHORT:
            raise ValueError("the speaker cohort is too small")
        if self.within.shape != self.cohort.shape[1:] * 2 or len(self.background.sizes) != 1:
            raise ValueError("the voice prior's parts do not fit together")
        if self.weights.shape != (len(MEASURES),) or not np.isfinite(self.threshold):
            raise ValueError("the speaker calibration is incomplete")

    @property
    def shape(self) -> tuple[int, int]:
        return self.cohort.shape[1], self.background.means.shape[1]

    def embedder(self) -> Embedder:
        return Embedder(self.network, self.shape)


class Gallery(Struct, frozen=True, eq=False):
    """What is stored of one speaker owes nothing to the others, so people can come and go in any order."""

    prior: VoicePrior
    names: tuple[str, ...]
    prints: Floats  # (voiceprints, dimensions), speaker after speaker
    print_counts: Ints  # (speakers,)
    take_lengths_s: Floats  # (speakers,): the speech in a take, on average
    mixtures: Mixtures  # one for each speaker

    def __post_init__(self) -> None:
        counts = self.print_counts
        if counts.dtype.kind != "i" or counts.shape != (len(self.names),) or counts.min(initial=1) < 1:
            raise ValueError("the speakers do not match their voiceprints")
        if self.prints.shape != (counts.sum(), self.prior.shape[0]):
            raise ValueError("the voiceprints do not fit the voiceprint network")
        if self.take_lengths_s.shape != counts.shape or not counts.size or self.take_lengths_s.min() <= 0:
            raise ValueError("the speakers do not match their takes")
        if len(self.mixtures.sizes) != len(self.names) or self.mixtures.means.shape[1] != self.prior.shape[1]:
            raise ValueError("the speakers do not match their mixtures")

    def prints_by_speaker(self) -> list[Floats]:
        return np.split(self.prints, self.print_counts.cumsum()[:-1])

    def only(self, names: Sequence[str]) -> "Gallery":
        kept, prints = np.array([self.names.index(name) for name in names]), self.prints_by_speaker()
        return Gallery(
            self.prior,
            tuple(names),
            np.concatenate([prints[speaker] for speaker in kept]),
            self.print_counts[kept],
            self.take_lengths_s[kept],
            select(self.mixtures, kept),
        )

    def beside(self, other: "Gallery") -> "Gallery":
        """Both must have the same prior."""
        return Gallery(
            self.prior,
            self.names + other.names,
            np.concatenate((self.prints, other.prints)),
            np.concatenate((self.print_counts, other.print_counts)),
            np.concatenate((self.take_lengths_s, other.take_lengths_s)),
            joined(self.mixtures, other.mixtures),
        )


class GalleryScorer:
    """Voiceprints are compared after within-class covariance normalisation (WCCN).

    It shrinks the directions in which one person's voiceprints vary, among strangers and among these people.
    """

    def __init__(self, gallery: Gallery) -> None:
        prior, prints = gallery.prior, gallery.prints_by_speaker()
        means = np.array([own.mean(axis=0) for own in prints])
        self._centre = (means.sum(axis=0) + _COHORT_SPEAKERS * prior.cohort.mean(axis=0)) / (
            len(means) + _COHORT_SPEAKERS
        )
        within = prior.within + sum(np.cov(own.T, bias=True) for own in prints) / len(prints)
        variances, axes = np.linalg.eigh(within)
        self._whitening = (axes / np.sqrt(abs(variances) + _SHRINKAGE * abs(variances).mean())).astype(
            np.float32
        )
        self._prints, self._cohort = self._whitened(gallery.prints), self._whitened(prior.cohort)
        self._first_prints = gallery.print_counts.cumsum() - gallery.print_counts
        sums = np.add.reduceat(self._prints, self._first_prints)
        self._cohort_cosines = self._against_cohort(unit(sums))
        self._concentration = np.mean(np.linalg.norm(sums, axis=1) / gallery.print_counts)
        self._mixtures, self._gallery = joined(gallery.mixtures, prior.background), gallery

    def best(self, heard: Embedding) -> tuple[str, float]:
        """The likeliest speaker, and the margin by which they pass the threshold."""
        speakers, measures = self.measure(heard)
        scores = measures @ self._gallery.prior.weights - self._gallery.prior.threshold
        return self._gallery.names[speakers[scores.argmax()]], float(scores.max())

    def measure(self, heard: Embedding) -> tuple[Ints, Floats]:
        """The closest speakers, and their (speakers, MEASURES)."""
        voiceprint, count = self._whitened(heard.voiceprint), len(self._gallery.names)
        # Each speaker is a blend of their voiceprints: for a command, mostly their takes of that word.
        weighted = self._prints * np.exp(_ATTENTION * (self._prints @ voiceprint))[:, None]
        cosines = unit(np.add.reduceat(weighted, self._first_prints)) @ voiceprint
        speakers = np.argsort(-cosines)[:_SHORTLIST]
        ratios = likelihood_ratios(
            MixtureScorer(select(self._mixtures, np.append(speakers, count)))(heard.frames)
        )
        length_s = min(heard.length_s, _LONG_S)
        measures = np.broadcast_arrays(
            cosines[speakers],
            ratios * np.sqrt(length_s),  # the mixtures grow surer with more frames
            (self._cohort_cosines[speakers] + self._against_cohort(voiceprint)) / 2,
            np.log(count),
            self._concentration,
            np.log(np.minimum(self._gallery.take_lengths_s[speakers], _LONG_S)),
            np.log(length_s),
            np.log(heard.norm),
        )
        return speakers, np.transpose(measures)

    def _whitened(self, prints: Floats) -> Floats:
        return unit((prints - self._centre) @ self._whitening)

    def _against_cohort(self, whitened: Floats) -> Floats:
        nearest = np.partition(whitened @ self._cohort.T, -_NEAREST_IN_COHORT)[..., -_NEAREST_IN_COHORT:]
        cosines: Floats = nearest.mean(axis=-1)
        return cosines
