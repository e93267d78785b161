"""Endpointing: when a path through an endless stream is over, and worth a closer look.

A token at a final node is a candidate once

    it has waited there unchanged for `ENDING_FRAMES`, or for the pause if the grammar could go on from there,
    and it scores more than the path that has heard only filler and silence,
    and no better path overlaps it.

A waiting token gains nothing, while the filler gains on any speech, so speech after a phrase counts against
it. Anything may follow an *open* final, the wake phrase. That is a candidate `ENDING_FRAMES` after its lead
over the filler has peaked.
"""

from collections.abc import Collection

import numpy as np

from lipwire.arrays import Floats
from lipwire.inputs import HOP_FRAMES
from lipwire.search.network import Network
from lipwire.search.tokens import LINK_BITS
from lipwire.search.viterbi import Decoder, Path

# With the encoder's look-ahead this is a quarter of a second, longer than the closure of a stop.
ENDING_FRAMES = 7


class Endpointer:
    """Owns a decoder that runs all the time."""

    def __init__(
        self, network: Network, finals: Collection[int], pause_frames: int, open_finals: Collection[int] = ()
    ) -> None:
        self._decoder = Decoder(network)
        self._pause_frames = max(pause_frames, ENDING_FRAMES)
        self._finals = np.array(sorted(finals))
        self._open = list(open_finals)
        self._closed = np.setdiff1d(self._finals, self._open).astype(int)
        self._waits = {
            node: self._pause_frames if network.fan_out[node] else ENDING_FRAMES
            for node in self._closed.tolist()
        }
        self._least_wait = min([*self._waits.values(), *[ENDING_FRAMES] * bool(self._open)])

    @property
    def frame(self) -> int:
        """Of the next scores."""
        return self._decoder.frame

    def restart(self, frame: int) -> None:
        self._decoder.restart(frame)

    def advance(self, scores: Floats, filler: Floats | None = None) -> Path | None:
        """Decode a hop, and return a candidate if one is due. Each is returned once."""
        self._decoder.advance(scores, filler)
        path = self._candidate() or self._open_candidate(len(scores))
        self._decoder.prune(self._pause_frames + HOP_FRAMES)
        return path

    def finish(self) -> Path | None:
        """The best complete path, when no more scores will come."""
        path = self._decoder.best_path(self._finals)
        self._decoder.restart(self._decoder.frame)
        return path if path and path.score > 0 else None

    def leader(self, least_nats: float) -> Path | None:
        """The best path, complete or not, if it is that far ahead of the filler."""
        token, node = self._decoder.best_token()
        return self._decoder.trace(token, node) if self._decoder.lead_nats(token) > least_nats else None

    def frames_before_a_candidate(self) -> int:
        """None can be due sooner. This is advice on when to wake, and decides nothing."""
        decoder, soonest = self._decoder, self._least_wait + 1
        for node, token in self._ahead():
            waited = next(
                (ago for ago in range(self._waits[node]) if decoder.token_ago(node, ago + 1) != token), None
            )
            soonest = min(soonest, 1 if waited is None else self._waits[node] - waited)
        for node in self._open:
            if (leads := decoder.recent_leads(node, ENDING_FRAMES)).max() > 0:
                soonest = min(soonest, 1 + int(leads.argmax()))
        return soonest

    def _ahead(self) -> list[tuple[int, int]]:
        """The closed finals whose tokens beat the filler, with those tokens, the best first."""
        tokens = self._decoder.nodes[self._closed]
        places = (tokens > self._decoder.nodes[0]).nonzero()[0]
        return sorted(
            ((int(self._closed[place]), int(tokens[place])) for place in places), key=lambda pair: -pair[1]
        )

    def _open_candidate(self, new_frames: int) -> Path | None:
        for node in self._open:
            leads = self._decoder.recent_leads(node, 1 + new_frames + ENDING_FRAMES)
            if 0 < (peak := int(leads.argmax())) <= new_frames and leads[peak] > 0:
                return self._decoder.trace(self._decoder.token_ago(node, len(leads) - 1 - peak), node)
        return None

    def _candidate(self) -> Path | None:
        decoder = self._decoder
        for node, token in self._ahead():
            if decoder.token_ago(node, self._waits[node]) == token:
                path = decoder.trace(token, node)
                if path and self._is_overtaken(path, token):
                    return None
                decoder.drop(self._closed, before=path.stop if path else decoder.frame)
                return path
        return None

    def _is_overtaken(self, path: Path, token: int) -> bool:
        # The best of all may be a later word of a longer phrase, or only a fresh start that hides a rival.
        decoder = self._decoder
        for best, node in (decoder.best_token(before=path.stop), decoder.best_token()):
            rival = decoder.trace(best, node) if best >> LINK_BITS > token >> LINK_BITS else None
            if rival and rival.start < path.stop:
                return True
        return False
