"""Many restagings of every take, and much that is no command, as frames with their states.

The frames are kept on disk, where every worker can share them.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lipwire.arrays import Bools, Floats, Ints
from lipwire.features.cepstra import LOOKAHEAD_FRAMES, track_of_clip
from lipwire.features.encoder import Encoder
from lipwire.features.lips import SPLICE_OFFSETS_S
from lipwire.inputs import FRAME_SAMPLES
from lipwire.recognition.judge import LEAD_IN_FRAMES, LEAD_OUT_FRAMES
from lipwire_export.data.augment import roughen
from lipwire_export.data.background import Background
from lipwire_export.training.lessons import CEPSTRA, Lessons, lip_track
from lipwire_export.training.scenes import Scene, backwards, restage
from lipwire_export.workers import run_jobs

BACKGROUND = -1  # in place of a state, or of a take
_WANTED_FRAMES = 50_000  # of words, over all copies
COPIES = (3, 24)
_MOST_FRAMES = 400_000  # past this there are takes enough for one copy of each
_BACKWARDS_SHARE = 0.2
_EXAMPLES_A_JOB = 250
_INNER = slice(LOOKAHEAD_FRAMES, -LOOKAHEAD_FRAMES)  # the frames at each end saw the silence outside


class Sense(StrEnum):
    SOUND = "sound"
    ENCODER = "encoder"
    LIPS = "lips"


@dataclass(frozen=True, eq=False)
class Corpus:
    raw: dict[Sense, Floats]  # each (frames, width), float16
    states: Ints  # (frames,)
    takes: Ints  # (frames,): the take that each frame came from
    filmed: Bools  # (frames,)
    segments: Ints  # (words said, 3): the word, its first frame and the frame after its last
    places: Ints  # (words said,): which word of its take each segment is a copy of


class _Example(NamedTuple):
    take: int
    raw: dict[Sense, Floats]
    states: Ints
    filmed: Bools
    segments: Ints


@dataclass(frozen=True)
class _Studio:
    """What a worker needs to turn scenes into examples."""

    words: tuple[str, ...]
    lip_components: Floats | None
    background: Background
    encoder_graph: bytes | None

    def takes(self, scenes: Sequence[Scene], first: int, copies: int, seed: int) -> list[_Example]:
        rng = np.random.default_rng((seed, first))

        def restagings() -> Iterator[tuple[int, Scene]]:
            for take, scene in enumerate(scenes, first):
                # Backwards takes join the background, so that the voice or face alone does not make a word.
                for source in [scene] * copies + [backwards(scene)] * rng.binomial(copies, _BACKWARDS_SHARE):
                    # The second pass's own window, as the encoder's output depends on all that it is shown.
                    before = LEAD_IN_FRAMES + int(rng.integers(-4, 5))
                    after = LEAD_OUT_FRAMES + LOOKAHEAD_FRAMES + int(rng.integers(-2, 3))
                    yield take, restage(source, (before, after), self.background, rng)

        return self._examples(restagings())

    def excerpts(self, places: Ints, seed: int) -> list[_Example]:
        """`places` is (excerpts, 2): ranges of the background's samples."""
        rng, scenes = np.random.default_rng((seed, places[0, 0])), []
        for start, stop in places:
            frames = (stop - start) // FRAME_SAMPLES
            sound = np.array(self.background.samples[start : start + frames * FRAME_SAMPLES], np.float32)
            if rng.random() < 0.5:  # or else the mere presence of added noise would mark a command
                sound = roughen(sound, self.background, rng)
            scenes.append(
                (BACKGROUND, Scene((), np.zeros((0, 2), int), np.full(frames, BACKGROUND), sound, None))
            )
        return self._examples(scenes)

    def _examples(self, scenes: Iterable[tuple[int, Scene]]) -> list[_Example]:
        encoder, examples = Encoder(self.encoder_graph) if self.encoder_graph else None, []
        for take, scene in scenes:
            frames, raw = len(scene.states), {}
            filmed = np.zeros(frames, bool)
            if scene.sound is not None:
                raw[Sense.SOUND] = track_of_clip(scene.sound, CEPSTRA).spliced(0, frames)
                if encoder:
                    raw[Sense.ENCODER] = encoder(scene.sound)
            if self.lip_components is not None:
                raw[Sense.LIPS] = np.zeros((frames, len(SPLICE_OFFSETS_S) * self.lip_components.shape[1]))
                if scene.film:
                    track = lip_track(scene.film, self.lip_components)
                    raw[Sense.LIPS], filmed = track.spliced(0, frames), track.quality(0, frames) > 0
            words = np.array([self.words.index(word) for word in scene.words], int)
            segments = np.c_[words, scene.spans - _INNER.start][scene.states[scene.spans[:, 0]] != BACKGROUND]
            raw = {sense: rows[_INNER].astype(np.float16) for sense, rows in raw.items()}
            examples.append(_Example(take, raw, scene.states[_INNER], filmed[_INNER], segments))
        return examples


class CorpusBuilder:
    def __init__(
        self, lessons: Lessons, background: Background, encoder_graph: bytes | None, seed: int, scratch: Path
    ) -> None:
        self._lessons = lessons
        self._studio = _Studio(lessons.vocabulary.words, lessons.lip_components, background, encoder_graph)
        self._seed = seed
        self._scratch = scratch
        self._senses: set[Sense] = set()
        self._examples: list[_Example] = []

    def add_takes(self) -> None:
        scenes = self._lessons.scenes
        spoken_frames = sum(scene.stop - scene.start for scene in scenes)
        copies = max(
            min(int(np.clip(_WANTED_FRAMES // spoken_frames, *COPIES)), _MOST_FRAMES // spoken_frames), 1
        )
        step = max(_EXAMPLES_A_JOB // copies, 1)
        firsts = range(0, len(scenes), step)
        self._add(
            self._studio.takes,
            ((scenes[first : first + step], first, copies, self._seed) for first in firsts),
        )

    def add_excerpts(self, places: Ints) -> None:
        firsts = range(0, len(places), _EXAMPLES_A_JOB)
        self._add(
            self._studio.excerpts, ((places[first : first + _EXAMPLES_A_JOB], self._seed) for first in firsts)
        )

    def _add(self, make: Callable[..., list[_Example]], jobs: Iterable[Sequence[Any]]) -> None:
        for examples in run_jobs(make, jobs, local=True):
            self._senses |= examples[0].raw.keys()
            for sense in examples[0].raw:
                with (self._scratch / sense).open("ab") as file:
                    file.write(np.concatenate([example.raw[sense] for example in examples]).tobytes())
            self._examples += [example._replace(raw={}) for example in examples]

    def corpus(self) -> Corpus:
        """All that has been added. Adding more leaves earlier frames where they are."""
        takes, _, states, filmed, segments = zip(*self._examples, strict=True)
        lengths = [len(one) for one in states]
        firsts = np.cumsum(lengths) - lengths
        files = {sense: np.memmap(self._scratch / sense, np.float16, "r") for sense in sorted(self._senses)}
        return Corpus(
            {sense: numbers.reshape(sum(lengths), -1) for sense, numbers in files.items()},
            np.concatenate(states),
            np.repeat(takes, lengths),
            np.concatenate(filmed),
            np.concatenate(
                [spans + np.array([0, first, first]) for spans, first in zip(segments, firsts, strict=True)]
            ),
            np.concatenate([np.arange(len(spans)) for spans in segments]),
        )
