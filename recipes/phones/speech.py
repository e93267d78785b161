"""The whole corpus in memory, end to end and cut to whole frames, with its transcripts as phones."""

import csv
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

from lipwire.arrays import Floats, Ints
from lipwire.inputs import FRAME_SAMPLES

SILENCE = 0  # the state; phone p has the states 2p + 1 and 2p + 2
STATES = 81
Transcript = list[list[list[int]]]  # for each word, for each way to say it, its phones


@dataclass(frozen=True)
class Speech:
    rows: list[dict[str, str]]
    transcripts: list[Transcript]  # empty where the words are not known
    frames: Floats  # (frames, 320), float16, each clip's speech at an RMS of 1
    bounds: Ints  # (clips + 1,)


def read_clip(path: Path) -> Floats:
    samples = soundfile.read(path, dtype="float32")[0]
    frames = samples[: len(samples) // FRAME_SAMPLES * FRAME_SAMPLES].reshape(-1, FRAME_SAMPLES)
    powers = frames.var(axis=1)
    return (frames / np.sqrt(powers[powers >= powers.max() / 100].mean() + 1e-10)).astype(np.float16)


def read_manifest(corpus: Path) -> list[dict[str, str]]:
    with (corpus / "manifest.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def load_speech(corpus: Path, every: int = 1) -> Speech:
    """Needs the lexicon that `recipes.phones.prepare` wrote. With `every`, a sample for a trial run."""
    rows = [row for row in read_manifest(corpus) if row["corpus"] != "noise"][::every]
    lexicon = json.loads((corpus / "lexicon.json").read_text())
    texts = [row["text"].split() for row in rows]
    transcripts = [[lexicon[word] for word in text] if set(text) <= lexicon.keys() else [] for text in texts]
    with ThreadPoolExecutor() as pool:
        clips = list(pool.map(read_clip, (corpus / row["path"] for row in rows)))
    return Speech(rows, transcripts, np.concatenate(clips), np.cumsum([0, *map(len, clips)]))
