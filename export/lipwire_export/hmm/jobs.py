"""Training many words at once, with checkpoints.

Workers train in rounds and hand back their progress, and only this process writes it down. So a cluster
needs no shared disk, and a kill anywhere costs one round at most.
"""

import hashlib
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from lipwire.arrays import Floats
from lipwire.files import make_folder, write_atomically
from lipwire.model import codec
from lipwire_export.hmm.annealing import Record
from lipwire_export.hmm.model import WordHmm
from lipwire_export.hmm.objective import WORK_A_SECOND
from lipwire_export.hmm.trainers import Progress, TrainerOptions, WordJob, advance
from lipwire_export.workers import run_jobs

__all__ = ["Trained", "TrainerOptions", "WordJob", "train_words"]

ROUND_WORK = 10 * WORK_A_SECOND


@dataclass(frozen=True, eq=False)
class Trained:
    hmm: WordHmm
    em_log_likelihood: float
    log_likelihood: float
    curve: tuple[Record, ...]  # from EM's result to the last step
    seconds: float  # of CPU, EM included


def train_words(
    words: Mapping[str, WordJob],
    floor: Floats,
    options: TrainerOptions,
    checkpoints: Path | None = None,
    on_done: Callable[[str], None] = lambda word: None,
) -> dict[str, Trained]:
    """Train each word under the caller's `workers`, resuming from the folder `checkpoints` where it can.

    A word's model depends on its name, data and options, and not on the other words or on where it ran.
    """
    paths = {} if checkpoints is None else _checkpoint_paths(words, floor, options, checkpoints)
    progress = {word: saved for word, path in paths.items() if (saved := _load(path))}
    finished = [word for word, saved in progress.items() if saved.finished]
    for word in finished:
        on_done(word)
    while waiting := [word for word in words if word not in progress or not progress[word].finished]:
        round_ = [
            (words[word], floor, options, zlib.crc32(word.encode()), progress.get(word), ROUND_WORK)
            for word in waiting
        ]
        for word, reached in zip(waiting, run_jobs(advance, round_), strict=True):
            progress[word] = reached
            if paths:
                content = codec.encode(reached)
                write_atomically(paths[word], hashlib.sha256(content).digest() + content)
            if reached.finished:
                on_done(word)
    return {word: _result(progress[word]) for word in words}


def _result(progress: Progress) -> Trained:
    search = progress.search
    hmm, reached = search.best
    curve = (*search.curve, Record(search.step, search.seconds, reached))
    return Trained(hmm, progress.em_log_likelihood, reached, curve, search.seconds)


def _checkpoint_paths(
    words: Mapping[str, WordJob], floor: Floats, options: TrainerOptions, folder: Path
) -> dict[str, Path]:
    """Each is named by all that shapes its content, so one from other data or options is never found."""
    make_folder(folder)
    paths = {}
    for word, job in words.items():
        settings = (
            word,
            int(job.states),
            int(job.mixtures),
            str(options.trainer),
            options.seed,
            options.steps,
        )
        digest = hashlib.sha256(repr(settings).encode())
        for array in (floor, job.segments.bounds, job.segments.frames):
            digest.update(np.ascontiguousarray(array).data)
        paths[word] = folder / f"{digest.hexdigest()[:32]}.checkpoint"
    return paths


def _load(path: Path) -> Progress | None:
    """None if it is missing or damaged: training the word again gives the same model."""
    try:
        content = path.read_bytes()
        intact = hashlib.sha256(content[32:]).digest() == content[:32]
        return codec.decode(content[32:], Progress) if intact else None
    except (FileNotFoundError, msgspec.DecodeError):
        return None
