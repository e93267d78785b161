"""Files that ship in the package. The scripts folder remakes them."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lipwire.vision.synchrony import SynchronyModel

BUILTIN_MODEL = Path(__file__).with_name("builtin.lwm")
DEMO_CLIP = Path(__file__).with_name("demo.wav")
LIP_NETWORKS = Path(__file__).with_name("lips.msgpack")


@cache
def synchrony_model() -> "SynchronyModel":
    """The pretrained lip networks, for a model file to embed. recipes/lips remakes them."""
    import msgspec

    from lipwire.vision.synchrony import SynchronyModel  # the paths above should not cost numpy

    return msgspec.msgpack.decode(LIP_NETWORKS.read_bytes(), type=SynchronyModel)
