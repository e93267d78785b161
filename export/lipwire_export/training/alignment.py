"""From clips to aligned cuts: by their spelling where it fits the sound, and otherwise from a flat start."""

from collections import defaultdict
from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.ndimage import grey_closing, grey_erosion

from lipwire.arrays import Floats, Ints
from lipwire.errors import InputError
from lipwire.features.lips import LipFrontEnd
from lipwire.inputs import FRAME_S, FRAME_SAMPLES
from lipwire.recordings.manifest import Take
from lipwire.scoring.emissions import EmissionScorer
from lipwire.search.segment import SegmentScorer
from lipwire.search.vocabulary import Vocabulary
from lipwire_export.data.clips import Clip, name_of
from lipwire_export.data.levels import frame_powers
from lipwire_export.lips.front_end import fit_front_end, paper_features
from lipwire_export.methods import LipFeatures
from lipwire_export.training.cuts import Cut
from lipwire_export.training.phones import Spellings, acoustic_model, phone_model, vocabulary_of
from lipwire_export.training.segmentation import Utterance, force_align, loud_span, segment
from lipwire_export.workers import run_jobs

_PAD_FRAMES = 10  # a tightly cut take still needs a silence to be told from
_SURE_NATS = 4.0  # of speech over silence, or the reverse
_SILENCE_WEIGHT = 6.0  # of those nats in alignment: a word's own states would claim any echo
_ANY_WORD, _ANY_WORD_STATES = "", 3  # stands in for a word with no spelling
_MOST_MISFIT_NATS = 2.0  # a frame, below the phone loop
_FEWEST_VOICED_FRAMES = 5  # the shortest syllable
_HELD_FRAMES = 15
_SMEAR_FRAMES = 9  # over which the measure of movement spreads an instant
_STILLNESS_NATS = 30.0  # a frame: more than a word's own states gain on a resting mouth
_CUTS_A_JOB = 100


@dataclass(frozen=True, eq=False)
class Aligned:
    vocabulary: Vocabulary  # of every word in the takes
    takes: list[Take]
    cuts: list[Cut]  # one for each take
    lip_front_end: LipFrontEnd | None
    misspelt: set[str]  # the words whose takes do not sound like their spelling

    @property
    def has_sound(self) -> bool:
        return self.cuts[0].sound is not None

    def saying(self, words: Set[str]) -> dict[int, Cut]:
        """The cuts with any of these words, by their take."""
        return {take: cut for take, cut in enumerate(self.cuts) if not words.isdisjoint(cut.words)}


class _Heard(NamedTuple):
    utterance: Utterance
    spelt_spans: Ints | None
    misfits: list[float]  # of each word's spelling, in nats a frame


def align(
    clips: Sequence[Clip],
    words: set[str],
    spellings: Spellings,
    lip_features: LipFeatures,
    rng: np.random.Generator,
    warn: Callable[[str], None],
) -> Aligned:
    """`words` are the grammar's. The clips' other words are learnt too, as rivals."""
    heard = {word for clip in clips if clip.sound is not None for word in clip.words}
    seen = {word for clip in clips if clip.film for word in clip.words}
    by_sound = bool(heard) and (words <= heard or not words <= seen)
    require_words(words, heard | spellings.keys() if by_sound else seen)
    unfilmed = (words | heard) - seen if by_sound else set()
    if seen and unfilmed:
        warn(f"lips are not trained, since there is no video of: {', '.join(sorted(unfilmed))}.")
    usable = [clip for clip in clips if (clip.sound is not None if by_sound else clip.film)]
    for clip in clips:
        if by_sound and clip.sound is None:
            warn(f"{name_of(clip.take)} is silent. It is left out.")
    front_end = (
        None if unfilmed else fit_front_end([clip.film for clip in usable if clip.film], lip_features, rng)
    )

    blanks = [_unaligned(clip, by_sound, front_end is not None) for clip in usable]
    utterances, misspelt = _by_sound(blanks, spellings) if by_sound else (_by_lips(blanks, front_end), set())
    vocabulary, alignments = segment(utterances, rng)
    takes, cuts = [], []
    for clip, blank, alignment in zip(usable, blanks, alignments, strict=True):
        if alignment is None:
            warn(f"{name_of(clip.take)} is too short for its words. It is left out.")
        else:
            takes.append(clip.take)
            cuts.append(replace(blank, spans=alignment.spans, states=alignment.states))
    require_words(set(vocabulary.words), {word for cut in cuts for word in cut.words})
    return Aligned(vocabulary, takes, cuts, front_end, misspelt)


def require_words(wanted: set[str], known: set[str]) -> None:
    if missing := sorted(wanted - known):
        raise InputError(
            f"there is no usable recording of: {', '.join(missing)}. Record each, or if it is English, spell "
            "it in the letters a to z or respell it under [pronounce]."
        )


def _unaligned(clip: Clip, with_sound: bool, with_film: bool) -> Cut:
    sound, film = clip.sound if with_sound else None, clip.film if with_film else None
    frames = (
        len(sound) // FRAME_SAMPLES if sound is not None else int(film.times_s[-1] / FRAME_S) if film else 0
    )
    cut = Cut(clip.words, np.zeros((0, 2), int), np.full(frames, -1), sound, film)
    return cut.window(-_PAD_FRAMES, frames + _PAD_FRAMES)


