"""Gathering the clues that tell a command from everything else. Calibration learns what each is worth."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from lipwire.arrays import Floats, Ints
from lipwire.recognition.clues import Outline, Surroundings, Voice, WordFit
from lipwire.recognition.senses import Rescored
from lipwire.search.network import Network
from lipwire.search.segment import SegmentScorer
from lipwire.search.viterbi import Path

BEFORE_FRAMES = 400
AFTER_FRAMES = 11
_EDGE_FRAMES = 3  # left out on each side of the words, whose ends are not exact
_SURE = 6.0  # log odds
_SYLLABLES_FRAMES = 25  # talk dips within this time, and a machine does not
_LEAST_PAUSE_FRAMES = 9
_SAME_VOICE_SHARE = 4.0
_RIVAL_DB = -9.0
_SHARE_RANGE = (10 ** (-25 / 10), 2.0)
_AS_LOUD = np.array([[0.1], [0.4]], np.float32)  # shares of the words' power that talk beside them reaches
# Where the context is cut: long before, just before, the words' edge, the words, their edge, just after.
_CUTS_BEFORE = (0, BEFORE_FRAMES - 50, BEFORE_FRAMES - 15, BEFORE_FRAMES - _EDGE_FRAMES, BEFORE_FRAMES)


def surroundings(powers: Callable[[int, int], Floats], path: Path, commands: Iterable[Path]) -> Surroundings:
    """How far the words stand out from the eight seconds before them and the moment after.

    A word in a sentence has talk as loud as itself around it. Earlier `commands` do not count as talk,
    unless the words could be the last sound of one, or are so much quieter as to be the room's.
    """
    first = path.start - BEFORE_FRAMES
    power = powers(first, path.stop + AFTER_FRAMES)
    power = power / power[BEFORE_FRAMES:-AFTER_FRAMES].mean()
    floor = float(np.partition(power[BEFORE_FRAMES - 35 :], 5)[5])
    for command in commands:
        if first < command.stop <= path.start - _LEAST_PAUSE_FRAMES:
            said = power[max(command.start - first - _EDGE_FRAMES, 0) : command.stop - first + _EDGE_FRAMES]
            if said.mean() < _SAME_VOICE_SHARE:
                said[:] = floor
    cuts = np.array(
        (*_CUTS_BEFORE, len(power) - AFTER_FRAMES, len(power) - AFTER_FRAMES + _EDGE_FRAMES, len(power))
    )
    _, earlier, before, _, _, _, after = (np.add.reduceat(power, cuts[:-1]) / (cuts[1:] - cuts[:-1])).tolist()
    *peaks, _, own_peak, _, peak_after = np.maximum.reduceat(power, cuts[:-1]).tolist()
    means = earlier, before, after
    shares = *means, *(mean - 2 * floor for mean in means), max(means) - 2 * floor, floor
    levels_db = [_decibels(share) for share in (*shares, *(peak / own_peak for peak in (*peaks, peak_after)))]
    rivals_db = [max(peak_db, _RIVAL_DB) for peak_db in levels_db[-4:]]
    return Surroundings._make((*levels_db, *rivals_db, *_talk_shares(power)))


def _talk_shares(power: Floats) -> list[float]:
    """How much of the time before the words, and of its later half, rose and fell nearly as high as they."""
    stretches = power[:BEFORE_FRAMES].reshape(-1, _SYLLABLES_FRAMES)
    talk = (stretches - 4 * stretches.min(axis=1, keepdims=True)).ravel() > _AS_LOUD
    return [*talk.mean(axis=1).tolist(), *talk[:, BEFORE_FRAMES // 2 :].mean(axis=1).tolist()]


def _decibels(share: float) -> float:
    return 10 * math.log10(min(max(share, _SHARE_RANGE[0]), _SHARE_RANGE[1]))


def outline(path: Path, mean_frames: Floats, head_start: float) -> Outline:
    """What the search alone knows: how well the words fit, and whether they took their usual time."""
    frames = sum(span.stop - span.start for span in path.spans)
    fit = (path.score - head_start) / frames
    pace = float(np.log(frames / sum(mean_frames[span.word] for span in path.spans)))
    return Outline(fit, fit * frames**0.5, min(pace, 0), max(pace, 0), float(np.log(frames)))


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
        per_word.append(
            WordFit(
                fit=own.mean(),
                worst_third=_worst_third(own),
                shortfall=shortfall.mean(),
                worst_shortfall=_worst_third(shortfall),
                margin=min(behind.min() / len(own), own.mean()),
                first_pass=_along(rescored.first_pass[frames], states).mean(),
                resemblance=max(
                    _resemblance(seen[frames], states, centres) for seen, centres in rescored.views
                ),
            )
        )
    table = np.array(per_word)
    return Fit([*table.mean(axis=0), *table.min(axis=0)], min(float(min(leads)), 1000.0))


def _resemblance(features: Floats, states: Ints, centres: Floats) -> float:
    """The cosine between the states' mean frames and their centres.

    Noise shrinks and scatters a word's features, which costs only likelihood. Another word turns them.
    """
    visited, firsts, counts = np.unique(states, return_index=True, return_counts=True)
    heard, wanted = np.add.reduceat(features, firsts) / counts[:, None], centres[visited]
    return float(np.vdot(heard, wanted) / (np.linalg.norm(heard) * np.linalg.norm(wanted) + 1e-9))


def _along(scores: Floats, states: Ints) -> Floats:
    return scores[np.arange(len(states)), states]


def _worst_third(scores: Floats) -> float:
    width = max(len(scores) // 3, 1)
    return float(np.convolve(scores, np.ones(width), "valid").min()) / width


def same_voice(path: Path, silence: Floats, start: int) -> Voice:
    """Whether the voice that says the words also speaks beside them, as it would in a sentence.

    `silence` is the encoder's log odds that it does not, from frame `start`.
    """
    first, last = max(path.start - start, 1), min(path.stop - start, len(silence) - 1)
    before, during, after = np.split(np.clip(silence, -_SURE, _SURE), [first, max(last, first + 1)])
    sides = before[::-1], after
    near = [side[:_EDGE_FRAMES].mean() for side in sides]
    far = [side[min(_EDGE_FRAMES, len(side) - 1) :] for side in sides]
    means = [side.mean() for side in far]
    return Voice._make((*near, *means, min(means), *(side.min() for side in far), during.mean()))
