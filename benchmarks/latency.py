"""The daemon in real time, beside microWakeWord: CPU, delay, memory and start-up. Exits with 1 on a miss.

Both get the same sound at the same moment, through pipes, in blocks as from a sound card. The delay runs from
a command's last sound within 20 dB of its peak to the subscriber having the event.
"""

import os
import shlex
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from statistics import median
from typing import BinaryIO, NamedTuple

import cv2
import numpy as np
import psutil

from footage import load
from lipwire import Subscriber
from lipwire.arrays import Floats
from lipwire.devices.media import read_audio
from lipwire.devices.writer import wav_bytes
from lipwire.inputs import SAMPLE_RATE
from workshop import LIPWIRE, PEER, TAUGHT, Target, Workshop, report

SECONDS = 40  # of each kind of sound
BLOCK_SAMPLES = 640  # the period that the daemon asks of a sound card


class Listener(NamedTuple):
    process: psutil.Process
    pipe: BinaryIO

    def cpu_s(self) -> float:
        """Of all its threads. The kernel's usual count is in steps of 10 ms, which is too coarse."""
        tasks = Path(f"/proc/{self.process.pid}/task").glob("*/schedstat")
        return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9


@contextmanager
def listening(command: list[object], fifo: Path) -> Iterator[Listener]:
    os.mkfifo(fifo)
    with subprocess.Popen([*map(str, command)], stdout=subprocess.DEVNULL) as process:
        try:
            with fifo.open("wb", buffering=0) as pipe:
                yield Listener(psutil.Process(process.pid), pipe)
        finally:
            process.terminate()


def serve(model: Path, endpoint: str, mic: str) -> list[object]:
    return [*LIPWIRE, "serve", model, "--bind", endpoint, "--mic", f"command:{mic}"]


