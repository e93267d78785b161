"""What held-out trials say about the recordings: takes that are bad, and words that are alike."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from statistics import median
from typing import NamedTuple

import numpy as np

from lipwire.arrays import Floats
from lipwire.recordings.manifest import Take
from lipwire.studio.levels import levels_db
from lipwire.text import quoted
from lipwire_export.data.clips import Clip
from lipwire_export.evaluation.pairing import paired_words
from lipwire_export.evaluation.templates import outlier_ratio
from lipwire_export.evaluation.trials import Share, TakeTrial
from lipwire_export.word_errors import word_errors

_CONFUSED_SHARE = 0.1  # of two words' trials
_LEAST_MISHEARINGS = 4
_MAJORITY = 0.6
_ENOUGH_TRIALS = 3  # with fewer, and none in quiet, the noise may be to blame
_HOPELESS_SHARE = 0.25  # of a take's trials that go well,
_SOUND_SHARE = 0.7  # where those of the text's other takes are
_LEAST_OUTLIER_RATIO = 1.1  # a good take is about as far from the others as they are from each other
_MOST_TEMPLATES = 6  # the work grows with the square
_BURIED_MARGIN_DB = 15.0  # from the room's level to the peak: `record` would have refused the take
_USUAL_SPREAD_DB = 15.0  # one speaker's takes differ by this much, if they are cut with no pause around them


class Confusion(NamedTuple):
    first: str
    second: str
    share: Share


class Suspect(NamedTuple):
    clip: Clip
    fault: str  # completes "This take ..."


def confused_words(trials: Sequence[TakeTrial], ignored: Collection[Take]) -> list[Confusion]:
    """The worst first. It takes two takes to show it, since one may only be a bad take."""
    totals, takes = Counter[str](), defaultdict(list)
    for one in trials:
        if one.take not in ignored:
            totals.update(one.said)
            for said, heard in paired_words(one.said, one.heard):
                if said and heard and said != heard:
                    takes[min(said, heard), max(said, heard)].append(one.take)
    found = [
        Confusion(first, second, share)
        for (first, second), misheard in takes.items()
        if (share := Share(len(misheard), totals[first] + totals[second])).fraction >= _CONFUSED_SHARE
        and share.part >= _LEAST_MISHEARINGS
        and len(set(misheard)) > 1
    ]
    return sorted(found, key=lambda confusion: -confusion.share.fraction)


def suspect_takes(clips: Sequence[Clip], trials: Sequence[TakeTrial]) -> list[Suspect]:
    buried, misheard = dict(_buried(clips)), dict(_misheard(trials))
    return [
        Suspect(clip, buried.get(clip.take) or misheard[clip.take])  # noise would explain a mishearing
        for clip in clips
        if clip.take in buried or (clip.take in misheard and not _is_like_its_siblings(clip, clips))
    ]


def _is_like_its_siblings(clip: Clip, clips: Sequence[Clip]) -> bool:
    """A second opinion, for a model fitted to a few takes mishears some good ones every time."""
    siblings = [
        (one.take.speaker, one.sound)
        for one in clips
        if one is not clip and one.take.text == clip.take.text and one.sound is not None
    ]
    own_voice = [sound for speaker, sound in siblings if speaker == clip.take.speaker]
    templates = own_voice if len(own_voice) > 1 else [sound for _, sound in siblings]
    if clip.sound is None or len(templates) < 2:
        return False
    return outlier_ratio(clip.sound, templates[:_MOST_TEMPLATES]) < _LEAST_OUTLIER_RATIO


def _buried(clips: Sequence[Clip]) -> Iterator[tuple[Take, str]]:
    margins_db = defaultdict[str, dict[Take, float]](dict)
    for clip in clips:
        if clip.sound is not None and clip.words:
            margins_db[clip.take.speaker][clip.take] = _margin_db(clip.sound)
    for own in margins_db.values():
        usual_db = median(own.values())
        for take, margin_db in own.items():
            if margin_db < min(_BURIED_MARGIN_DB, usual_db - _USUAL_SPREAD_DB):
                yield (
                    take,
                    f"is buried in noise: {margin_db:.0f} dB above it, where {usual_db:.0f} is usual",
                )


def _margin_db(sound: Floats) -> float:
    levels = levels_db(sound.astype(np.float32))
    return float(levels.max() - np.percentile(levels, 10))


def _misheard(trials: Sequence[TakeTrial]) -> Iterator[tuple[Take, str]]:
    by_text = defaultdict[str, defaultdict[Take, list[TakeTrial]]](lambda: defaultdict(list))
    for one in trials:
        if one.take:
            by_text[one.take.text][one.take].append(one)
    for by_take in by_text.values():
        for take, own in by_take.items():
            if _right(own) > _HOPELESS_SHARE or (len(own) < _ENOUGH_TRIALS and all(one.noisy for one in own)):
                continue
            siblings = [one for other, tried in by_take.items() if other != take for one in tried]
            if fault := _fault(own, siblings):
                yield take, fault


def _fault(own: Sequence[TakeTrial], siblings: Sequence[TakeTrial]) -> str | None:
    """Of a take that is seldom right. If its siblings fare no better, the word is to blame."""
    said, has_siblings = own[0].said, len({one.take for one in siblings}) > 1
    vouched = has_siblings and any(
        share(own) <= _HOPELESS_SHARE and share(siblings) >= _SOUND_SHARE for share in (_as_labelled, _right)
    )
    rival, votes = Counter(one.heard for one in own).most_common(1)[0]
    if (
        votes >= _MAJORITY * len(own)
        and any(one.accepted and one.heard == rival for one in own)
        and word_errors(said, rival) > (0 if vouched else len(said) / 2)  # any sentence may have a hard word
        and Share.of(one.heard == rival for one in siblings).fraction <= _CONFUSED_SHARE
    ):
        return f"may be mislabelled: it is recognised as {quoted(' '.join(rival))}"
    return "is unlike the other takes with that text" if vouched else None


def _right(trials: Sequence[TakeTrial]) -> float:
    return Share.of(one.right for one in trials).fraction


def _as_labelled(trials: Sequence[TakeTrial]) -> float:
    return Share.of(one.heard == one.said for one in trials).fraction
