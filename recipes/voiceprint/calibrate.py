"""Weigh the measures of a speaker's score, and set the threshold, in the bundled voice prior.

    python -m recipes.voiceprint.calibrate CORPUS DATA_FOLDER

The network has heard none of these speakers, and no test row is read.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from sklearn.linear_model import QuantileRegressor

from lipwire.arrays import Bools, Floats
from lipwire.files import write_atomically
from lipwire.model.codec import encode
from lipwire.recordings.manifest import Take, read_takes
from lipwire.speakers.gallery import MEASURES, GalleryScorer, VoicePrior
from lipwire.speakers.speech import spoken_powers
from lipwire_export.speakers.enrol import augmented, make_gallery
from lipwire_export.speakers.methods import Clustering
from lipwire_export.speakers.prior import BUNDLED_PRIOR, load_prior
from recipes.voiceprint.batches import clips_by_speaker, read

STRANGERS_NAMED = 0.04  # in the hardest case; the promise is 5%, and other people will differ
_HELD_OUT_EVERY = 5  # of a speaker's clips
_RATIO_WEIGHT = 0.035  # cosine a nat at 1 s: on these sets, words did best near 0.03 and sentences near 0.06
_WORD_FRAMES = 80
_GROUPS, _OWN_TRIALS, _STRANGER_TRIALS = 50, 20, 50  # groups of each size, and trials of each group
_LEAST_CLIPS = 6


class Trials(NamedTuple):
    measures: Floats  # (utterances, closest speakers, MEASURES)
    right: Bools  # (utterances, closest speakers)
    stranger: Bools  # (utterances,)
    clean: Bools  # (utterances,)


def development_sets(
    corpus: Path, data: Path
) -> Iterator[tuple[str, dict[str, list[Path]], tuple[int, ...]]]:
    """Each with the sizes of group to try."""
    commands = read_takes(data / "arabic_commands", "train")
    words = sorted({take.text for take in commands})
    yield "16 words", _by_speaker(commands), (1, 5, 12)
    yield "2 words", _by_speaker([take for take in commands if take.text in words[::8]]), (1, 5)
    yield "sentences", _by_speaker(read_takes(data / "speechocean", "train")), (1, 5, 32)
    crowd = clips_by_speaker(corpus, "dev")
    yield "own microphones", {name: own[:20] for name, own in crowd.items() if len(own) >= _LEAST_CLIPS}, (5,)


def _by_speaker(takes: list[Take]) -> dict[str, list[Path]]:
    """In order of text, so that every word has takes on both sides of the split."""
    clips = defaultdict(list)
    for take in sorted(takes, key=lambda take: take.text):
        clips[take.speaker].append(take.path)
    return clips


def try_groups(
    prior: VoicePrior, clips: dict[str, list[Path]], sizes: tuple[int, ...], rng: np.random.Generator
) -> Iterator[Trials]:
    """For each size, enrol random groups. Everyone else is a stranger to them."""
    embed, takes, heard = prior.embedder(), {}, []
    for name, paths in clips.items():
        tests = paths[2::_HELD_OUT_EVERY]
        takes[name] = [read(path) for path in paths if path not in tests]
        for path in tests:
            copies = list(map(spoken_powers, augmented(read(path), 1, None, rng)))
            if len(copies[0]) > 2 * _WORD_FRAMES:  # people enrol with sentences, and then say one word
                copies.append(copies[0][len(copies[0]) // 2 :][:_WORD_FRAMES])
            heard += [
                (name, number == 0, embed(powers)) for number, powers in enumerate(copies) if len(powers)
            ]
    everyone = make_gallery(takes, prior, None, Clustering.BOUNDARY_SUBTRACTIVE, rng)
    for size in sizes:
        rows = []
        for _ in range(_GROUPS):
            names = rng.choice(everyone.names, size, replace=False).tolist()
            scorer, enrolled = GalleryScorer(everyone.only(names)), np.isin([one[0] for one in heard], names)
            for pool, count in ((enrolled, _OWN_TRIALS), (~enrolled, _STRANGER_TRIALS)):
                for index in rng.permutation(np.flatnonzero(pool))[:count]:
                    name, clean, embedding = heard[index]
                    speakers, measures = scorer.measure(embedding)
                    rows.append((measures, np.take(names, speakers) == name, name not in names, clean))
        yield Trials(*map(np.array, zip(*rows, strict=True)))


def fit(cases: list[Trials]) -> tuple[Floats, float]:
    """Quantile regression predicts how high the closest strangers match, and that is taken off the match."""
    measures = np.concatenate([case.measures[case.stranger, 0] for case in cases])
    match = np.array([1, _RATIO_WEIGHT])
    regression = QuantileRegressor(quantile=1 - STRANGERS_NAMED, alpha=0, solver="highs-ipm")
    weights = np.append(match, -regression.fit(measures[:, 2:], measures[:, :2] @ match).coef_)
    strangers = ((case.measures[case.stranger] @ weights).max(axis=1) for case in cases)
    return weights, max(float(np.quantile(scores, 1 - STRANGERS_NAMED)) for scores in strangers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("data", type=Path)
    arguments = parser.parse_args()
    prior, rng, cases = load_prior(), np.random.default_rng(0), {}
    for name, clips, sizes in development_sets(arguments.corpus, arguments.data):
        cases |= zip((f"{name}, {size}" for size in sizes), try_groups(prior, clips, sizes, rng), strict=True)
    weights, threshold = fit(list(cases.values()))
    print(dict(zip(MEASURES, weights.round(3).tolist(), strict=True)), f"threshold {threshold:.3f}")
    for name, case in cases.items():
        scores = case.measures @ weights
        named, nearest = (
            scores.max(axis=1) >= threshold,
            case.right[range(len(scores)), scores.argmax(axis=1)],
        )
        for condition, among in (("clean", case.clean), ("augmented", ~case.clean)):
            right, wrong = (named & nearest)[among & ~case.stranger], named[among & case.stranger]
            print(f"{name:20}{condition:10} named {right.mean():6.1%}, strangers named {wrong.mean():5.1%}")
    write_atomically(
        BUNDLED_PRIOR, encode(replace(prior, weights=weights, threshold=threshold), quantise=True)
    )


if __name__ == "__main__":
    main()
