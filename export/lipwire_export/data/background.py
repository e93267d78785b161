"""Hours of sound with no command in it, kept on disk so that every worker can share it."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lipwire.arrays import Bools, Floats, Ints
from lipwire.devices.media import play, rechunk
from lipwire.errors import InputError
from lipwire.inputs import SAMPLE_RATE
from lipwire_export.data.levels import frame_powers
from lipwire_export.workers import run_jobs

BUNDLED_BACKGROUND = Path(__file__).parents[1] / "bundled" / "background.opus"
PIECE_SAMPLES = 30 * SAMPLE_RATE  # long recordings are cut up, so that they can be shared out and held out
_STEADY_SWING_DB = 17  # the level of speech swings by 25 dB or more; machines and most music by under 15


@dataclass(frozen=True)
class SampleFile:
    """Float16 samples, read as they are sliced. A memory map would count against a process's limit."""

    path: Path
    count: int

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, span: slice) -> NDArray[np.float16]:
        start, stop, _ = span.indices(self.count)
        return np.fromfile(self.path, np.float16, max(stop - start, 0), offset=2 * start)


@dataclass(frozen=True)
class Background:
    """A sequence of clips."""

    samples: SampleFile
    spans: Ints  # (clips, 2)
    steady: Bools  # (clips,): noise rather than talk

    def __len__(self) -> int:
        return len(self.spans)

    def __getitem__(self, index: int) -> Floats:
        start, stop = self.spans[index]
        return np.array(self.samples[start:stop], np.float32)

    def __iter__(self) -> Iterator[Floats]:
        return map(self.__getitem__, range(len(self)))

    @property
    def hours(self) -> float:
        return float(np.diff(self.spans).sum()) / SAMPLE_RATE / 3600

    def pick(self, clips: Ints | Bools | slice) -> "Background":
        return replace(self, spans=self.spans[clips], steady=self.steady[clips])

    def batches(self) -> list["Background"]:
        """Parts of a few minutes each, for workers."""
        return [self.pick(slice(first, first + 24)) for first in range(0, len(self), 24)]

    def excerpt(self, length: int, rng: np.random.Generator, *, steady: bool) -> Floats:
        """A random stretch of noise or of talk; of the other kind if there is none."""
        fitting = np.flatnonzero(self.steady == steady)
        start, stop = self.spans[rng.choice(fitting if len(fitting) else len(self))]
        start += rng.integers(max(1, stop - start - length))
        return np.resize(np.array(self.samples[start : min(stop, start + length)], np.float32), length)


def load_background(paths: Sequence[Path], scratch: Path) -> Background:
    """Decode the files into the `scratch` folder, which must outlive the result."""
    store, lengths, steady = scratch / "background.f16", [], []
    groups = [(paths[first : first + 16], scratch / f"{first}.f16") for first in range(0, len(paths), 16)]
    with store.open("wb") as file:
        for (_, part), pieces in zip(groups, run_jobs(_write_pieces, groups, local=True), strict=True):
            with part.open("rb") as written:
                shutil.copyfileobj(written, file)
            part.unlink()
            lengths += [length for length, _ in pieces]
            steady += [is_steady for _, is_steady in pieces]
    if not lengths:
        raise InputError(
            f"{paths[0]}: the background has no sound. Give recordings of half a second or more."
        )
    stops = np.cumsum(lengths)
    return Background(SampleFile(store, sum(lengths)), np.c_[stops - lengths, stops], np.array(steady))


def _write_pieces(paths: Sequence[Path], part: Path) -> list[tuple[int, bool]]:
    """The length of each piece written to `part`, and whether it is steady."""
    pieces = []
    with part.open("wb") as file:
        for path in paths:
            blocks = (block for block in play(path, video=False) if isinstance(block, np.ndarray))
            for piece in rechunk(blocks, PIECE_SAMPLES):
                if len(piece) >= SAMPLE_RATE // 2:
                    file.write(piece.astype(np.float16).tobytes())
                    quiet, loud = np.percentile(frame_powers(piece), (10, 90))
                    pieces.append((len(piece), bool(loud < quiet * 10 ** (_STEADY_SWING_DB / 10))))
    return pieces