def _by_lips(cuts: Sequence[Cut], front_end: LipFrontEnd | None) -> list[Utterance]:
    assert front_end
    utterances = []
    for cut in cuts:
        assert cut.film
        features, powers = paper_features(front_end, cut.film, len(cut.states))
        # A mouth rests a little differently after each take, and a word's last states would claim that.
        # So stillness speaks against a word, unless it is as brief as the hold of a vowel.
        between = (np.percentile(powers[_PAD_FRAMES:-_PAD_FRAMES], 25) * powers.max()) ** 0.5
        lasting = grey_erosion(grey_closing(powers, _HELD_FRAMES), _SMEAR_FRAMES)
        moving = np.clip(np.log(lasting / between), -1, 1)
        utterances.append(Utterance(cut.words, features, powers, -_STILLNESS_NATS * moving))
    return utterances


def _by_sound(cuts: Sequence[Cut], spellings: Spellings) -> tuple[list[Utterance], set[str]]:
    """Each word's takes vote on its spelling. A take whose words all pass is placed by it."""
    jobs = (
        ([replace(cut, film=None) for cut in cuts[first : first + _CUTS_A_JOB]], spellings)
        for first in range(0, len(cuts), _CUTS_A_JOB)
    )
    heard = list(chain.from_iterable(run_jobs(_hear, jobs, local=True)))
    misfits = defaultdict(list)
    for one in heard:
        for word, misfit in zip(one.utterance.words, one.misfits, strict=True):
            misfits[word].append(misfit)
    usual = {word: float(np.median(misfits[word])) for word in misfits.keys() & spellings}
    # Where most words do not fit, these are labels on another language, and a loose fit is only chance.
    foreign = 2 * sum(one >= _MOST_MISFIT_NATS for one in usual.values()) > len(usual)
    spelt = {word for word, misfit in usual.items() if misfit < _MOST_MISFIT_NATS / (1 + foreign)}
    utterances = [
        replace(one.utterance, spans=one.spelt_spans)
        if spelt.issuperset(one.utterance.words) and max(one.misfits) < 2 * _MOST_MISFIT_NATS
        else one.utterance
        for one in heard
    ]
    # An English word that fits badly may only be accented, or odd when alone, and guests need its spelling.
    otherwise = {word for word in usual if min(misfits[word]) >= 2 * _MOST_MISFIT_NATS}
    return utterances, usual.keys() - spelt if foreign else otherwise


def _hear(cuts: Sequence[Cut], spellings: Spellings) -> list[_Heard]:
    model, vocabulary, heard = acoustic_model(), _with_any_word(spellings), []
    assert model.encoder and model.speech.second_pass and model.speech.second_pass.phones
    phones = EmissionScorer(model.speech.second_pass.phones)
    for cut in cuts:
        assert cut.sound is not None
        sound = cut.sound.astype(np.float32)
        features = phones.featurise(model.encoder(sound))
        scores = phones.score(features)
        speech = np.clip(scores.max(axis=1), -_SURE_NATS, _SURE_NATS)
        if (
            np.sum(speech > 0) < _FEWEST_VOICED_FRAMES
        ):  # a click or a clap is no voice, and may yet be a command
            start, stop = loud_span(frame_powers(sound), len(cut.words))
            speech[:], speech[start:stop] = -_SURE_NATS, _SURE_NATS
        presence = np.exp(2 * np.minimum(speech, 0))
        utterance = Utterance(cut.words, features, presence, -_SILENCE_WEIGHT * speech)
        if len(cut.words) == 1:  # it is all that the voice says, but for breaths and clicks
            utterance = replace(utterance, spans=np.array([loud_span(presence, 1)]))
        loop = scores.max(axis=1, initial=0)
        words = [word if word in spellings else _ANY_WORD for word in cut.words]
        scores = np.column_stack((scores, scores.max(axis=1) - _MOST_MISFIT_NATS))
        heard.append(_Heard(utterance, *_spelling_fit(words, vocabulary, scores, loop)))
    return heard


def _with_any_word(spellings: Spellings) -> Vocabulary:
    """With one more state, for the phone loop."""
    phones = phone_model()
    spelt = vocabulary_of({}, {_ANY_WORD: [phones.phones[:_ANY_WORD_STATES]], **spellings}, phones)
    states = spelt.states.copy()
    states[: spelt.state_counts[0]] = len(spelt.stay)
    return Vocabulary(spelt.words, spelt.state_counts, np.append(spelt.stay, spelt.stay.mean()), states)


def _spelling_fit(
    words: Sequence[str], vocabulary: Vocabulary, scores: Floats, loop: Floats
) -> tuple[Ints | None, list[float]]:
    """The words' spans, and each one's misfit. Speech that is left out counts against the nearest."""
    path = force_align(words, vocabulary, scores)
    if path is None:
        return None, [np.inf] * len(words)
    spans, shortfall = np.array([(span.start, span.stop) for span in path.spans]), loop.copy()
    for _, entry, start, stop in path.spans:
        own = SegmentScorer(vocabulary, np.array([entry]))
        shortfall[start:stop] -= scores[np.arange(start, stop), own.align(own.trellis(scores[start:stop]), 0)]
    borders = np.r_[0, (spans[1:, 0] + spans[:-1, 1]) // 2]
    return spans, (np.add.reduceat(shortfall, borders) / np.diff(spans)[:, 0]).tolist()
