"""Frame-synchronous Viterbi search, in constant memory.

Scores are log-likelihood ratios to silence. A pause costs nothing, so a token that waits at a node between
two words keeps its value. Only the start node gains on filler, which therefore stands before a phrase and
never inside one.
"""

from typing import NamedTuple

import numpy as np

from lipwire.arrays import Bools, Floats, Ints
from lipwire.search import tokens
from lipwire.search.network import Network
from lipwire.search.tokens import DEAD, FRAME_MASK, HISTORY_FRAMES

_REBASE_AT = 1 << 58  # a million nats of filler, which is an hour or two of talk


class Span(NamedTuple):
    """One word of a path, as an entry of the vocabulary: frames `start` up to, but not including, `stop`."""

    arc: int
    entry: int
    start: int
    stop: int


class Path(NamedTuple):
    spans: tuple[Span, ...]
    score: float  # nats over the filler, where the path ends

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
        self.nodes[0] = self._history[(frame - 1) & FRAME_MASK, 0] = 0

    def advance(self, scores: Floats, filler: Floats | None = None) -> None:
        """Decode (frames, states) more. Each call in the loop covers the whole network."""
        network, slots, nodes, history = self._network, self._slots, self.nodes, self._history
        here, before, after_a_word, states = slots[1:], slots[:-1], nodes[1:], network.states[1:]
        gains = [0] * len(scores) if filler is None else tokens.from_nats(filler).tolist()
        for emitted, gain in zip(tokens.from_nats(scores + network.frame_scores), gains, strict=True):
            stamp = self.frame & FRAME_MASK
            slots[network.doorways] = ((nodes & ~tokens.LINK_MASK) + stamp)[
                network.sources
            ] + network.arc_tokens
            np.add(np.maximum(here, before), emitted[states], out=here)
            ended = np.maximum.reduceat(slots[network.exits], network.first_arcs_in)
            np.maximum(after_a_word, ended, out=after_a_word)
            if gain:
                nodes[0] += gain
            history[stamp] = nodes
            self.frame += 1
        if (base := int(nodes[0])) > _REBASE_AT:
            for held in (self._tokens, history):
                held[:] = np.where(held > DEAD // 2, held - base, DEAD)

    def token_ago(self, node: int, frames: int) -> int:
        """The token that was at the node then. If it is still there, it has paused ever since."""
        then = self.frame - 1 - frames
        return int(self._history[then & FRAME_MASK, node]) if then >= self._first_frame else DEAD

    def recent_leads(self, node: int, frames: int) -> Ints:
        """(frames,), oldest first: by how much the node's token beat the filler, in a token's own units."""
        stamps = np.arange(self.frame - frames, self.frame)
        rows = stamps & FRAME_MASK
        leads = self._history[rows, node] - self._history[rows, 0]
        return np.where(stamps < self._first_frame, DEAD, leads) >> tokens.LINK_BITS

    def lead_nats(self, token: int) -> float:
        """Over the path that has heard only filler."""
        return tokens.to_nats(token - int(self.nodes[0]))

    def prune(self, pause_frames: int) -> None:
        """Drop the tokens that have paused too long between words, or stayed too long in one."""
        if (then := self.frame - 1 - pause_frames) >= self._first_frame:
            waiting = self.nodes[1:]
            waiting[waiting == self._history[then & FRAME_MASK, 1:]] = DEAD
        self._slots[(self.frame - self._slots) & FRAME_MASK > self._network.longest_frames] = DEAD

    def drop(self, nodes: Ints, before: int) -> None:
        """Drop the tokens whose word began before that frame: those within a word, and those at `nodes`."""
        old = self._began_before(before)
        self._slots[old[: len(self._slots)]] = DEAD
        self.nodes[nodes[old[len(self._slots) + nodes]]] = DEAD

    def _began_before(self, frame: int) -> Bools:
        return (self.frame - self._tokens) & FRAME_MASK > self.frame - frame

    def best_token(self, before: int | None = None) -> tuple[int, int | None]:
        """The best, or the best whose word began `before` a frame; and its node, if it waits at one."""
        self._slots[self._network.doorways] = DEAD  # they hold leftovers until the next frame fills them
        chosen = self._tokens if before is None else np.where(self._began_before(before), self._tokens, DEAD)
        place = int(chosen.argmax())
        return int(chosen[place]), place - len(self._slots) if place >= len(self._slots) else None

    def trace(self, token: int, node: int | None) -> Path | None:
        """The words that led to a token, or None if it is dead or began longer ago than the history."""
        last, spans, stop = token, [], self.frame
        while node != 0:
            start = stop - 1 - ((stop - 1 - token) & FRAME_MASK)
            if not tokens.is_alive(token) or start < max(self._first_frame, self.frame - HISTORY_FRAMES + 1):
                return None
            if node is not None:  # the word ended when its token first stood at the node
                waited = self._history[np.arange(start, stop) & FRAME_MASK, node]
                stop = start + 1 + int((waited == token).argmax())
            arc = tokens.arc_of(token)
            spans.append(Span(arc, int(self._network.entries[arc]), start, stop))
            node, stop = int(self._network.sources[arc]), start
            token = int(self._history[(start - 1) & FRAME_MASK, node])
        if not spans:
            return None
        filler = int(self._history[(spans[0].stop - 1) & FRAME_MASK, 0])
        return Path(tuple(reversed(spans)), tokens.to_nats(last - filler))

    def best_path(self, finals: Ints) -> Path | None:
        """The best path to any of these nodes."""
        node = int(finals[self.nodes[finals].argmax()])
        return self.trace(int(self.nodes[node]), node)
