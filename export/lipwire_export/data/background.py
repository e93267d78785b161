"""Hours of sound with no command in it, kept on disk so that every worker can share it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lipwire.arrays import Bools, Floats, Ints
from lipwire.devices.media import play
from lipwire.errors import InputError
from lipwire.inputs import SAMPLE_RATE
from lipwire_export.data.levels import frame_powers
from lipwire_export.workers import run_jobs

BUNDLED_BACKGROUND = Path(__file__).parents[1] / "bundled" / "background.opus"
PIECE_SAMPLES = 30 * SAMPLE_RATE  # long recordings are cut up, so that they can be shared out and held out
_STEADY_SWING_DB = 17  # the level of speech swings by 25 dB or more; machines and most music by under 15


@dataclass(frozen=True)
class Background:
    """A sequence of clips."""

    samples: NDArray[np.float16]  # memory-mapped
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
    groups = [(paths[first : first + 16],) for first in range(0, len(paths), 16)]
    with store.open("wb") as file:
        for pieces in run_jobs(_read_pieces, groups, local=True):
            for piece, is_steady in pieces:
                piece.tofile(file)
                lengths.append(len(piece))
                steady.append(is_steady)
    if not lengths:
        raise InputError(
            f"{paths[0]}: the background has no sound. Give recordings of half a second or more."
        )
    stops = np.cumsum(lengths)
    return Background(np.memmap(store, np.float16, "r"), np.c_[stops - lengths, stops], np.array(steady))


def _read_pieces(paths: Sequence[Path]) -> list[tuple[NDArray[np.float16], bool]]:
    pieces = []
    for path in paths:
        blocks = [
            block.astype(np.float16) for block in play(path, video=False) if isinstance(block, np.ndarray)
        ]
        samples = np.concatenate([np.zeros(0, np.float16), *blocks])
        for piece in np.array_split(samples, len(samples) // PIECE_SAMPLES + 1):
            if len(piece) >= SAMPLE_RATE // 2:
                quiet, loud = np.percentile(frame_powers(piece.astype(np.float32)), (10, 90))
                pieces.append((piece, bool(loud < quiet * 10 ** (_STEADY_SWING_DB / 10))))
    return pieces
