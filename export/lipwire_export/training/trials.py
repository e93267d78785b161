"""Running the board's own `Stream` over held-out takes and over background, and keeping what it thought."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from lipwire.arrays import Floats
from lipwire.grammar.graph import compile_grammar
from lipwire.grammar.spec import grammar_of_texts
from lipwire.inputs import Use
from lipwire.model.file import dump_model, parse_model
from lipwire.model.schema import Model
from lipwire.recognition.recognizer import Recognizer
from lipwire.recognition.rescoring import Hypothesis
from lipwire.vision.types import Mouth
from lipwire_export.data.background import Background
from lipwire_export.data.levels import speech_power
from lipwire_export.training.cuts import Cut, augmented
from lipwire_export.workers import run_jobs

_PROGRAMME_LEVEL = 0.05  # RMS: a television across the room
_MARGINS = (40, 16)  # frames: the second pass's context, and time for the endpoint


class Trial(NamedTuple):
    take: int
    use: Use
    noisy: bool
    said: tuple[str, ...]
    heard: tuple[str, ...] = ()  # nothing if the first pass proposed nothing
    accepted: bool = False
    score: float = -np.inf  # the highest threshold at which the right words are accepted


def as_exported(model: Model) -> Model:
    return parse_model(dump_model(model))


def fold_numbers(
    speakers: Sequence[str], texts: Sequence[str], folds: int, rng: np.random.Generator
) -> list[int]:
    """For each take. With many speakers each stays in one fold; with few, each text is spread over all."""
    names = sorted(set(speakers))
    if len(names) >= 2 * folds:
        places = dict(zip(names, rng.permutation(len(names)).tolist(), strict=True))
        return [places[speaker] % folds for speaker in speakers]
    order = sorted(rng.permutation(len(texts)), key=texts.__getitem__)
    return [int(place) % folds for place in np.argsort(order)]


def listen(recognizer: Recognizer, use: Use, inputs: Iterable[Floats | Mouth]) -> list[Hypothesis]:
    hypotheses: list[Hypothesis] = []
    stream = recognizer.stream(use, video_offset_s=0.0, observer=hypotheses.append)
    for item in inputs:
        stream.feed(item)
    stream.finish()
    return hypotheses


def try_takes(
    model: Model,
    cuts: dict[int, Cut],
    texts: Sequence[str],
    copies: float,
    background: Background,
    rng: np.random.Generator,
) -> Iterator[Trial]:
    """Each take as it is, and in that many noisy copies on average.

    One that is no whole command meets the other `texts`.
    """
    graph, model = compile_grammar(model.grammar), as_exported(model)
    assert model.speech
    commands, parts = Recognizer(model), None
    for take, cut in cuts.items():
        recognizer = commands
        if not graph.accepts(cut.words):
            recognizer = parts = parts or Recognizer(replace(model, grammar=grammar_of_texts(texts)))
        clean = cut.window(cut.start - _MARGINS[0], cut.stop + _MARGINS[1])
        for copy in (
            clean,
            *(augmented(cut, _MARGINS, background, rng) for _ in range(int(copies + rng.random()))),
        ):
            # A clean copy only tells whether the take is sound, and all that the model has tells that best.
            uses = model.speech.uses if copy.film else (Use.AUDIO,)
            for use in uses[-1:] if copy is clean else uses:
                best = max(
                    listen(recognizer, use, copy.inputs()),
                    key=lambda one: min(one.path.stop, copy.stop) - max(one.path.start, copy.start),
                    default=None,
                )
                trial = Trial(take, use, copy is not clean, cut.words)
                if best:
                    score = best.score if best.texts == cut.words else -np.inf
                    trial = trial._replace(heard=best.texts, accepted=best.accepted, score=score)
                yield trial


def try_background(model: Model, background: Background) -> list[Hypothesis]:
    """All that the model, as exported, makes of the background's sound."""
    content = dump_model(replace(model, voices=None, expressions=None))
    jobs = ((content, batch) for batch in background.batches())
    return list(chain.from_iterable(run_jobs(_try_clips, jobs, local=True)))


def _try_clips(content: bytes, clips: Background) -> list[Hypothesis]:
    """The clips run on from each other at one level, as a programme does."""
    sounds = (sound * np.float32(_PROGRAMME_LEVEL / speech_power(sound) ** 0.5) for sound in clips)
    return listen(Recognizer(parse_model(content)), Use.AUDIO, sounds)
