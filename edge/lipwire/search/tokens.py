"""A token is one int64: its score in the high bits, then the arc that it is in, then the frame it entered.

So one `np.maximum` both picks the better path and carries its word link along, and since scores are whole
numbers they lose nothing however long the stream runs.
"""

import numpy as np

from lipwire.arrays import Floats, Ints

FRAME_BITS = 10
ARC_BITS = 20
HISTORY_FRAMES = 1 << FRAME_BITS  # entry frames wrap around, which limits an utterance to 20 s
FRAME_MASK = HISTORY_FRAMES - 1
LINK_BITS = FRAME_BITS + ARC_BITS
LINK_MASK = (1 << LINK_BITS) - 1
DEAD = -(1 << 61)  # two of them still add up without overflow
_STEPS_A_NAT = 256


def from_nats(scores: Floats) -> Ints:
    return (scores * np.float32(_STEPS_A_NAT)).astype(np.int64) << LINK_BITS


def to_nats(token: int) -> float:
    return (token >> LINK_BITS) / _STEPS_A_NAT


def is_alive(token: int) -> bool:
    return token > DEAD // 2


def arc_of(token: int) -> int:
    return (token & LINK_MASK) >> FRAME_BITS
