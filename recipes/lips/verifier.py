"""Learn the verifier's weights for lips alone and for both, on a face that the lip networks never saw.

    python -m recipes.lips.verifier GRID WORK

It uses GRID's train rows, and prints what each set's commands and rivals come to.
WORK keeps the tracked clips.
"""

import argparse
import csv
import pickle
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from lipwire import bundled
from lipwire.grammar.spec import Grammar, grammar_of_texts, read_grammar
from lipwire.inputs import FRAME_S, FRAME_SAMPLES, Use
from lipwire.model.schema import Model, Provenance
from lipwire.model.verifier import Logistic
from lipwire.parts import face_parts
from lipwire.recognition.recognizer import Recognizer
from lipwire.recognition.rescoring import Hypothesis
from lipwire.recordings.manifest import read_takes
from lipwire_export.data.augment import babble, mix
from lipwire_export.data.background import BUNDLED_BACKGROUND, Background, load_background
from lipwire_export.data.clips import Clip, Film, load_clips
from lipwire_export.methods import Trainer
from lipwire_export.progress import Progress
from lipwire_export.spelling import spell
from lipwire_export.training.alignment import align
from lipwire_export.training.cuts import Cut
from lipwire_export.training.options import Options
from lipwire_export.training.phones import bundled_verifier
from lipwire_export.training.speech import train_speech
from lipwire_export.training.trials import listen
from lipwire_export.workers import workers
from recipes.development import distinct
from recipes.verifier import fit, store

WITHOUT_THIS_FACE = Path(__file__).with_name("without-s1.msgpack")
DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
OTHERS = ("lay", "place", "set", "blue", "green", "red", "white", "again", "now", "please", "soon")
# The words, the takes of each, and whether they have sound.
VOCABULARIES = [(DIGITS, 5, False), (DIGITS, 10, False), (OTHERS, 5, False), (DIGITS, 5, True)]
TAUGHT_SENTENCES, TRIED_SENTENCES, TRIED_TAKES = 500, 140, 16
SNRS_DB = (40, 5, 0, -5)
_REST_S, _EDGE_S = 0.6, 0.08
_UNSEEN = Logistic({}, -20.0)  # a word's spelling has no lips


class Result(NamedTuple):
    group: str
    kind: str  # "command", or what else was said
    use: Use
    said: tuple[str, ...]
    hypotheses: list[Hypothesis]

    def is_right(self, hypothesis: Hypothesis) -> bool:
        return self.kind == "command" and hypothesis.texts == self.said


def words_alone(clips: Sequence[Clip], times: Path) -> dict[str, list[Clip]]:
    """Each word, by the makers' times, between two stretches of the same clip's resting face."""
    by_name, found = {clip.take.path.name: clip for clip in clips}, defaultdict(list)
    with times.open() as file:
        rows = [row for row in csv.DictReader(file) if Path(row["path"]).name in by_name]
    for row in rows:
        clip, rest_s = by_name[Path(row["path"]).name], (3 - _REST_S, 3)
        pieces_s = np.round(np.array([rest_s, (float(row["start"]), float(row["end"])), rest_s]) * 25) / 25
        pieces_s[1] += -_EDGE_S, _EDGE_S
        film = Film.joined([clip.film.between(first - 0.01, last - 0.01) for first, last in pieces_s])
        film = replace(film, times_s=np.arange(len(film.times_s)) / 25)
        pieces = np.rint(pieces_s / FRAME_S).astype(int) * FRAME_SAMPLES
        sound = np.concatenate([clip.sound[first:last] for first, last in pieces])
        found[row["word"]].append(Clip(replace(clip.take, text=row["word"]), sound, film))
    return found


def train(clips: Sequence[Clip], grammar: Grammar, background: Background) -> Recognizer:
    options, words = Options(Trainer.EM), {word for clip in clips for word in clip.words}
    provenance = Provenance(options.trainer, options.refinement, 0, len(clips))
    model = Model(
        grammar=grammar, face=face_parts(), synchrony=bundled.synchrony_model(), provenance=provenance
    )
    spellings, rng = spell(sorted(words), {}), np.random.default_rng(0)
    aligned = align(clips, words, spellings, options.lip_features, rng, print)
    with Progress() as progress:
        speech = train_speech(model, spellings, aligned, background, options, progress).speech
    return Recognizer(msgspec.structs.replace(model, speech=speech))


