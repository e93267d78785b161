"""What `hsa` gains and costs on five noisy takes of each word: python benchmarks/annealing.py DATA SPEAKER

It is compared with EM and `em-restarts` on every word, and with the full `hsa-paper` run on the first three.
"""

from pathlib import Path

import numpy as np
import typer

from lipwire.arrays import Floats
from lipwire_export.hmm.jobs import TrainerOptions, WordJob, train_words
from lipwire_export.methods import Trainer
from lipwire_export.workers import workers
from spoken_words import training_clips, word_segments

COPIES, STATES, MIXTURES, FLOOR_SHARE = 12, 10, 3, 0.1
LEAST_SPEED_UP = 20


def against_restarts(words: dict[str, WordJob], floor: Floats) -> bool:
    frames = sum(len(job.segments.frames) for job in words.values())
    gains = {}
    for trainer in (Trainer.EM, Trainer.EM_RESTARTS, Trainer.HSA):
        trained = train_words(words, floor, TrainerOptions(trainer)).values()
        gains[trainer] = gain = np.array([t.log_likelihood - t.em_log_likelihood for t in trained])
        print(
            f"{trainer}: {gain.sum() / frames:+.3f} nats a frame, above EM on {(gain > 1).sum()} of "
            f"{len(gain)} words, {np.mean([t.seconds for t in trained]):.2f} s a word"
        )
    lead = gains[Trainer.HSA] - gains[Trainer.EM_RESTARTS]
    print(f"hsa is above em-restarts on {(lead > 1).sum()} of {len(lead)} words")
    return bool(lead.sum() > 0)


def against_the_paper(word: str, job: WordJob, floor: Floats) -> bool:
    paper, hsa = (
        train_words({word: job}, floor, TrainerOptions(trainer))[word]
        for trainer in (Trainer.HSA_PAPER, Trainer.HSA)
    )
    caught_up = next((r.seconds for r in hsa.curve if r.log_likelihood >= paper.log_likelihood), np.inf)
    gains = [(t.log_likelihood - t.em_log_likelihood) / len(job.segments.frames) for t in (paper, hsa)]
    print(
        f"{word}: hsa-paper {gains[0]:+.3f} in {paper.seconds:.1f} s; "
        f"hsa {gains[1]:+.3f} in {hsa.seconds:.2f} s, "
        f"level after {caught_up:.3f} s ({paper.seconds / caught_up:.0f} times sooner)"
    )
    return caught_up * LEAST_SPEED_UP <= paper.seconds


def with_more_data(paths: list[Path], floor: Floats) -> None:
    segments = word_segments(paths, -(-6000 // len(paths)), np.random.default_rng(0))
    for count in (60, 600, 6000):
        job = WordJob(segments.take(np.arange(count) * len(segments) // count), STATES, MIXTURES)
        found = train_words({"word": job}, floor, TrainerOptions())["word"]
        gain = (found.log_likelihood - found.em_log_likelihood) / len(job.segments.frames)
        print(f"{count} segments from all speakers: hsa {gain:+.3f} in {found.seconds:.1f} s")


def main(data: Path, speaker: str) -> None:
    rng = np.random.default_rng(0)
    words = {
        word: WordJob(word_segments(paths[:5], COPIES, rng), STATES, MIXTURES)
        for word, paths in training_clips(data, speaker).items()
    }
    floor = FLOOR_SHARE * np.concatenate([job.segments.frames for job in words.values()]).var(axis=0)
    first_three = list(words)[:3]
    with workers(jobs=1):
        train_words({"warm-up": words[first_three[0]]}, floor, TrainerOptions(Trainer.EM))  # compiles
        met = [against_restarts(words, floor), *(against_the_paper(w, words[w], floor) for w in first_three)]
        with_more_data(training_clips(data)[first_three[0]], floor)
    if not all(met):
        raise SystemExit("hsa missed a target")


if __name__ == "__main__":
    typer.run(main)
