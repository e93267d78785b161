"""Run the daemon for a simulated day, faster than real time, and check that it ends as it began.

    python benchmarks/soak.py MODEL PASSAGE [FILLER...] [--hours 24]

The daemon, its clock-keeping, its socket and a subscriber are real; the devices and the passing of time are
simulated. The microphone runs 200 ppm fast, and the wall clock jumps half way. PASSAGE, which must hold
commands, is played near the start and again at the end; between them PASSAGE and each FILLER take turns. If
PASSAGE has video, a camera shows it too: an hour of that is `--hours 1`. Exits with 1 if a check fails.
"""

import argparse
import itertools
import sys
import tempfile
import time
from collections import deque
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from lipwire import Recognizer, Subscriber, VideoFrame, load_model
from lipwire.arrays import Floats
from lipwire.daemon.config import EventSettings
from lipwire.daemon.engine import Engine, load
from lipwire.daemon.feeds import LiveFeed
from lipwire.daemon.loop import Daemon
from lipwire.daemon.publisher import Publisher
from lipwire.daemon.system import memory_mb
from lipwire.devices.media import play, read_audio
from lipwire.devices.watch import Watch
from lipwire.inputs import HOP_SAMPLES, SAMPLE_RATE

MOST_GROWTH_MB = 2.0
MOST_SKEW_S = 0.02
MOST_SHIFT_S = 0.1  # of a command within the passage; the decoder adapts to the room that it has heard
WARM_UP_S = 120  # until every ring buffer and cache is full
PAUSE_HOPS = 25


class Clip(NamedTuple):
    sound: Floats
    frames: list[VideoFrame]


def load_clip(path: Path, *, video: bool) -> Clip:
    """Padded with faint noise to whole hops, so that every playing falls on them alike."""
    sound = read_audio(path)
    padding = np.random.default_rng(0).normal(0, 1e-4, PAUSE_HOPS * HOP_SAMPLES + -len(sound) % HOP_SAMPLES)
    frames = [item for item in play(path, audio=False) if isinstance(item, VideoFrame)] if video else []
    return Clip(np.concatenate([sound, padding], dtype=np.float32), frames)


class Device:
    """Stands in for a microphone or a camera, and hands over what it has been given."""

    def __init__(self) -> None:
        self.watch, self.arrived, self.waiting = Watch(0.0), 0, None

    def read(self, *_: float) -> object:
        return self.waiting


class Rig:
    def __init__(self, model: str, endpoint: str, drift_ppm: float, *, video: bool) -> None:
        self.now_s = self.worst_skew_s = 0.0
        self.wall_offset_s = time.time()
        self.played = self.commands = 0
        self.notices: deque[object] = deque(maxlen=5)
        self._rate_hz = SAMPLE_RATE * (1 + drift_ppm * 1e-6)
        self._random = np.random.default_rng(0)
        self._mic, self._camera = Device(), Device()
        self._true_times_s: dict[int, float] = {}
        self.feed = LiveFeed(self._mic, self._camera if video else None, 0.6, lambda: self.now_s)
        engine = Engine(load(model), Recognizer(load_model(model)), has_sound=True, video_offset_s=None)
        self._decode, engine.feed = engine.feed, self._measure_and_decode
        self._publisher = Publisher(EventSettings(endpoint), "soak")
        self._daemon = Daemon(engine, self.feed, self._publisher, None, 2.0, lambda: self.now_s)
        self._subscriber = Subscriber(
            endpoint, topics=["command."], max_age_s=np.inf, on_notice=self.notices.append
        )
        while not self._publisher.take_subscriptions():
            time.sleep(0.1)

    def play(self, clip: Clip, *, settle_s: float = 0.0) -> list[tuple[str, float]]:
        """The commands that reached the subscriber, each with its start in the clip."""
        start_s, frames = self.played / SAMPLE_RATE, deque(clip.frames)
        for first in range(0, len(clip.sound), HOP_SAMPLES):
            self.played += HOP_SAMPLES
            self.now_s = self.played / self._rate_hz + self._random.exponential(0.002)
            self._mic.waiting, self._camera.waiting = clip.sound[first : first + HOP_SAMPLES], []
            self._mic.watch.delivered(self.now_s, blank=False)
            self._true_times_s.clear()
            while frames and frames[0].time_s * SAMPLE_RATE < first + HOP_SAMPLES:
                frame = frames.popleft()
                arrival_s = (start_s + frame.time_s) * SAMPLE_RATE / self._rate_hz
                self._camera.waiting.append(VideoFrame(frame.image, arrival_s))
                self._true_times_s[id(frame.image)] = start_s + frame.time_s
            self._daemon.turn()
        commands = list(iter(lambda: self._subscriber.receive(settle_s), None))
        self.commands += len(commands)
        return [(each.text, round(each.start_s - start_s, 2)) for each in commands if each.end_s > start_s]

    def close(self) -> None:
        self._subscriber.close()
        self._publisher.close()

    def _measure_and_decode(self, item: object, now_s: float) -> list:
        if isinstance(item, VideoFrame):
            skew_s = abs(item.time_s - self._true_times_s[id(item.image)])
            self.worst_skew_s = max(self.worst_skew_s, skew_s)
        return self._decode(item, now_s)