def compose(paths: list[Path]) -> tuple[Floats, list[float]]:
    """The commands with quiet noise between them, and when each ends."""
    random = np.random.default_rng(0)
    pieces, ends_s = [np.zeros(2 * SAMPLE_RATE)], []
    for path in paths:
        clip = read_audio(path)
        powers = np.square(clip[: len(clip) // 160 * 160]).reshape(-1, 160).mean(axis=1)
        last = np.flatnonzero(powers > powers.max() / 100)[-1]
        ends_s.append((sum(map(len, pieces)) + 160 * (last + 1)) / SAMPLE_RATE)
        pieces += [clip, np.zeros(SAMPLE_RATE + random.integers(SAMPLE_RATE // 2))]
    sound = np.concatenate(pieces)
    return sound + random.normal(0, 3e-4, len(sound)), ends_s


class Room:
    """Hands every listener each block when its last sample is due."""

    def __init__(self, listeners: list[Listener]) -> None:
        self.listeners, self.played_until_s = listeners, time.monotonic()

    def play(self, sound: Floats) -> list[float]:
        """Each listener's CPU, in ms a second."""
        samples = (32767 * sound.clip(-1, 1)).astype("<i2")
        before_s = [listener.cpu_s() for listener in self.listeners]
        for block in samples[: len(samples) // BLOCK_SAMPLES * BLOCK_SAMPLES].reshape(-1, BLOCK_SAMPLES):
            self.played_until_s += BLOCK_SAMPLES / SAMPLE_RATE
            time.sleep(max(0, self.played_until_s - time.monotonic()))
            for listener in self.listeners:
                listener.pipe.write(block.tobytes())
        used_s = np.subtract([listener.cpu_s() for listener in self.listeners], before_s)
        return list(1000 * used_s * SAMPLE_RATE / len(samples))


def delays_s(room: Room, commands: Subscriber, sound: Floats, ends_s: list[float]) -> list[float]:
    found, start_s = [], room.played_until_s
    while commands.receive(0):  # any from earlier sound
        pass
    speaker = threading.Thread(target=room.play, args=(sound,))
    speaker.start()
    while speaker.is_alive():
        if event := commands.receive(0.2):
            now_s = time.monotonic() - start_s
            ended_s = now_s - (event.decided_s - event.end_s)
            found.append(now_s - min(ends_s, key=lambda end_s: abs(end_s - ended_s)))
    return found


def live(shop: Workshop, folder: Path) -> Iterator[Target]:
    sounds = {kind: read_audio(shop.recording(kind))[: SECONDS * SAMPLE_RATE] for kind in ("speech", "quiet")}
    words = {take.text for take in shop.own_takes(TAUGHT)}
    clips = list(
        {take.text: take.path for take in shop.own_takes(TAUGHT, "test") if take.text in words}.values()
    )
    commands, ends_s = compose(clips)
    models = {name: shop.model(name) for name in (TAUGHT, "pizza")}
    endpoints = {name: f"ipc://{folder}/{name}.events" for name in models}
    with ExitStack() as stack:
        fifo = folder / "peer.wav"
        listeners = [stack.enter_context(listening([*PEER, "microwakeword", fifo], fifo))]
        room_for_all = np.zeros(10 * SECONDS * SAMPLE_RATE, np.float32)
        listeners[0].pipe.write(wav_bytes(room_for_all)[: -2 * len(room_for_all)])  # the header alone
        for name, endpoint in endpoints.items():
            command = serve(models[name], endpoint, f"exec cat {shlex.quote(str(folder / name))}")
            listeners.append(stack.enter_context(listening(command, folder / name)))
        subscribers = [
            stack.enter_context(Subscriber(endpoint, topics=["command."])) for endpoint in endpoints.values()
        ]
        room = Room(listeners)
        room.play(sounds["speech"][-5 * SAMPLE_RATE :])  # until all have loaded what they need
        for kind, least in (("speech", 1.5), ("quiet", 3)):
            peer, taught, typed = room.play(sounds[kind])
            print(f"{kind}, CPU ms/s: microWakeWord {peer:.1f}, 16 words {taught:.1f}, pizza {typed:.1f}")
            yield Target(f"{kind}: microWakeWord's CPU over that of 16 words", peer / taught, least=least)
        found_s = delays_s(room, subscribers[0], commands, ends_s) or [np.inf]
        print(f"{len(found_s)} commands from {len(clips)} clips, at worst {1000 * max(found_s):.0f} ms")
        yield Target("median delay, ms", 1000 * median(found_s), most=350)
        for name, listener, most in (("16 words", listeners[1], 90), ("pizza", listeners[2], 110)):
            yield Target(f"memory with {name}, MB", listener.process.memory_info().rss / 2**20, most=most)


def with_a_camera(shop: Workshop, folder: Path) -> Target:
    """A filmed sentence plays in a loop, as a ribbon camera and a microphone would give it."""
    images, sound = load(shop.takes("grid", "test")[0].path)
    frames = (cv2.cvtColor(cv2.resize(image, (640, 480)), cv2.COLOR_BGR2YUV_I420) for image in images)
    (folder / "film.yuv").write_bytes(b"".join(frame.tobytes() for frame in frames))
    (32767 * np.resize(sound, 3 * SAMPLE_RATE).clip(-1, 1)).astype("<i2").tofile(folder / "sound.raw")
    stand_in = shlex.join([sys.executable, str(Path(__file__).parents[1] / "tests" / "stand_ins.py")])
    (camera := folder / "rpicam-vid").write_text(f'#!/bin/sh\nexec {stand_in} rpicam-vid "$@"\n')
    camera.chmod(0o755)
    mic = f"exec {stand_in} mic {shlex.quote(str(folder / 'sound.raw'))}"
    command = [*serve(shop.model("grid"), f"ipc://{folder}/filmed", mic), "--camera", "ribbon"]
    settings = os.environ | {"PATH": f"{folder}:{os.environ['PATH']}", "STAND_IN": str(folder)}
    with subprocess.Popen([*map(str, command)], env=settings) as daemon:
        try:
            with Subscriber(f"ipc://{folder}/filmed", topics=["health"]) as events:
                healths = [one for one in islice(events, SECONDS // 2) if one.face_in_view]
        finally:
            daemon.terminate()
    print(f"with a face in view: {median(one.cpu_percent for one in healths):.1f}% of a core")
    return Target("memory with a camera, MB", max(one.memory_mb for one in healths), most=170)


def cpu_s_until_ready(command: list[object]) -> float:
    with subprocess.Popen([*map(str, command)], stderr=subprocess.PIPE, text=True) as process:
        while "ready" not in (line := process.stderr.readline()):
            if not line:
                sys.exit(f"{command} failed")
        used_s = sum(psutil.Process(process.pid).cpu_times()[:2])
        process.terminate()
    return used_s


def start(shop: Workshop, folder: Path) -> Target:
    ours = serve(shop.model(TAUGHT), f"ipc://{folder}/events", "sleep 60")
    imports = "import numpy, onnxruntime, zmq, sys, time; print('ready', file=sys.stderr); time.sleep(60)"
    runs = [[cpu_s_until_ready(each) for each in (ours, [sys.executable, "-c", imports])] for _ in range(3)]
    ours_s, floor_s = np.min(runs, axis=0)
    print(f"ready after {ours_s:.2f} s of CPU")
    return Target("start, over the import of numpy, onnxruntime and zmq", ours_s / floor_s, most=3)


def main() -> bool:
    shop = Workshop.from_arguments(__doc__)
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_STATE_HOME"] = os.environ["XDG_RUNTIME_DIR"] = folder  # apart from any real daemon
        return report(
            [start(shop, Path(folder)), *live(shop, Path(folder)), with_a_camera(shop, Path(folder))]
        )


if __name__ == "__main__":
    sys.exit(main())
