"""The real daemon in real time: its delay, start-up, memory and CPU.

    python benchmarks/latency.py MODEL CLIP...

Each clip holds one command. They are played in 20 ms blocks through `--mic 'command:...'`, with quiet noise
between them. The delay runs from a clip's last sound within 20 dB of its peak to the subscriber having the
event. Exits with 1 if a target is missed.
"""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from statistics import median

import numpy as np
import psutil

from lipwire import Subscriber
from lipwire.arrays import Ints
from lipwire.devices.media import read_audio
from lipwire.devices.writer import wav_bytes
from lipwire.inputs import FRAME_S, FRAME_SAMPLES, SAMPLE_RATE

MOST_DELAY_S = 0.45
MOST_START_RATIO = 3.0
SERVE = [sys.executable, "-m", "lipwire", "serve"]


def compose(paths: list[Path]) -> tuple[Ints, list[float]]:
    """The samples, and when each command ends."""
    random = np.random.default_rng(0)
    pieces, ends_s = [np.zeros(2 * SAMPLE_RATE)], []
    for path in paths:
        clip = read_audio(path)
        powers = np.square(clip[: len(clip) // 160 * 160]).reshape(-1, 160).mean(axis=1)
        last = np.flatnonzero(powers > powers.max() / 100)[-1]
        ends_s.append((sum(map(len, pieces)) + 160 * (last + 1)) / SAMPLE_RATE)
        pieces += [clip, np.zeros(SAMPLE_RATE + random.integers(SAMPLE_RATE // 2))]
    sound = np.concatenate(pieces)
    return (32767 * (sound + random.normal(0, 3e-4, len(sound))).clip(-1, 1)).astype("<i2"), ends_s


def speak(descriptor: int, samples: Ints, start_s: float) -> None:
    """Like a sound card, hand over each block when its last sample is due."""
    for index, first in enumerate(range(0, len(samples), FRAME_SAMPLES), 1):
        time.sleep(max(0, start_s + index * FRAME_S - time.monotonic()))
        os.write(descriptor, samples[first : first + FRAME_SAMPLES].tobytes())


def measure_delays(model: str, paths: list[Path], folder: Path) -> bool:
    samples, ends_s = compose(paths)
    os.mkfifo(folder / "mic")
    endpoint = f"ipc://{folder}/events"
    command = [
        *SERVE,
        model,
        "--bind",
        endpoint,
        "--mic",
        f"command:exec cat {shlex.quote(str(folder / 'mic'))}",
    ]
    delays_s, transits_s = [], []
    with subprocess.Popen(command) as daemon, Subscriber(endpoint, topics=["command."]) as commands:
        try:
            with (folder / "mic").open("wb") as pipe:
                process, start_s = psutil.Process(daemon.pid), time.monotonic()
                cpu_before_s = sum(process.cpu_times()[:2])
                speaker = threading.Thread(target=speak, args=(pipe.fileno(), samples, start_s))
                speaker.start()
                while speaker.is_alive():
                    if event := commands.receive(0.2):
                        now_s = time.monotonic() - start_s
                        delays_s.append(now_s - min(ends_s, key=lambda end_s: abs(end_s - event.end_s)))
                        transits_s.append(now_s - event.decided_s)
                cpu_s, memory = sum(process.cpu_times()[:2]) - cpu_before_s, process.memory_info().rss
        finally:
            daemon.terminate()
    if not delays_s:
        sys.exit("no command was recognised")
    print(f"{len(delays_s)} commands from {len(paths)} clips")
    print(f"delay: median {1000 * median(delays_s):.0f} ms, worst {1000 * max(delays_s):.0f} ms")
    print(f"  of which from the deciding sample to the subscriber: {1000 * median(transits_s):.1f} ms")
    ours_ms, peer_ms = 1000 * cpu_s * SAMPLE_RATE / len(samples), measure_peer(paths, folder)
    print(f"CPU {ours_ms:.1f} ms/s: {ours_ms / peer_ms:.1f} of microWakeWord's {peer_ms:.1f} for one word")
    print(f"memory {memory / 2**20:.0f} MB")
    return median(delays_s) <= MOST_DELAY_S


def measure_peer(paths: list[Path], folder: Path) -> float:
    """microWakeWord's CPU in ms a second, when it too has to wait for its sound."""
    samples, _ = compose(paths)
    os.mkfifo(folder / "peer.wav")
    command = [sys.executable, Path(__file__).with_name("peer.py"), "microwakeword", folder / "peer.wav"]
    with (
        subprocess.Popen(command, stdout=subprocess.DEVNULL) as peer,
        (folder / "peer.wav").open("wb") as pipe,
    ):
        pipe.write(wav_bytes(samples / 32768)[: -samples.nbytes])
        pipe.flush()
        time.sleep(2)  # it loads its model on seeing the header
        process = psutil.Process(peer.pid)
        before_s = sum(process.cpu_times()[:2])
        speak(pipe.fileno(), samples, time.monotonic())
        return 1000 * (sum(process.cpu_times()[:2]) - before_s) * SAMPLE_RATE / len(samples)


def seconds_to_ready(command: list[str]) -> float:
    began_s = time.perf_counter()
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while "ready" not in (line := process.stderr.readline()):
            if not line:
                sys.exit(f"{shlex.join(command)} failed")
        elapsed_s = time.perf_counter() - began_s
        process.terminate()
    return elapsed_s


def measure_start(model: str, folder: Path) -> bool:
    ours = [*SERVE, model, "--bind", f"ipc://{folder}/events", "--mic", "command:sleep 60"]
    floor = [sys.executable, "-c", "import numpy, onnxruntime, zmq, sys; print('ready', file=sys.stderr)"]
    ours_s, floor_s = np.min([[seconds_to_ready(each) for each in (ours, floor)] for _ in range(7)], axis=0)
    print(f"ready in {ours_s:.2f} s: {ours_s / floor_s:.1f} times the import of numpy, onnxruntime and zmq")
    return ours_s / floor_s <= MOST_START_RATIO


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("clips", type=Path, nargs="+")
    arguments = parser.parse_args()
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    with tempfile.TemporaryDirectory() as folder:
        quick = measure_start(arguments.model, Path(folder))
        return not (measure_delays(arguments.model, arguments.clips, Path(folder)) and quick)


if __name__ == "__main__":
    sys.exit(main())