def soak(rig: Rig, passage: Clip, fillers: list[Clip], hours: float) -> Iterator[tuple[bool, str]]:
    def probe() -> list[tuple[str, float]]:
        rig.play(passage)  # so that both probes follow the same sound
        return rig.play(passage, settle_s=0.5)

    programme = itertools.cycle([passage, *fillers])
    for _ in range(1 + len(fillers)):
        rig.play(next(programme))
    while rig.now_s < WARM_UP_S:
        rig.play(next(programme))
    first, first_mb = probe(), memory_mb()
    began_s, highest_mb = rig.now_s, first_mb
    for share in (0.5, 1.0):
        while rig.now_s < began_s + share * hours * 3600:
            rig.play(next(programme))
            highest_mb = max(highest_mb, memory_mb())
        rig.wall_offset_s += 86_400 if share < 1 else -3600
    last = probe()

    same = len(first) == len(last) and all(
        a[0] == b[0] and abs(a[1] - b[1]) <= MOST_SHIFT_S for a, b in zip(first, last, strict=True)
    )
    yield bool(first) and same, f"the passage gave {first} at the start, and {last} at the end"
    yield (
        highest_mb - first_mb <= MOST_GROWTH_MB,
        f"memory {first_mb} MB at the start, and {highest_mb} at most",
    )
    gaps = rig.feed.health(rig.now_s)[0].gaps
    yield not gaps and not rig.notices, f"{rig.commands} commands, {gaps} gaps, losses: {list(rig.notices)}"
    if passage.frames:
        yield (
            rig.worst_skew_s <= MOST_SKEW_S,
            f"sound and picture at most {1000 * rig.worst_skew_s:.1f} ms apart",
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("passage", type=Path)
    parser.add_argument("fillers", type=Path, nargs="*")
    parser.add_argument("--hours", type=float, default=24)
    parser.add_argument("--drift-ppm", type=float, default=200)
    arguments = parser.parse_args()

    passage = load_clip(arguments.passage, video=True)
    video = bool(passage.frames)
    fillers = [load_clip(path, video=video) for path in arguments.fillers]
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Rig(arguments.model, f"ipc://{folder}/events", arguments.drift_ppm, video=video)) as rig,
        patch("time.time", lambda: rig.now_s + rig.wall_offset_s),
    ):
        results = list(soak(rig, passage, fillers, arguments.hours))
    for passed, detail in results:
        print("ok  " if passed else "FAIL", detail)
    print(f"{rig.now_s / 3600:.2f} simulated hours took {time.process_time():.0f} s of CPU")
    return not all(passed for passed, _ in results)


if __name__ == "__main__":
    sys.exit(main())
