"""The clues that tell a command from everything else. Calibration learns what each is worth."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lipwire.arrays import Floats, Ints
from lipwire.recognition.senses import Rescored
from lipwire.search.network import Network
from lipwire.search.segment import SegmentScorer
from lipwire.search.viterbi import Path

BEFORE_FRAMES = 50
AFTER_FRAMES = 11
_NEAR_FRAMES = 15
_EDGE_FRAMES = 3  # left out on each side of the words, whose ends are not exact
_LARGEST_MARGIN = 30.0  # nats a frame; also the margin of a word that has no rival
_QUIETEST_DB = -25.0
SURROUNDINGS_CLUES = 8


def surroundings(powers: Callable[[int, int], Floats], path: Path, since: int) -> list[float]:
    """How far the words stand out from what came before and after them. Talk has more talk on both sides.

    Frames before `since` belong to the last command, and do not count against this one.
    """
    first = path.start - BEFORE_FRAMES
    power = powers(first, path.stop + AFTER_FRAMES).tolist()
    spoken = power[BEFORE_FRAMES:-AFTER_FRAMES]
    level = sum(spoken) / len(spoken)
    floor = sorted(power[_NEAR_FRAMES:])[5]
    hidden = min(max(since + _EDGE_FRAMES - first, 0), BEFORE_FRAMES)
    power[:hidden] = [floor] * hidden
    near = BEFORE_FRAMES - _NEAR_FRAMES
    parts = power[:near], power[near : BEFORE_FRAMES - _EDGE_FRAMES], power[_EDGE_FRAMES - AFTER_FRAMES :]
    means = [sum(part) / len(part) for part in parts]
    # Steady noise is no sign of talk, so each level is also given without it.
    shares = np.array([*means, *(mean - 2 * floor for mean in means), max(means) - 2 * floor, floor]) / level
    clues: list[float] = (10 * np.log10(np.clip(shares, 10 ** (_QUIETEST_DB / 10), 2))).tolist()
    return clues


def outline(path: Path, mean_frames: Floats, frame_bonus: float) -> list[float]:
    """What the search alone knows: how well the words fit, and whether they took their usual time."""
    frames = sum(span.stop - span.start for span in path.spans)
    fit = path.score / frames - frame_bonus
    pace = float(np.log(frames / sum(mean_frames[span.word] for span in path.spans)))
    return [fit, fit * frames**0.5, min(pace, 0), max(pace, 0), float(np.log(frames))]


class Fit(NamedTuple):
    clues: list[float]
    lead: float  # nats, over the best phrase of the grammar that differs in one word


def inspect_words(
    path: Path, rescored: Rescored, start: int, network: Network, segments: SegmentScorer
) -> Fit:
    """How each part of each word fits, against the background and against every other word.

    The worst part counts, since "lamp off" is mostly "lamp on". `rescored` begins at frame `start`.
    """
    per_word, leads = [], []
    for span in path.spans:
        frames = slice(span.start - start, span.stop - start)
        scores = rescored.scores[frames]
        trellis = segments.trellis(scores)
        states = segments.align(trellis, span.word)
        own = _along(scores, states)
        shortfall = own - scores.max(axis=1)
        behind = segments.word_scores(trellis)
        behind = behind[span.word] - behind
        behind[span.word] = np.inf
        leads.append(behind[network.words[network.sources == network.sources[span.arc]]].min())
        margin = min(behind.min() / len(own), _LARGEST_MARGIN)
        first_pass = _along(rescored.first_pass[frames], states).mean()
        per_word.append(
            (own.mean(), _worst_third(own), shortfall.mean(), _worst_third(shortfall), margin, first_pass)
        )
    table = np.array(per_word)
    return Fit([*table.mean(axis=0), *table.min(axis=0)], min(float(min(leads)), 1000.0))


def _along(scores: Floats, states: Ints) -> Floats:
    return scores[np.arange(len(states)), states]


def _worst_third(scores: Floats) -> float:
    width = max(len(scores) // 3, 1)
    return float(np.convolve(scores, np.ones(width), "valid").min()) / width


def setting(path: Path, encoded: Floats, start: int) -> Floats:
    """The encoder's mean before, during and after the words, which hears whether they are part of a sentence."""
    first, last = max(path.start - start, 1), min(path.stop - start, len(encoded) - 1)
    return np.concatenate([part.mean(axis=0) for part in np.split(encoded, [first, max(last, first + 1)])])
