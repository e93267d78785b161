"""Frame-synchronous Viterbi search, in constant memory.

Scores are log-likelihood ratios to the background. So the path that has heard only background scores 0 for
ever, a pause costs nothing, and a token that waits at a node between two words keeps its value.
"""

from typing import NamedTuple

import numpy as np

from lipwire.arrays import Bools, Floats, Ints
from lipwire.search import tokens
from lipwire.search.network import Network
from lipwire.search.tokens import DEAD, FRAME_MASK, HISTORY_FRAMES


class Span(NamedTuple):
    """One word of a path: frames `start` up to, but not including, `stop`."""

    arc: int
    word: int
    start: int
    stop: int


class Path(NamedTuple):
    spans: tuple[Span, ...]
    score: float

    @property
    def start(self) -> int:
        return self.spans[0].start

    @property
    def stop(self) -> int:
        return self.spans[-1].stop


class Decoder:
    def __init__(self, network: Network) -> None:
        self._network = network
        self._tokens = np.empty(len(network.states) + network.node_count, np.int64)
        self._slots, self.nodes = np.split(self._tokens, [len(network.states)])
        # The word links: the best token at each node after each frame. There is no other back-pointer.
        self._history = np.empty((HISTORY_FRAMES, network.node_count), np.int64)
        self.restart(0)

    def restart(self, frame: int) -> None:
        """Drop every hypothesis. The next scores are those of `frame`."""
        self.frame = self._first_frame = frame
        self._tokens[:] = DEAD
        self.nodes[0] = 0

    def advance(self, scores: Floats) -> None:
        """Decode (frames, states) more. Each call in the loop covers the whole network."""
        network, slots, nodes, history = self._network, self._slots, self.nodes, self._history
        here, before, after_a_word, states = slots[1:], slots[:-1], nodes[1:], network.states[1:]
        for emitted in tokens.from_nats(scores + network.frame_scores):
            stamp = self.frame & FRAME_MASK
            slots[network.entries] = ((nodes & ~tokens.LINK_MASK) + stamp)[
                network.sources
            ] + network.entry_tokens
            np.add(np.maximum(here, before), emitted[states], out=here)
            ended = np.maximum.reduceat(slots[network.exits], network.first_arcs_in)
            np.maximum(after_a_word, ended, out=after_a_word)
            history[stamp] = nodes
            self.frame += 1

    def nodes_ago(self, frames: int) -> Ints:
        """The tokens that were at the nodes then. One that is still there has paused ever since."""
        then = self.frame - 1 - frames
        return (
            self._history[then & FRAME_MASK] if then >= self._first_frame else np.full_like(self.nodes, DEAD)
        )

    def prune(self, pause_frames: int) -> None:
        """Drop the tokens that have paused too long between words, or stayed too long in one."""
        self.nodes[self.nodes == self.nodes_ago(pause_frames)] = DEAD
        self.nodes[0] = 0
        self._slots[(self.frame - self._slots) & FRAME_MASK > self._network.longest_frames] = DEAD

    def forget(self, before: int) -> None:
        """Drop the tokens whose word began before that frame."""
        self._tokens[self._began_before(before)] = DEAD
        self.nodes[0] = 0

    def _began_before(self, frame: int) -> Bools:
        return (self.frame - self._tokens) & FRAME_MASK > self.frame - frame

    def best_token(self, before: int | None = None) -> tuple[int, int | None]:
        """The best, or the best whose word began `before` a frame; and its node, if it waits at one."""
        self._slots[self._network.entries] = DEAD  # they hold leftovers until the next frame fills them
        chosen = self._tokens if before is None else np.where(self._began_before(before), self._tokens, DEAD)
        place = int(chosen.argmax())
        return int(chosen[place]), place - len(self._slots) if place >= len(self._slots) else None

    def trace(self, token: int, node: int | None) -> Path | None:
        """The words that led to a token, or None if it is dead or began longer ago than the history."""
        score, spans, stop = tokens.to_nats(token), [], self.frame
        while node != 0:
            start = stop - 1 - ((stop - 1 - token) & FRAME_MASK)
            if not tokens.is_alive(token) or start < max(self._first_frame, self.frame - HISTORY_FRAMES + 1):
                return None
            if node is not None:  # the word ended when its token first stood at the node
                waited = self._history[np.arange(start, stop) & FRAME_MASK, node]
                stop = start + 1 + int((waited == token).argmax())
            arc = tokens.arc_of(token)
            spans.append(Span(arc, int(self._network.words[arc]), start, stop))
            node, stop = int(self._network.sources[arc]), start
            token = int(self._history[(start - 1) & FRAME_MASK, node])
        return Path(tuple(reversed(spans)), score) if spans else None

    def best_path(self, finals: Ints) -> Path | None:
        """The best path to any of these nodes."""
        node = int(finals[self.nodes[finals].argmax()])
        return self.trace(int(self.nodes[node]), node)
