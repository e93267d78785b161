"""The daemon's input: live devices, or a media file in their place."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from lipwire.arrays import Floats
from lipwire.devices.clock import SoundClock
from lipwire.devices.media import play, probe
from lipwire.devices.meter import Meter
from lipwire.devices.microphone import Microphone
from lipwire.devices.playback import usable_streams
from lipwire.events import CameraHealth, DeviceState, MicHealth
from lipwire.inputs import HOP_SAMPLES, SAMPLE_RATE, Gap, Use, VideoFrame
from lipwire.recognition.recognizer import Recognizer

if TYPE_CHECKING:
    from lipwire.devices.camera import Camera

_HOP_S = HOP_SAMPLES / SAMPLE_RATE
_TURNS_A_PROBE = 5
_SHED_VIDEO_S = 0.4  # this far behind, no picture is looked at
_SHED_SOUND_S = 1.5  # older sound is skipped: what is being said now matters more
_MOST_CREDIT_S = 0.2
_MOST_DEBIT_S = 0.3  # for one picture: the first also loads the face networks
_PICTURE_WAIT_S = 0.3  # with no sound, the clock waits this long for a picture before going on alone
_FAST_TURN_S = 1.0  # of the file, between looks at the sockets

Input = Floats | VideoFrame | Gap


class Feed(Protocol):
    """Every `now_s` is on the daemon's monotonic clock."""

    has_sound: bool
    ended: bool
    latest_frame: VideoFrame | None

    def wait_for(self, now_s: float, idle_s: float = 0.0) -> tuple[int | None, float]:
        """A descriptor to wake for, if any, and the time to wake in any case. `idle_s` is as the stream's."""

    def take(self, now_s: float) -> Iterator[Input]:
        """What has come in, on the stream's clock. Decode each item before asking for the next."""

    def age_s(self, stream_s: float, now_s: float) -> float:
        """How far behind real time that moment of the stream is."""

    def states(self, now_s: float) -> tuple[DeviceState, DeviceState]:
        """Of the microphone and the camera. Quick enough to ask at every turn."""

    def health(self, now_s: float) -> tuple[MicHealth, CameraHealth]: ...