def tried(
    group: str, recognizer: Recognizer, clips: Sequence[tuple[str, Clip]], background: Background
) -> Iterator[Result]:
    rng = np.random.default_rng(0)
    for index, (kind, clip) in enumerate(clips):
        cut = Cut(clip.words, np.zeros((0, 2), int), np.zeros(0, int), None, clip.film)
        if index % 2:  # as a camera at 12.5 pictures a second
            cut = replace(cut, film=clip.film.every_other())
        yield Result(group, kind, Use.LIPS, clip.words, distinct(listen(recognizer, Use.LIPS, cut.inputs())))
        for snr_db in SNRS_DB[index % 2 :: 2] if recognizer.hears else ():
            sound = mix(clip.sound.astype(np.float32), babble(background, len(clip.sound), rng), snr_db)
            heard = listen(recognizer, Use.BOTH, replace(cut, sound=sound, film=clip.film).inputs())
            yield Result(f"{group}, {snr_db} dB", kind, Use.BOTH, clip.words, distinct(heard))


def sentence_grammar(clips: Sequence[Clip], folder: Path) -> Grammar:
    columns = enumerate(zip(*(clip.words for clip in clips), strict=True))
    slots = {f"word{place}": sorted(set(words)) for place, words in columns}
    lines = ["[slots]", *(f"{slot} = {words}" for slot, words in slots.items()), "[intents.sentence]"]
    lines.append(f"say = [{' '.join(f'{{{slot}}}' for slot in slots)!r}]")
    (folder / "sentences.toml").write_text("\n".join(lines), encoding="utf-8")
    return read_grammar(folder / "sentences.toml")


def sets(clips: list[Clip], grid: Path, work: Path) -> Iterator[tuple[str, list, Grammar, list]]:
    """Each set's name, its takes, its grammar, and the clips to try with what kind each is."""
    alone = words_alone(clips, grid / "words.csv")
    for words, takes, with_sound in VOCABULARIES:
        taught = [clip for word in words for clip in alone[word][:takes]]
        taught = taught if with_sound else [replace(clip, sound=None) for clip in taught]
        trials = [("command", clip) for word in words for clip in alone[word][-TRIED_TAKES:]]
        untaught = [word for word in DIGITS + OTHERS if word not in words]
        trials += [("untaught", clip) for word in untaught for clip in alone[word][-3:]]
        trials += [("talk", clip) for clip in clips[-20:]]
        name = f"{len(words)} words, {takes} takes{', with sound' * with_sound}"
        yield name, taught, grammar_of_texts(words), trials
    taught = clips[:TAUGHT_SENTENCES]
    yield (
        "sentences",
        taught,
        sentence_grammar(taught, work),
        [("command", one) for one in clips[-TRIED_SENTENCES:]],
    )


def learn(results: Sequence[Result]) -> None:
    for use in (Use.LIPS, Use.BOTH):
        own = [result for result in results if result.use is use]
        sizes = Counter(result.group for result in own)
        rows = [
            (one, result.is_right(one), sizes[result.group] ** -0.5)
            for result in own
            for one in result.hypotheses
            if one.use is use
        ]
        learnt = fit(*zip(*rows, strict=True))
        store({use.value: msgspec.structs.replace(learnt, spelt=_UNSEEN) if use is Use.LIPS else learnt})


def print_figures(results: Sequence[Result]) -> None:
    verifiers, outcomes = {use: bundled_verifier(use, light=False) for use in Use}, {}
    for result in results:
        row = outcomes.setdefault(f"{result.use}, {result.group}", defaultdict(list))
        heard = [replace(one, verifier=verifiers[one.use]) for one in result.hypotheses]
        accepted = [result.is_right(one) for one in heard if one.accepted]
        if result.kind == "command":
            row["proposed"].append(any(map(result.is_right, heard)))
            row["right"].append(any(accepted))
            row["wrong"].append(not all(accepted))
        else:
            row[f"fired on {result.kind}"].append(bool(accepted))
    for group, row in sorted(outcomes.items()):
        print(f"{group}:", ", ".join(f"{name} {100 * np.mean(shares):.0f}" for name, shares in row.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("grid", "work"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    bundled.LIP_NETWORKS, kept = WITHOUT_THIS_FACE, arguments.work / "clips.pickle"
    with workers(jobs=1):
        if not kept.exists():
            clips = load_clips(read_takes(arguments.grid / "manifest.csv", "train"), face_parts(), print)
            kept.write_bytes(pickle.dumps(clips))
        clips = [clip for clip in pickle.loads(kept.read_bytes()) if len(clip.film.times_s) == 75]
        clips = [clips[index] for index in np.random.default_rng(0).permutation(len(clips))]
        background, results = load_background([BUNDLED_BACKGROUND], arguments.work), []
        for name, taught, grammar, trials in sets(clips, arguments.grid, arguments.work):
            results += tried(name, train(taught, grammar, background), trials, background)
    learn(results)
    print_figures(results)


if __name__ == "__main__":
    main()
