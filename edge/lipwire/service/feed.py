"""What the daemon asks of its input, whether that is devices or a file."""

from collections.abc import Iterator
from typing import Protocol

from lipwire.arrays import Floats
from lipwire.events import CameraHealth, DeviceState, MicHealth
from lipwire.inputs import Gap, VideoFrame

Input = Floats | VideoFrame | Gap


class Feed(Protocol):
    """Every `now_s` is on the daemon's monotonic clock."""

    has_sound: bool
    ended: bool
    latest_frame: VideoFrame | None

    def wait_for(self, now_s: float) -> tuple[int | None, float]:
        """A descriptor to wake for, if any, and the time to wake in any case."""

    def take(self, now_s: float) -> Iterator[Input]:
        """What has come in, on the stream's clock. Decode each item before asking for the next."""

    def age_s(self, stream_s: float, now_s: float) -> float:
        """How far behind real time that moment of the stream is."""

    def states(self, now_s: float) -> tuple[DeviceState, DeviceState]:
        """Of the microphone and the camera. Quick enough to ask at every turn."""

    def health(self, now_s: float) -> tuple[MicHealth, CameraHealth]: ...
