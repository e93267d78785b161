"""What enrolment knows of voices before it has heard any. scripts/train_voice_prior.py makes it."""

from pathlib import Path

from msgspec import Struct

from lipwire.model.codec import decode
from lipwire.scoring.gaussians import Mixtures
from lipwire.speakers.network import Network

BUNDLED_PRIOR = Path(__file__).parents[1] / "bundled" / "voice_prior.msgpack"


class Prior(Struct, frozen=True, eq=False):
    network: Network
    anyone: Mixtures  # the background model: one mixture for all voices


def load_prior() -> Prior:
    return decode(BUNDLED_PRIOR.read_bytes(), Prior)
