"""Gather the public corpora, each in its own layout, into one folder of 16 kHz Opus files with a manifest.

    python -m recipes.corpora CORPUS --librispeech DIR --common-voice CSV --languages DIR \\
        --precise DIR --data DIR

recipes/README.md says where each comes from. Rows are `train` or `dev`; no `test` row is ever read.
"""

import argparse
import csv
import re
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from joblib import Parallel, delayed

from lipwire.arrays import Floats
from lipwire.devices.media import read_audio
from lipwire.inputs import SAMPLE_RATE

_BIT_RATE = 18_000  # 8 MB an hour, so that the whole corpus travels easily
_DEV_EVERY = 8  # speakers, or sentences where the speakers are unknown
_WAKE_WORDS = {
    "amelia/en": "amelia",
    "athena/en": "athena",
    "computer/en": "computer",
    "heychatterbox/en-us": "hey chatterbox",
    "heycomputer/en": "hey computer",
    "heysavant/wake-word": "hey savant",
}
# The other sets stay unheard, so that their figures show what carries over to new words and voices.
_SETS = ("read_speech", "speech_commands", "speechocean", "noise")


class Row(NamedTuple):
    path: Path
    speaker: str
    text: str  # empty unless it is English
    language: str
    corpus: str
    split: str


def split_of(name: str) -> str:
    return "train" if zlib.crc32(name.encode()) % _DEV_EVERY else "dev"


def plain(text: str) -> str:
    return " ".join(re.findall(r"[\w']+", text.lower().replace("’", "'")))


def librispeech(folder: Path) -> Iterator[Row]:
    for transcript in sorted(folder.rglob("*.trans.txt")):
        for line in transcript.read_text().splitlines():
            name, text = line.split(" ", 1)
            reader = f"ls{name.split('-')[0]}"
            path = transcript.with_name(f"{name}.flac")
            yield Row(path, reader, plain(text), "en", "librispeech", split_of(reader))


def common_voice(table: Path) -> Iterator[Row]:
    """Release 1, which names no speakers."""
    for row in _rows(table):
        text = plain(row["text"])
        yield Row(table.parent / row["filename"], "", text, "en", "common_voice", split_of(text))


def languages(folder: Path) -> Iterator[Row]:
    """Later releases of Common Voice, a folder a language."""
    for table in sorted(folder.glob("*/validated.tsv")):
        language = table.parent.name
        for row in _rows(table, delimiter="\t", quoting=csv.QUOTE_NONE):
            speaker, text = row["client_id"][:12], plain(row["sentence"]) * (language == "en")
            path = table.parent / "clips" / row["path"]
            yield Row(path, speaker, text, language, "languages", split_of(speaker))


def precise(folder: Path) -> Iterator[Row]:
    for place, text in _WAKE_WORDS.items():
        for path in sorted((folder / place).rglob("*.wav")):
            yield Row(path, "", text, "en", "precise", "train")
    for place in ("not-wake-words", "heysavant/not-wake-words", "heycomputer/es"):
        for path in sorted((folder / place).rglob("*.wav")):
            if "noise" not in path.relative_to(folder).as_posix():
                yield Row(path, "", "", "", "precise", "train")


def data_sets(data: Path) -> Iterator[Row]:
    for name in _SETS:
        for row in _rows(data / name / "manifest.csv"):
            if row["split"] == "train":
                speaker, spoken = row["speaker"], name != "noise"
                split = split_of(speaker) if spoken else "train"
                yield Row(
                    data / name / row["path"], speaker, row["text"] * spoken, "en" * spoken, name, split
                )


def _rows(table: Path, **dialect: object) -> list[dict[str, str]]:
    with table.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, **dialect))


def write_opus(path: Path, samples: Floats) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    scaled = (samples * (0.7 / (np.abs(samples).max() + 1e-9))).astype(np.float32)
    with av.open(str(path), "w") as file:
        options = {"compression_level": "2", "b": str(_BIT_RATE)}
        stream = file.add_stream("libopus", rate=SAMPLE_RATE, layout="mono", format="flt", options=options)
        frame = av.AudioFrame.from_ndarray(scaled[None], format="flt", layout="mono")
        frame.sample_rate, frame.pts = SAMPLE_RATE, 0
        file.mux([*stream.encode(frame), *stream.encode()])


def add_to_manifest(corpus: Path, rows: Iterable[Row]) -> None:
    manifest = corpus / "manifest.csv"
    header = [] if manifest.exists() else [Row._fields]
    with manifest.open("a", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([*header, *rows])


def _copy(row: Row, corpus: Path, number: int) -> Row | None:
    samples = read_audio(row.path) if row.path.exists() and row.path.stat().st_size else np.zeros(0)
    if len(samples) < SAMPLE_RATE // 4 or not samples.any():  # crowd-sourced corpora have a few such
        return None
    path = Path(row.corpus, f"{number:05}.opus")
    write_opus(corpus / path, samples)
    return row._replace(path=path)


def main() -> None:
    readers = {
        "librispeech": librispeech,
        "common_voice": common_voice,
        "languages": languages,
        "precise": precise,
        "data": data_sets,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    for name in readers:
        parser.add_argument(f"--{name.replace('_', '-')}", type=Path, required=True)
    arguments = parser.parse_args()
    rows = [row for name, read in readers.items() for row in read(getattr(arguments, name))]
    copies = Parallel(-1)(delayed(_copy)(row, arguments.corpus, number) for number, row in enumerate(rows))
    (arguments.corpus / "manifest.csv").unlink(missing_ok=True)
    add_to_manifest(arguments.corpus, filter(None, copies))


if __name__ == "__main__":
    main()
