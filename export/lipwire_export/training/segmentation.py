"""Where the words are in takes that come with no times: a flat start, then decoding and EM in turn."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lipwire.arrays import Floats, Ints
from lipwire.grammar.graph import Arc
from lipwire.scoring.gaussians import MixtureScorer
from lipwire.search.network import Network
from lipwire.search.segment import SegmentScorer
from lipwire.search.tokens import HISTORY_FRAMES
from lipwire.search.viterbi import Decoder, Path
from lipwire.search.vocabulary import Vocabulary
from lipwire_export.hmm.em import fit_mixture, flat_start, train_em
from lipwire_export.hmm.model import Segments, WordHmm, to_mixtures
from lipwire_export.training.phones import vocabulary_of

_STATE_RANGE = (3, 40)  # a beginning, a middle and an end; and two seconds of speech
# Each round's most states in a word, and the frames by which neighbours overlap. Coarse models cannot
# memorise a wrong border, and where two words learn the same frames, the one that always has them wins them.
_ROUNDS = ((1, 0), (2, 0), (3, 1), (4, 2), (5, 2), (6, 3), (6, 2), (_STATE_RANGE[1], 1), (_STATE_RANGE[1], 0))
_LONE_ROUNDS = 4  # the ends of single words stop moving after three
_ROUND_TAKES_A_WORD = 60  # enough to find the borders; only the last round needs every take
_FLOOR_SHARE = 0.3  # of the global variance: high, since there may be five takes
_SILENCE_COMPONENTS = 6  # for hush, hum and breath
_BRIDGED_FRAMES = 12  # a quiet stretch this short is inside a word


@dataclass(frozen=True, eq=False)
class Utterance:
    words: tuple[str, ...]
    features: Floats  # (frames, dimensions)
    powers: Floats  # (frames,): how surely there is a voice, or the mouth's movement
    silence_nats: Floats | None = None  # (frames,): what else speaks against a word in each frame
    spans: Ints | None = None  # (words, 2), where they are already known


@dataclass(frozen=True, eq=False)
class Alignment:
    spans: Ints  # (words, 2): the first frame of each word, and the frame after its last
    states: Ints  # (frames,): the vocabulary's state, or -1 outside the words


def segment(
    utterances: Sequence[Utterance], rng: np.random.Generator
) -> tuple[Vocabulary, list[Alignment | None]]:
    """The words with their state counts, and each take's alignment; None if it is too short for its words."""
    sample = _sample(utterances, rng)
    floor = _FLOOR_SHARE * np.concatenate([one.features for one in sample]).var(axis=0) + 1e-6
    spans = [_even_spans(one) if one.spans is None else one.spans for one in sample]
    unknown = [len(one.words) for one in sample if one.spans is None]
    # Only the borders between words need the whole course.
    rounds = _ROUNDS[-1:] if not unknown else _ROUNDS[-1:] * _LONE_ROUNDS if max(unknown) == 1 else _ROUNDS
    for most_states, overlap in rounds:
        widened = [np.clip(own + np.array([-overlap, overlap]), own[0, 0], own[-1, 1]) for own in spans]
        aligner = _Aligner(*_fit(sample, widened, most_states, floor, rng))
        found = [aligner.spans(one, aligner.scores(one)) for one in sample]
        spans = [old if new is None else new for old, new in zip(spans, found, strict=True)]
    return aligner.vocabulary, [aligner.align(one) for one in utterances]


def _sample(utterances: Sequence[Utterance], rng: np.random.Generator) -> list[Utterance]:
    sample, counts = [], defaultdict[str, int](int)
    for index in rng.permutation(len(utterances)):
        words = utterances[index].words
        if min(counts[word] for word in words) < _ROUND_TAKES_A_WORD:
            sample.append(utterances[index])
            for word in words:
                counts[word] += 1
    return sample


def loud_span(powers: Floats, words: int) -> tuple[int, int]:
    """From the first to the last of the strongest bursts, one for each word. The rest are breaths."""
    quiet = np.percentile(powers, 30)
    loud = np.flatnonzero(powers >= min(max(powers.max() / 300, 4 * quiet), (quiet * powers.max()) ** 0.5))
    bursts = np.split(loud, np.flatnonzero(np.diff(loud) > _BRIDGED_FRAMES) + 1)
    strongest = sorted(bursts, key=lambda burst: -powers[burst].sum())[:words]
    kept = np.concatenate([one for one in strongest if powers[one].sum() > powers[strongest[0]].sum() / 30])
    return int(kept.min()), int(kept.max()) + 1


