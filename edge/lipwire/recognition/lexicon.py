"""A model's words and grammar, compiled once for every stream."""

from collections.abc import Collection

import numpy as np

from lipwire.arrays import Floats
from lipwire.errors import InputError
from lipwire.grammar.graph import compile_grammar
from lipwire.grammar.spec import Grammar
from lipwire.inputs import FRAME_S, Use
from lipwire.model.schema import Speech
from lipwire.model.verifier import Verifier
from lipwire.recognition import clues
from lipwire.recognition.senses import Scorers
from lipwire.scoring.emissions import distinctness
from lipwire.search.network import Network
from lipwire.search.segment import SegmentScorer
from lipwire.search.spotter import Spotter
from lipwire.search.viterbi import Path

_FAINT_NATS = 4.5


class Lexicon:
    def __init__(self, grammar: Grammar, speech: Speech, closed: Collection[str] = ()) -> None:
        self.speech = speech
        self.graph = compile_grammar(grammar)
        if not self.graph.words or not set(self.graph.words) <= set(speech.vocabulary.words):
            raise InputError("the model's grammar does not match its words. Export the model again.")
        if not all(_fits(verifier, use, speech) for use, verifier in speech.verifiers.items()):
            raise InputError("the model's calibration does not match its streams. Train the model again.")
        self.network = Network(
            self.graph.arcs,
            speech.vocabulary,
            head_start=speech.head_start,
            word_penalty=speech.word_penalty,
            closed=closed,
        )
        self.finals = np.array(sorted(self.graph.finals))
        self.segments = SegmentScorer(speech.vocabulary, closed=closed)
        self.scorers = Scorers(speech)
        self.mean_frames = speech.vocabulary.mean_frames
        self.pause_frames = round(grammar.pause_s / FRAME_S)
        self._ceilings = _ceilings(speech)
        self._after_wake = [self._node_after(grammar.wake.split())] if grammar.wake else []

    def _node_after(self, words: list[str]) -> int:
        steps = {(arc.source, arc.word): arc.target for arc in self.graph.arcs}
        node = 0
        for word in words:
            node = steps[node, word]
        return node

    def spotter(self) -> Spotter:
        """The wake word is answered at once: a command after it is then heard on its own."""
        return Spotter(
            self.network, self.graph.finals, self.pause_frames, self._ceilings, prompt=self._after_wake
        )

    def words(self, path: Path) -> tuple[str, ...]:
        return tuple(self.speech.vocabulary.words[span.word] for span in path.spans)


def _ceilings(speech: Speech) -> Floats:
    """(states,): ends and closures fade into the noise. Could they gain on it, a word would never be over."""
    vocabulary = speech.vocabulary
    faint = np.zeros(len(vocabulary.stay), bool)
    if speech.sound:
        faint = distinctness(speech.sound.emissions) <= _FAINT_NATS
    faint[vocabulary.first_states] = faint[vocabulary.last_states] = True
    return np.where(faint, 0, np.inf).astype(np.float32)


def _fits(verifier: Verifier, use: Use, speech: Speech) -> bool:
    """A classifier with no weights is a constant, and fits anything."""
    every = clues.names(use, encoded=bool(speech.second_pass) and use is not Use.LIPS)
    classifiers = verifier.worth_a_look, verifier.addressed, verifier.taught, verifier.confidence
    counts = len(clues.glance_names(use)), len(every), len(clues.names(use)), 3
    return all(len(one.weights) in (0, count) for one, count in zip(classifiers, counts, strict=True))
