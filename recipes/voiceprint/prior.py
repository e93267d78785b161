"""Make the bundled voice prior from trained weights: the graph, the cohort and the background model.

    python -m recipes.voiceprint.prior CORPUS WEIGHTS.pt

Its score is the cosine alone until recipes.voiceprint.calibrate has run.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy import linalg

from lipwire.arrays import Floats
from lipwire.files import write_atomically
from lipwire.inputs import SAMPLE_RATE
from lipwire.model.codec import encode
from lipwire.speakers.gallery import MEASURES, VoicePrior
from lipwire.speakers.network import Embedder, Embedding, unit
from lipwire.speakers.speech import spoken_powers
from lipwire_export.hmm.em import fit_mixture
from lipwire_export.hmm.model import to_mixtures
from lipwire_export.speakers.enrol import VARIANCE_FLOOR, augmented
from lipwire_export.speakers.prior import BUNDLED_PRIOR
from recipes.voiceprint.batches import clips_by_speaker, read
from recipes.voiceprint.graph import graph_of
from recipes.voiceprint.network import EMBEDDING_DIMENSIONS, TDNN_WIDTH

_COHORT_SPEAKERS = 800  # 100 kB
_FRAME_FEATURES = 96  # 40 were worse, and 128 no better
_BACKGROUND_COMPONENTS = 32
_SENTENCE_SAMPLES, _WORD_FRAMES = 4 * SAMPLE_RATE, 70


def sentence_and_word(paths: list[Path], embed: Embedder, rng: np.random.Generator) -> list[Embedding]:
    """From two clips, each augmented, so that they differ in all the ways that one person's speech does."""
    sentences, others = (
        [powers for powers in map(spoken_powers, augmented(sound, 1, None, rng)) if len(powers)]
        for sound in (read(path)[:_SENTENCE_SAMPLES] for path in paths[:2])
    )
    words = [powers[rng.integers(max(1, len(powers) - _WORD_FRAMES)) :][:_WORD_FRAMES] for powers in others]
    return list(map(embed, sentences + words))


def discriminants(frames: list[Floats]) -> Floats:
    """LDA, with each speaker's frames as a class."""
    between, total = (
        np.cov([own.mean(axis=0) for own in frames], rowvar=False),
        np.cov(np.concatenate(frames).T),
    )
    ridge = 1e-3 * total.diagonal().mean() * np.eye(len(total))  # some units hardly ever fire
    return linalg.eigh(between, total + ridge)[1][:, -_FRAME_FEATURES:]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("weights", type=Path)
    arguments = parser.parse_args()
    rng = np.random.default_rng(0)
    plain = graph_of(arguments.weights, np.zeros(TDNN_WIDTH), np.eye(TDNN_WIDTH))
    embed = Embedder(plain, (EMBEDDING_DIMENSIONS, TDNN_WIDTH))
    speakers = [paths for paths in clips_by_speaker(arguments.corpus, "train").values() if len(paths) > 1]
    chosen = rng.permutation(len(speakers))[:_COHORT_SPEAKERS]
    heard = [own for index in chosen if (own := sentence_and_word(speakers[index], embed, rng))]
    prints = [np.array([one.voiceprint for one in own]) for own in heard]
    frames = [np.concatenate([one.frames[::4] for one in own]) for own in heard]
    centre, projection = np.concatenate(frames).mean(axis=0), discriminants(frames)
    features = ((np.concatenate(frames) - centre) @ projection).astype(np.float32)
    background = fit_mixture(features, _BACKGROUND_COMPONENTS, VARIANCE_FLOOR * features.var(axis=0), rng)
    prior = VoicePrior(
        graph_of(arguments.weights, centre, projection),
        unit(np.array([own.mean(axis=0) for own in prints])),
        np.mean([np.cov(own.T, bias=True) for own in prints], axis=0, dtype=np.float32),
        to_mixtures([background]),
        np.eye(len(MEASURES))[0],
        threshold=0.0,
    )
    write_atomically(BUNDLED_PRIOR, encode(prior, quantise=True))


if __name__ == "__main__":
    main()