def _even_spans(utterance: Utterance) -> Ints:
    """The loud part of the take, shared evenly among its words."""
    powers, count = utterance.powers, len(utterance.words)
    start, stop = loud_span(powers, count)
    shortfall = max(_STATE_RANGE[0] * count - (stop - start), 0)
    start = max(min(start - shortfall // 2, len(powers) - (stop - start) - shortfall), 0)
    edges = np.linspace(start, max(stop, start + _STATE_RANGE[0] * count), count + 1).astype(int)
    return np.column_stack((edges[:-1], edges[1:]))


def _fit(
    utterances: Sequence[Utterance],
    spans: Sequence[Ints],
    most_states: int,
    floor: Floats,
    rng: np.random.Generator,
) -> tuple[dict[str, WordHmm], WordHmm]:
    pieces, pauses = defaultdict(list), []
    for utterance, placed in zip(utterances, spans, strict=True):
        spoken = np.zeros(len(utterance.features), bool)
        for word, (start, stop) in zip(utterance.words, placed, strict=True):
            pieces[word].append(utterance.features[start:stop])
            spoken[start:stop] = True
        spoken[[0, -1]] = False
        pauses.append(utterance.features[~spoken])
    hmms = {}
    for word, takes in sorted(pieces.items()):
        states = min(_state_count(float(np.median([len(take) for take in takes]))), most_states)
        # A coarse round may have squeezed a word to a frame or two. Drawn out, it can win its frames back.
        drawn_out = (take[np.arange(states) * len(take) // states] for take in takes)
        segments = Segments.of([take for take in takes if len(take) >= states] or list(drawn_out))
        hmms[word] = train_em(flat_start(segments, states, 1, floor, rng), segments, floor, max_steps=2)
    # One variance for all, or a word's last state would grow broad and claim the start of any next word.
    pooled = np.concatenate([hmm.variances for hmm in hmms.values()]).mean(axis=0)
    tied = {word: replace(hmm, variances=np.tile(pooled, (hmm.states, 1, 1))) for word, hmm in hmms.items()}
    return tied, fit_mixture(np.concatenate(pauses), _SILENCE_COMPONENTS, floor, rng)


def _state_count(frames: float) -> int:
    """A word may be said twice as fast as it was taught. Short ones cannot hurry so, and need the detail."""
    return int(np.clip(round(max(frames / 2.2, min(frames / 1.7, 8))), *_STATE_RANGE))


def force_align(words: Sequence[str], vocabulary: Vocabulary, scores: Floats) -> Path | None:
    """The board's decoder, on a grammar of one sentence."""
    arcs = [Arc(place, place + 1, word) for place, word in enumerate(words)]
    decoder, best = Decoder(Network(arcs, vocabulary)), None
    for first in range(0, len(scores), HISTORY_FRAMES // 4):  # a long take outlasts the decoder's history
        decoder.advance(scores[first : first + HISTORY_FRAMES // 4])
        best = decoder.best_path(np.array([len(arcs)])) or best
    return best


class _Aligner:
    def __init__(self, hmms: Mapping[str, WordHmm], silence: WordHmm) -> None:
        self.vocabulary = vocabulary_of(hmms)
        self._scorer = MixtureScorer(to_mixtures([*hmms.values(), silence]))
        self._chains = {
            word: SegmentScorer(self.vocabulary, np.array([one])) for one, word in enumerate(hmms)
        }

    def scores(self, utterance: Utterance) -> Floats:
        scores = self._scorer(utterance.features)
        if utterance.silence_nats is not None:
            scores[:, -1] += utterance.silence_nats
        return scores[:, :-1] - scores[:, -1:]

    def spans(self, utterance: Utterance, scores: Floats) -> Ints | None:
        if utterance.spans is not None:
            return utterance.spans
        path = force_align(utterance.words, self.vocabulary, scores)
        return path and np.array([(span.start, span.stop) for span in path.spans])

    def align(self, utterance: Utterance) -> Alignment | None:
        scores = self.scores(utterance)
        spans = self.spans(utterance, scores)
        if spans is None:
            return None
        states = np.full(len(scores), -1)
        for word, (start, stop) in zip(utterance.words, spans, strict=True):
            chain = self._chains[word]
            states[start:stop] = chain.align(chain.trellis(scores[start:stop]), 0)
        return Alignment(spans, states)
