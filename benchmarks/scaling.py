"""How cost grows with block size, grammar and picture size; with --training, also with speakers and clips."""

import argparse
import itertools
import time
from collections.abc import Callable

import cv2
import numpy as np
from msgspec.structs import replace

from footage import load
from lipwire import Recognizer, VideoFrame, load_model
from lipwire.devices.media import read_audio
from lipwire.grammar.spec import Grammar, Intent
from lipwire.inputs import SAMPLE_RATE
from lipwire.parts import face_parts
from lipwire.recordings.manifest import Take
from lipwire.vision.tracker import MouthTracker
from workshop import COMMANDS, LIPWIRE, TAUGHT, Workshop, cpu_s

SECONDS = 60


def timed_ms(job: Callable[..., object], *arguments: object) -> float:
    started = time.process_time()
    job(*arguments)
    return 1000 * (time.process_time() - started)


def feed(recognizer: Recognizer, speech: np.ndarray, block_s: float) -> None:
    stream = recognizer.stream()
    for block in speech.reshape(-1, round(block_s * SAMPLE_RATE)):
        stream.feed(block)


def blocks(shop: Workshop, speech: np.ndarray) -> None:
    recognizer = Recognizer(load_model(shop.model(TAUGHT)))
    for block_s in (0.01, 0.08, 0.4, 10):
        print(f"blocks of {block_s} s: {timed_ms(feed, recognizer, speech, block_s) / SECONDS:.2f} ms/s")


def grammars(shop: Workshop, speech: np.ndarray) -> None:
    model = load_model(shop.model("pizza"))
    words = tuple(sorted(set(model.speech.vocabulary.words)))
    slots = {name: words[10 * place : 10 * place + 10] for place, name in enumerate("abcd")}
    listed = {" ".join(phrase) for phrase in np.random.default_rng(0).choice(words, (10_000, 3))}
    for name, grammar in {
        "in four slots": Grammar(slots=slots, intents={"a": Intent(("{a} {b} {c} {d}",))}),
        "of three random words": Grammar(intents={"a": Intent(tuple(sorted(listed)))}),
    }.items():
        large = replace(model, grammar=grammar)
        cost_ms = timed_ms(feed, Recognizer(large), speech, 0.08) / SECONDS
        print(f"10,000 phrases {name}: {timed_ms(Recognizer, large):.0f} ms to load, {cost_ms:.1f} ms/s")


def pictures(shop: Workshop) -> None:
    images, _ = load(shop.takes("grid", "test")[0].path)
    for height in (240, 480, 1080):
        frames = [
            VideoFrame(cv2.resize(image, (height * 5 // 4, height)), n / 25) for n, image in enumerate(images)
        ]
        cost_ms = timed_ms(list, map(MouthTracker(face_parts()).track, frames)) / len(frames)
        print(f"tracking at {height}p: {cost_ms:.2f} ms a picture")


def speakers(shop: Workshop) -> None:
    takes = shop.takes("speech_commands") + shop.takes("speech_commands", "test")
    names, clips = (
        sorted({take.speaker for take in takes}),
        [take.path for take in shop.takes("fsdd", "test")],
    )
    for count in (2, 40, len(names)):
        chosen = [Take(take.path, take.speaker, "", "") for take in takes if take.speaker in names[:count]]
        run = shop.folder / "speakers"
        enrol_s = cpu_s([*LIPWIRE, "train", shop.manifest("speakers", chosen), "-o", run, "--jobs", "1"])
        name_ms = 1000 * cpu_s([*LIPWIRE, "identify", run / "trained.lwm", *clips]) / len(clips)
        print(f"{count} speakers: train {enrol_s:.0f} s, identify {name_ms:.1f} ms a clip")


def training(shop: Workshop) -> None:
    """Larger sets are the same takes again. Past 400 takes a word, `train` draws a sample."""
    takes = [
        Take(take.path, "", take.text, "") for take in shop.takes("speech_commands") if take.text in COMMANDS
    ]
    takes = [takes[index] for index in np.random.default_rng(0).permutation(len(takes))]
    for count in (100, 2000, 20_000):
        manifest = shop.manifest("clips", itertools.islice(itertools.cycle(takes), count))
        train_s = cpu_s([*LIPWIRE, "train", manifest, "-o", shop.folder / "clips", "--jobs", "1"])
        print(f"{count} clips: train {train_s:.0f} s of CPU", flush=True)


def main() -> None:
    cv2.setNumThreads(1)
    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument("--training", action="store_true", help="this takes about ten minutes more")
    shop = Workshop.from_arguments(__doc__, parser)
    speech = read_audio(shop.recording("speech"))[: SECONDS * SAMPLE_RATE]
    blocks(shop, speech)
    grammars(shop, speech)
    pictures(shop)
    if parser.parse_known_args()[0].training:
        speakers(shop)
        training(shop)


if __name__ == "__main__":
    main()
