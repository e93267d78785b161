"""Endpointing: when a path through an endless stream is over, and worth a closer look."""

from collections.abc import Collection

import numpy as np

from lipwire.arrays import Floats
from lipwire.inputs import HOP_FRAMES
from lipwire.search.network import Network
from lipwire.search.tokens import LINK_MASK, to_nats
from lipwire.search.viterbi import Decoder, Path

# With the front end's look-ahead this is a quarter of a second, longer than the closure of a stop.
ENDING_FRAMES = 9


class Spotter:
    def __init__(
        self,
        network: Network,
        finals: Collection[int],
        pause_frames: int,
        ceilings: Floats,
        prompt: Collection[int] = (),
    ) -> None:
        """`ceilings` (states,) limit the scores.

        A final node that the grammar could go on from waits out the pause, unless it is `prompt`.
        """
        self.decoder = Decoder(network)
        self._pause_frames = max(pause_frames, ENDING_FRAMES)
        self._ceilings = ceilings
        self._finals = np.array(sorted(finals))
        self._patient = (network.fan_out[self._finals] > 0) & ~np.isin(self._finals, list(prompt))

    def advance(self, scores: Floats) -> Path | None:
        """Decode a hop. Returns a complete path that beats the background, once, when it is over."""
        self.decoder.advance(np.minimum(scores, self._ceilings))
        path = self._ended_path()
        if path:
            self.decoder.forget(before=path.stop)
        self.decoder.prune(self._pause_frames + HOP_FRAMES)
        return path

    def finish(self) -> Path | None:
        """The best complete path, when no more scores will come."""
        path = self.decoder.best_path(self._finals)
        self.decoder.restart(self.decoder.frame)
        return path if path and path.score > 0 else None

    def _ended_path(self) -> Path | None:
        decoder, finals = self.decoder, self._finals
        waiting = decoder.nodes[finals]
        if waiting.max() <= LINK_MASK:
            return None
        then = np.where(
            self._patient,
            decoder.nodes_ago(self._pause_frames)[finals],
            decoder.nodes_ago(ENDING_FRAMES)[finals],
        )
        due = finals[(waiting == then) & (waiting > LINK_MASK)]
        if not len(due):
            return None
        path = decoder.best_path(due)
        if path is None:
            decoder.restart(decoder.frame)
            return None
        # The best of all may be a later word of a longer phrase, or only a fresh start that hides a rival.
        for token, node in (decoder.best_token(before=path.stop), decoder.best_token()):
            rival = decoder.trace(token, node) if to_nats(token) > path.score else None
            if rival and rival.start < path.stop:
                return None
        return path
