"""What Wyoming and actions add to the work, and what feedback tones cost in commands: bridges.py DATA"""

import asyncio
import csv
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import soxr
from scipy.signal import fftconvolve
from wyoming.audio import AudioChunk, AudioStop
from wyoming.client import AsyncTcpClient
from wyoming.wake import Detect

from lipwire import Command, Recognizer, load_model
from lipwire.bridges.actions import Action, Runner
from lipwire.bridges.feedback import ToneFilter, tune
from lipwire.bundled import DEMO_CLIP
from lipwire.devices.media import read_audio
from lipwire.inputs import HOP_SAMPLES, SAMPLE_RATE

RECOGNIZER = Recognizer(load_model("builtin"))
TAKES = 200
SPEECH_PEAK, TONE_PEAK = 0.1, 0.8  # 18 dB apart: the loudspeaker is much nearer than the talker


def wyoming() -> None:
    sound = np.tile(np.round(read_audio(DEMO_CLIP) * 32767).astype("<i2"), 4)
    pcm, duration_s = sound.tobytes(), len(sound) / SAMPLE_RATE
    stream, began_s = RECOGNIZER.stream(), time.process_time()
    for first in range(0, len(sound), HOP_SAMPLES):
        stream.feed(sound[first : first + HOP_SAMPLES])
    bare_s = time.process_time() - began_s
    print(f"A bare stream: {1000 * bare_s / duration_s:.1f} ms of CPU a second")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    async def satellite(chunk_bytes: int) -> None:
        async with AsyncTcpClient("127.0.0.1", port) as client:
            await client.write_event(Detect(["never said"]).event())
            for first in range(0, len(pcm), chunk_bytes):
                await client.write_event(
                    AudioChunk(SAMPLE_RATE, 2, 1, pcm[first : first + chunk_bytes]).event()
                )
            await client.write_event(AudioStop().event())
            await client.read_event()

    async def satellites(count: int, chunk_bytes: int) -> None:
        await asyncio.gather(*(satellite(chunk_bytes) for _ in range(count)))

    command = [sys.executable, "-m", "lipwire", "wyoming", "builtin", "--uri", f"tcp://127.0.0.1:{port}"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        process.stderr.readline()
        server = psutil.Process(process.pid)
        print("| Clients | Chunks | CPU for each, over a bare stream's | Memory |\n|--:|--:|--:|--:|")
        for count, chunk_ms in ((1, 10), (1, 80), (10, 10), (30, 80)):
            before_s = sum(server.cpu_times()[:2])
            asyncio.run(satellites(count, 32 * chunk_ms))
            ratio = (sum(server.cpu_times()[:2]) - before_s) / count / bare_s
            print(f"| {count} | {chunk_ms} ms | {ratio:.1f} | {server.memory_info().rss / 2**20:.0f} MB |")
        process.terminate()


def actions() -> None:
    def median_ms(work) -> float:
        times_s = []
        for _ in range(50):
            began_s = time.perf_counter()
            work()
            times_s.append(time.perf_counter() - began_s)
        return 1000 * statistics.median(times_s)

    async def one_command():
        times = {"start_s": 0, "end_s": 1, "decided_s": 1}
        yield Command(
            intent="0", slots={"a": 1}, text="", words=(), speaker=None, confidence=1, streams=(), **times
        )

    bare_ms = median_ms(lambda: subprocess.run(["/bin/true"]))
    with asyncio.Runner() as loop:
        for count in (1, 1000):
            listed = [Action(("/bin/true", "{a}"), intent=str(index)) for index in range(count)]
            runner = Runner(listed, Path(tempfile.gettempdir()))
            taken_ms = median_ms(lambda runner=runner: loop.run(runner.run(one_command())))
            print(f"One of {count} action(s), to its end: {taken_ms:.1f} ms; bare: {bare_ms:.1f} ms")


def feedback(data: Path) -> None:
    """Each take starts under a tune from an overdriven loudspeaker, in one of the rooms."""
    rng, folder = np.random.default_rng(0), data / "speech_commands"
    rooms = [read_audio(path) for path in sorted((data / "rir").glob("*.flac"))]
    with (folder / "manifest.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["split"] == "test"]
    rows = [row for row in rows if row["text"] in RECOGNIZER.model.grammar.intents]
    counts = {name: np.zeros(3, int) for name in ("No tones", "Tones, unfiltered", "Tones, filtered")}

    def heard(sound: np.ndarray) -> list[str]:
        stream = RECOGNIZER.stream()
        return [event.text for event in stream.feed(sound) + stream.finish() if event.type == "command"]

    for index, row in enumerate(rng.choice(rows, TAKES, replace=False)):
        take = read_audio(folder / row["path"])
        speech = np.pad(take * SPEECH_PEAK / np.abs(take).max(), (SAMPLE_RATE, 2 * SAMPLE_RATE))
        tones = tune(("wake", "accepted", "rejected")[index % 3])
        driven = np.tanh(4 * soxr.resample(tones, 1, 6) + 0.1) - np.tanh(0.1)
        echo = fftconvolve(soxr.resample(driven, 6, 1), rooms[index % len(rooms)])
        start = int(np.argmax(np.abs(speech) > SPEECH_PEAK / 5)) - SAMPLE_RATE // 20
        played = np.pad(echo * TONE_PEAK / np.abs(echo).max(), (start, len(speech)))[: len(speech)]
        noise, screened = rng.normal(0, 3e-4, len(speech)), slice(start, start + len(tones) + 6400)
        for name, count in counts.items():
            results = []
            for sound in (speech + noise, noise.copy()):
                sound += played * (name != "No tones")
                if name == "Tones, filtered":
                    sound[screened] = ToneFilter().apply(sound)[screened]
                results.append(heard(sound))
            count += (results[0] == [row["text"]], results[0] not in ([], [row["text"]]), bool(results[1]))
    print(f"| Of {TAKES} takes | Right | Wrong | Commands with nobody speaking |\n|---|--:|--:|--:|")
    for name, count in counts.items():
        print(f"| {name} |", *(f"{number} |" for number in count))


if __name__ == "__main__":
    wyoming()
    actions()
    feedback(Path(sys.argv[1]))
