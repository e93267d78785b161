"""From DATA to what every method learns from: `train`'s own aligned, noisy copies, cut into folds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from sklearn.model_selection import GroupKFold

from lipwire.arrays import Ints
from lipwire.errors import InputError
from lipwire.inputs import Use
from lipwire.parts import face_parts
from lipwire.recordings.manifest import Take, read_background, read_takes
from lipwire.text import quoted, suggestion, words_of
from lipwire_export.comparison.contest import Contest
from lipwire_export.data.background import BUNDLED_BACKGROUND, load_background
from lipwire_export.data.clips import Clip, has_video, load_clips
from lipwire_export.progress import Progress
from lipwire_export.spelling import spell
from lipwire_export.training.alignment import Aligned, align
from lipwire_export.training.examples import Examples, Modality, make_examples
from lipwire_export.training.trials import fold_numbers


@dataclass(frozen=True, eq=False)
class Material:
    aligned: Aligned
    examples: Examples
    modality: Modality  # the one that decides
    words: list[str]  # those in the contest
    folds: Ints  # (takes,)
    units: Ints  # (takes,): the speaker, or else the take. Errors in different units are independent.
    by_speaker: bool


def prepare(
    data: Path, backgrounds: Sequence[Path], contest: Contest, scratch: Path, progress: Progress
) -> Material:
    """`scratch` holds the background while the copies are made."""
    rng = np.random.default_rng(contest.seed)
    files = [path for one in backgrounds for path in read_background(one)] or [BUNDLED_BACKGROUND]
    takes = _chosen(read_takes(data, "train"), contest, data, rng)
    progress.stage("Reading the takes")
    clips = _clips(takes, contest.use, data, progress)
    words = {word for clip in clips for word in clip.words if word in contest.words or not contest.words}
    if len(words) < 2 or len(clips) < 2 * contest.folds:
        raise InputError(
            f"{data}: has {len(clips)} usable takes of {len(words)} words. "
            f"A comparison in {contest.folds} folds needs {2 * contest.folds} takes and two words."
        )
    progress.stage("Finding the words in the takes")
    aligned = align(clips, words, spell(words, {}), contest.lip_features, rng, progress.warn)
    modality = Modality.SECOND_PASS if aligned.has_sound and contest.use is not Use.LIPS else Modality.LIPS
    if modality is Modality.LIPS:  # any sound has placed the words, as in `train`, and has no other part
        aligned = replace(aligned, cuts=[replace(cut, sound=None) for cut in aligned.cuts])
    progress.stage("Making noisy copies")
    examples = make_examples(aligned, load_background(files, scratch), contest.seed, light=False)
    return Material(
        aligned, examples, modality, sorted(words), *split_into_folds(aligned.takes, contest.folds, rng)
    )


def _chosen(takes: Sequence[Take], contest: Contest, data: Path, rng: np.random.Generator) -> list[Take]:
    said = {word for take in takes for word in words_of(take.text)}
    if unknown := [word for word in contest.words if word not in said]:
        raise InputError(
            f"--words: no take in {data} says {quoted(unknown[0])}. {suggestion(unknown[0], said)}"
        )
    wanted = set(contest.words) or said
    takes = [take for take in takes if not wanted.isdisjoint(words_of(take.text))]
    return [takes[index] for index in sorted(rng.permutation(len(takes))[: contest.most_takes])]


def _clips(takes: Sequence[Take], use: Use | None, data: Path, progress: Progress) -> list[Clip]:
    if use is None and any(map(has_video, takes)):  # tracking is slow, so first see whether sound will do
        audible = load_clips(takes, None, lambda _: None)
        use = Use.AUDIO if 2 * len(audible) > len(takes) else Use.LIPS
    if use is not Use.LIPS:
        return load_clips(takes, None, progress.warn)
    if not any(map(has_video, takes)):
        raise InputError(f"{data}: no take has video. Leave out --use lips.")
    return [clip for clip in load_clips(takes, face_parts(), progress.warn) if clip.film]


def split_into_folds(takes: Sequence[Take], folds: int, rng: np.random.Generator) -> tuple[Ints, Ints, bool]:
    """No speaker is ever on both sides, so there are at most as many folds as speakers."""
    names, speakers = np.unique([take.speaker.casefold() for take in takes], return_inverse=True)
    if np.count_nonzero(names != "") < 2:
        dealt = fold_numbers([""] * len(takes), [take.text for take in takes], folds, rng)
        return np.array(dealt), np.arange(len(speakers)), False
    numbers = np.zeros(len(speakers), int)
    for number, (_, held_out) in enumerate(
        GroupKFold(min(folds, len(names))).split(speakers, groups=speakers)
    ):
        numbers[held_out] = number
    return numbers, speakers, True
