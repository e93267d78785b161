"""What an evaluation may vary. The command line needs these before any numerical library is loaded."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from lipwire.errors import InputError
from lipwire.inputs import Use
from lipwire.text import quoted, suggestion

SNR_RANGE_DB = (-30, 60)


class View(StrEnum):
    """A `Use`, or both streams with the mouth painted over."""

    AUDIO = "audio"
    LIPS = "lips"
    BOTH = "both"
    COVERED = "covered"

    @property
    def use(self) -> Use:
        return Use.BOTH if self is View.COVERED else Use(self.value)


class Noise(StrEnum):
    MIXED = "mixed"  # any of the others, as in training
    BABBLE = "babble"
    RECORDED = "recorded"
    SYNTHETIC = "synthetic"


class Condition(NamedTuple):
    view: View
    snr_db: float | None  # None for the clip as it is

    @property
    def level(self) -> str:
        return "clean" if self.snr_db is None else f"{self.snr_db:g} dB"


def listed(values: Iterable[str]) -> list[str]:
    """The distinct items of an option that may be repeated, and may hold several with commas between."""
    items = (item.strip().casefold() for value in values for item in value.split(","))
    return list(dict.fromkeys(filter(None, items)))


def parse_views(values: Iterable[str]) -> list[View]:
    names = listed(values)
    if unknown := [name for name in names if name not in list(View)]:
        raise InputError(f"--use: there is no {quoted(unknown[0])}. {suggestion(unknown[0], map(str, View))}")
    return list(map(View, names))


def parse_levels(values: Iterable[str]) -> list[float | None]:
    """Clean first, and then the signal-to-noise ratios from high to low."""
    levels = {_snr_db(item) for item in listed(values) if item != "clean"}
    return [None, *sorted(levels, reverse=True)]


def _snr_db(text: str) -> float:
    lowest, highest = SNR_RANGE_DB
    try:
        snr_db = float(text.removesuffix("db").replace("−", "-"))
    except ValueError:
        snr_db = float("nan")
    if not lowest <= snr_db <= highest:
        raise InputError(
            f"--snr: {quoted(text)} is no level. Give dB from {lowest} to {highest}, as in 10,0,-5."
        )
    return snr_db
