"""Commands right, wrong and never given, for lipwire and its peers, on the test rows of public data.

Each clip is heard by itself, with 1.5 s of its background on each side.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from pocketsphinx import Decoder
from pymicro_wakeword import MicroWakeWord, MicroWakeWordFeatures
from pymicro_wakeword import Model as WakeWord

from lipwire import Recognizer, load_model
from lipwire.arrays import Floats
from lipwire.devices.media import read_audio
from lipwire.grammar.graph import WordGraph, compile_grammar
from lipwire.inputs import SAMPLE_RATE
from lipwire.recordings.manifest import Take
from lipwire_export.data.augment import in_a_hall, mix
from lipwire_export.data.background import Background, load_background
from lipwire_export.data.levels import speech_power
from lipwire_export.data.noises import at_unit_power
from workshop import ARABIC_SPEAKERS, Workshop

MARGIN_SAMPLES = 3 * SAMPLE_RATE // 2
LEVEL = 0.03  # RMS of the speech
# Each one's bed is noise or talk, so many dB below the speech.
CONDITIONS = {"Quiet": (True, 40), "Noise": (True, 10), "Over talk": (False, 15), "Hall": (True, 40)}
COLUMNS = (*CONDITIONS, "Wrong", "Other words fired", "False alarms an hour")

Listener = Callable[[Floats], list[str]]  # from sound to the text of each command in it


class Task(NamedTuple):
    title: str
    data_set: str
    models: tuple[str, ...]
    peer: str | None = None


TASKS = (
    Task("Ten typed words (`builtin`)", "speech_commands", ("builtin",), "PocketSphinx"),
    Task("Typed numbers in a run", "an4", ("numbers",), "PocketSphinx"),
    Task("Typed coffee orders", "coffee_orders", ("coffee",), "PocketSphinx"),
    Task("16 Arabic words from five takes", "arabic_commands", ARABIC_SPEAKERS),
    Task('"alexa", from 50 takes', "wake_words", ("alexa",), "microWakeWord"),
    Task('"alexa", typed', "wake_words", ("wake",)),
)


def pcm(sound: Floats) -> bytes:
    return (32767 * sound.clip(-1, 1)).astype("<i2").tobytes()


def lipwire(recognizer: Recognizer) -> Listener:
    def listen(sound: Floats) -> list[str]:
        stream = recognizer.stream()
        return [one.text for one in stream.feed(sound) + stream.finish() if one.type in ("command", "wake")]

    return listen


def pocketsphinx(graph: WordGraph) -> Listener:
    """With the same grammar. It is told where each clip begins and ends, and has no way to reject one."""
    decoder, end = Decoder(lm=None, bestpath=False, loglevel="FATAL"), graph.node_count
    known = [arc for arc in graph.arcs if decoder.lookup_word(arc.word)]
    fan_out = Counter(arc.source for arc in known)
    arcs = [(source, target, 1 / fan_out[source], word) for source, target, word in known]
    decoder.add_fsg("it", decoder.create_fsg("it", 0, end, arcs + [(one, end, 1.0) for one in graph.finals]))
    decoder.activate_search("it")

    def listen(sound: Floats) -> list[str]:
        decoder.start_utt()
        decoder.process_raw(pcm(sound[MARGIN_SAMPLES * 4 // 5 : -MARGIN_SAMPLES * 4 // 5]), full_utt=True)
        decoder.end_utt()
        text = decoder.hyp().hypstr if decoder.hyp() else ""
        return [text] if graph.accepts(text.split()) else []

    return listen


def microwakeword(sound: Floats) -> list[str]:
    """Its detections come in bursts, of which each counts once."""
    detector, features = MicroWakeWord.from_builtin(WakeWord.ALEXA), MicroWakeWordFeatures()
    blocks = np.array_split(sound, len(sound) // SAMPLE_RATE)
    steps = (step for block in blocks for step in features.process_streaming(pcm(block)))
    heard = np.flatnonzero([bool(detector.process_streaming(step)) for step in steps])
    return ["alexa"] * int(np.sum(np.diff(heard, prepend=-1000) > 100))


def staged(take: Take, condition: str, background: Background, rng: np.random.Generator) -> Floats:
    sound, (steady, snr_db) = np.pad(read_audio(take.path), MARGIN_SAMPLES), CONDITIONS[condition]
    sound = in_a_hall(sound, rng) if condition == "Hall" else sound
    sound = sound * np.float32(LEVEL / speech_power(sound) ** 0.5)
    return mix(sound, at_unit_power(background.excerpt(len(sound), rng, steady=steady)), snr_db)


def outcomes(shop: Workshop, task: Task, name: str, who: str, background: Background) -> Iterator[tuple]:
    """Pairs of a column's name and a value, whose means make the table."""
    model = replace(load_model(name if name == "builtin" else shop.model(name)), voices=None)
    graph, rng = compile_grammar(model.grammar), np.random.default_rng(0)
    if who == "microWakeWord":
        listen = microwakeword
    else:
        listen = lipwire(Recognizer(model)) if who == "lipwire" else pocketsphinx(graph)

    def label(text: str) -> str:
        """Coffee orders are labelled with their slots."""
        slots = graph.parse(text.split()).slots if task.data_set == "coffee_orders" else {}
        return ";".join(f"{slot.casefold()}={value}" for slot, value in sorted(slots.items())) or text

    for take in shop.own_takes(name, "test") or shop.takes(task.data_set, "test"):
        is_command = "=" in take.text or graph.accepts(take.text.split())
        for condition in CONDITIONS if is_command else ["Quiet"]:
            heard = [label(text) for text in listen(staged(take, condition, background, rng))]
            if is_command:
                yield condition, heard == [take.text]
                yield "Wrong", any(text != take.text for text in heard)
            else:
                yield "Other words fired", bool(heard)
    if who != "PocketSphinx":
        programme = np.concatenate(
            [clip * np.float32(LEVEL / speech_power(clip) ** 0.5) for clip in background]
        )
        yield "False alarms an hour", len(listen(programme)) / background.hours / 100


def row(shop: Workshop, task: Task, who: str, background: Background) -> str:
    found = [one for name in task.models for one in outcomes(shop, task, name, who, background)]
    columns = ([value for key, value in found if key == column] for column in COLUMNS)
    cells = (f"{100 * np.mean(values):.1f}" if values else "" for values in columns)
    return f"| {task.title if who == 'lipwire' else ''} | {who} | {' | '.join(cells)} |"


def main() -> None:
    shop = Workshop.from_arguments(__doc__)
    paths = [take.path for name in ("read_speech", "noise") for take in shop.takes(name, "test")]
    background = load_background(paths, shop.folder)
    print(f"| Task | By | {' | '.join(COLUMNS)} |\n|---|---|{'--:|' * len(COLUMNS)}")
    jobs = [(shop, task, who, background) for task in TASKS for who in ("lipwire", task.peer) if who]
    names = {name for task in TASKS for name in task.models} - {"builtin"}
    with ProcessPoolExecutor() as pool:
        list(pool.map(shop.model, sorted(names)))
        for line in pool.map(row, *zip(*jobs, strict=True)):
            print(line, flush=True)


if __name__ == "__main__":
    main()
