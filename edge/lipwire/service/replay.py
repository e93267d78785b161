"""A media file in place of the devices."""

from collections.abc import Iterator
from pathlib import Path

from lipwire.devices.media import play, probe
from lipwire.devices.meter import Meter
from lipwire.devices.playback import usable_streams
from lipwire.events import CameraHealth, DeviceState, MicHealth
from lipwire.inputs import HOP_SAMPLES, SAMPLE_RATE, Gap, Use, VideoFrame
from lipwire.recognition.recognizer import Recognizer
from lipwire.service.feed import Input

_FAST_TURN_S = 1.0  # of the file, between looks at the sockets


class ReplayFeed:
    """A `Feed` that starts at its first turn. Nothing is shed and nothing is late, so results repeat."""

    def __init__(self, path: Path, recognizer: Recognizer, *, fast: bool) -> None:
        self.has_sound = usable_streams(recognizer, path) is not Use.LIPS
        self._has_video = probe(path).has_video and recognizer.watches
        self.ended = False
        self.latest_frame: VideoFrame | None = None
        self._fast = fast
        self._items = _in_hops(play(path, audio=self.has_sound, video=self._has_video))
        self._origin_s: float | None = None
        self._played_s = 0.0
        self._meter = Meter()

    def wait_for(self, now_s: float) -> tuple[None, float]:
        if self._fast or self._origin_s is None:
            return None, now_s
        return None, min(self._origin_s + self._played_s + HOP_SAMPLES / SAMPLE_RATE, now_s + 0.1)

    def take(self, now_s: float) -> Iterator[Input]:
        if self._origin_s is None:
            self._origin_s = now_s
        until_s = self._played_s + _FAST_TURN_S
        if not self._fast:
            until_s = min(until_s, now_s - self._origin_s - HOP_SAMPLES / SAMPLE_RATE)
        while self._played_s <= until_s:
            item = next(self._items, None)
            if item is None:
                self.ended = True
                return
            if isinstance(item, VideoFrame):
                self.latest_frame = item
            elif isinstance(item, Gap):
                self._played_s += item.duration_s
            else:
                self._played_s += len(item) / SAMPLE_RATE
                self._meter.add(item, self._played_s)
            yield item

    def age_s(self, stream_s: float, now_s: float) -> float:
        return 0.0

    def states(self, now_s: float) -> tuple[DeviceState, DeviceState]:
        return "ok" if self.has_sound else "off", "ok" if self._has_video else "off"

    def health(self, now_s: float) -> tuple[MicHealth, CameraHealth]:
        mic, camera = self.states(now_s)
        level_db, peak_db = self._meter.read_db(self._played_s)
        return MicHealth(state=mic, level_db=level_db, peak_db=peak_db), CameraHealth(state=camera)


def _in_hops(items: Iterator[Input]) -> Iterator[Input]:
    for item in items:
        if isinstance(item, VideoFrame | Gap):
            yield item
        else:
            yield from (item[first : first + HOP_SAMPLES] for first in range(0, len(item), HOP_SAMPLES))