class LiveFeed:
    """A microphone and a camera joined on the stream's clock, keeping up with real time whatever that costs.

    Pictures may take `cpu_share` of the time, and are thinned to fit.
    """

    ended = False

    def __init__(
        self, mic: Microphone | None, camera: Camera | None, cpu_share: float, monotonic: Callable[[], float]
    ) -> None:
        self.has_sound = mic is not None
        self.latest_frame: VideoFrame | None = None
        self._mic, self._camera = mic, camera
        self._cpu_share = cpu_share
        self._monotonic = monotonic
        self._turn_s = monotonic()
        self._clock = SoundClock(self._turn_s)
        self._fed = 0  # samples of sound and of gaps
        self._meter = Meter()
        self._restarts_seen: int | None = None
        self._in_gap = False
        self._turns = 0
        self._gaps = self._lost = self._frames_used = 0
        self._credit_s = _MOST_CREDIT_S
        self._frame_s = -1.0
        self._frame_counts = deque([(self._turn_s, 0, 0)])  # the time, the frames arrived, the frames used

    def wait_for(self, now_s: float, idle_s: float = 0.0) -> tuple[int | None, float]:
        """Sleep until the last sample that is wanted is due, and watch the pipe only if it is overdue.

        A wake finds the caches cold, and costs more than decoding several hops.
        """
        if self._mic and self._mic.watch.running:
            idle_s = 0 if self._camera else min(idle_s, self._mic.watch.silent_at_s() - now_s)
            hop = math.ceil((self._fed + max(round(idle_s * SAMPLE_RATE), 1)) / HOP_SAMPLES)
            # Now and then be there early, or sound that had begun to come sooner would go unnoticed.
            due_s = self._clock.offset_s + hop * _HOP_S + (0.001 if self._turns % _TURNS_A_PROBE else -0.005)
            if now_s < due_s - 0.006:
                return None, min(due_s, now_s + max(idle_s, 0) + 2 * _HOP_S)
        return self._mic.fileno() if self._mic else None, now_s + _HOP_S

    def take(self, now_s: float) -> Iterator[Input]:
        self._credit_s = min(self._credit_s + self._cpu_share * (now_s - self._turn_s), _MOST_CREDIT_S)
        self._turn_s, self._turns = now_s, self._turns + 1
        sound = list(self._hear(self._mic, now_s)) if self._mic else []
        if self._camera:
            heard_s = sum(len(item) for item in sound if not isinstance(item, Gap)) / SAMPLE_RATE
            yield from self._see(self._camera.read(), behind=heard_s > _SHED_VIDEO_S)
        yield from sound
        if not self._mic:
            yield from self._skip_to(now_s - _PICTURE_WAIT_S)

    def age_s(self, stream_s: float, now_s: float) -> float:
        return max(0.0, self._clock.age_s(stream_s, now_s))

    def states(self, now_s: float) -> tuple[DeviceState, DeviceState]:
        return (
            self._mic.watch.state(now_s)[0] if self._mic else "off",
            self._camera.watch.state(now_s)[0] if self._camera else "off",
        )

    def health(self, now_s: float) -> tuple[MicHealth, CameraHealth]:
        return (
            self._mic_health(self._mic, now_s) if self._mic else MicHealth(),
            self._camera_health(self._camera, now_s) if self._camera else CameraHealth(),
        )

    def close(self) -> None:
        if self._mic:
            self._mic.close()
        if self._camera:
            self._camera.close()

    def _hear(self, mic: Microphone, now_s: float) -> Iterator[Floats | Gap]:
        samples = mic.read(now_s)
        if len(samples):
            self._meter.add(samples, now_s)
            if mic.watch.restarts != self._restarts_seen:
                self._restarts_seen = mic.watch.restarts
                began_s = now_s - len(samples) / SAMPLE_RATE
                if self._fed:
                    yield from self._skip_to(began_s)
                self._clock.restart(began_s - self._fed / SAMPLE_RATE, mic.watch.opened_s)
        elif mic.watch.state(now_s)[0] == "down":
            self._clock.forget_held()
            yield from self._skip_to(now_s)
        for placed in self._clock.place(samples, self._fed, now_s):
            yield from self._skip(placed) if isinstance(placed, int) else self._recent(placed, now_s)

    def _recent(self, samples: Floats, now_s: float) -> Iterator[Floats | Gap]:
        too_old_s = self._clock.age_s(self._fed / SAMPLE_RATE, now_s) - _SHED_SOUND_S
        shed = min(max(round(too_old_s * SAMPLE_RATE), 0), len(samples))
        yield from self._skip(shed)
        if shed < len(samples):
            self._fed += len(samples) - shed
            self._in_gap = False
            yield samples[shed:]

    def _see(self, frames: list[VideoFrame], *, behind: bool) -> Iterator[VideoFrame]:
        for frame in frames:
            self.latest_frame = frame
            time_s, began_s = frame.time_s - self._clock.offset_s, self._monotonic()
            # The clock has no origin until the microphone has either spoken or been given up on.
            placed = self._fed > 0 if self._mic else time_s * SAMPLE_RATE >= self._fed
            if behind or self._credit_s <= 0 or not placed or time_s <= self._frame_s:
                continue
            self._frame_s = time_s
            self._frames_used += 1
            if not self._mic:
                self._fed = round(time_s * SAMPLE_RATE)
            yield VideoFrame(frame.image, time_s)
            self._credit_s -= min(self._monotonic() - began_s, _MOST_DEBIT_S)

    def _skip_to(self, monotonic_s: float) -> Iterator[Gap]:
        return self._skip(round((monotonic_s - self._clock.offset_s) * SAMPLE_RATE) - self._fed)

    def _skip(self, count: int) -> Iterator[Gap]:
        if count > 0:
            self._fed += count
            self._lost += count
            self._gaps += not self._in_gap
            self._in_gap = True
            yield Gap(count / SAMPLE_RATE)

    def _mic_health(self, mic: Microphone, now_s: float) -> MicHealth:
        state, problem = mic.watch.state(now_s)
        level_db, peak_db = self._meter.read_db(now_s)
        return MicHealth(
            state=state,
            problem=problem,
            restarts=mic.watch.restarts,
            level_db=level_db,
            peak_db=peak_db,
            gaps=self._gaps,
            lost_s=round(self._lost / SAMPLE_RATE, 2),
        )

    def _camera_health(self, camera: Camera, now_s: float) -> CameraHealth:
        state, problem = camera.watch.state(now_s)
        counts, arrived = self._frame_counts, camera.arrived
        counts.append((now_s, arrived, self._frames_used))
        while counts[1][0] < now_s - 0.9:
            counts.popleft()
        span_s = max(now_s - counts[0][0], _HOP_S)
        return CameraHealth(
            state=state,
            problem=problem,
            restarts=camera.watch.restarts,
            fps=round((arrived - counts[0][1]) / span_s, 1),
            used_fps=round((self._frames_used - counts[0][2]) / span_s, 1),
            dropped=max(0, arrived - self._frames_used),
        )


class ReplayFeed:
    """A `Feed` that starts at its first turn. Nothing is shed and nothing is late, so results repeat."""

    def __init__(self, path: Path, recognizer: Recognizer, *, fast: bool) -> None:
        self.has_sound = usable_streams(recognizer, path) is not Use.LIPS
        self._has_video = probe(path).has_video and recognizer.watches
        self.ended = False
        self.latest_frame: VideoFrame | None = None
        self._fast = fast
        self._items = in_hops(play(path, audio=self.has_sound, video=self._has_video))
        self._origin_s: float | None = None
        self._played_s = 0.0
        self._meter = Meter()

    def wait_for(self, now_s: float, idle_s: float = 0.0) -> tuple[None, float]:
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


def in_hops(items: Iterable[Input]) -> Iterator[Input]:
    for item in items:
        if isinstance(item, VideoFrame | Gap):
            yield item
        else:
            yield from (item[first : first + HOP_SAMPLES] for first in range(0, len(item), HOP_SAMPLES))
