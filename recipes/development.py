"""Development sets: many small vocabularies, tried on speech that neither they nor the encoders have heard.

Rivals are made on purpose. A typed grammar gets the dictionary's near neighbours of the words that were said,
or only a part of the sentence. A taught one loses some of its words, which are said to it all the same.
"""

import csv
import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec import structs

from lipwire.devices.media import read_audio
from lipwire.grammar.graph import compile_grammar
from lipwire.grammar.spec import Grammar, Intent, grammar_of_texts
from lipwire.inputs import FRAME_SAMPLES, Use
from lipwire.model.schema import Model, Provenance, Speech
from lipwire.recognition.recognizer import Recognizer
from lipwire.recognition.rescoring import Hypothesis
from lipwire.recordings.manifest import Take
from lipwire_export.data.augment import in_a_hall, mix, noise_bed, roughen
from lipwire_export.data.background import Background
from lipwire_export.data.clips import Clip
from lipwire_export.data.noises import at_unit_power
from lipwire_export.hmm.jobs import TrainerOptions
from lipwire_export.methods import LipFeatures, Refinement, Trainer
from lipwire_export.spelling import pronunciations, spell
from lipwire_export.training.acoustic import WordTrainer
from lipwire_export.training.alignment import Aligned, align
from lipwire_export.training.cuts import Cut, join
from lipwire_export.training.examples import make_examples
from lipwire_export.training.phones import Spellings, bundled_verifier, typed_speech
from lipwire_export.training.speech import assemble
from lipwire_export.training.trials import listen
from recipes.corpora import write_opus
from recipes.phones.speech import read_manifest
from recipes.piper_voices import piper_voice, speak

_MARGIN_FRAMES = 50
_PAUSE_FRAMES = 12  # at which a sentence is cut into phrases
_PHRASES_A_GRAMMAR = 24
_UNSAID_SHARE = 0.25  # of near misses, where the grammar has a word more instead of another word
_TALK_CLIPS = 15  # played to each vocabulary of short words
_CONDITIONS = {"quiet": 0.35, "rough": 0.3, "loud": 0.08, "hall": 0.12, "over talk": 0.15}  # and their shares
_HOUSE = Grammar(
    slots={
        "thing": ("door", "gate", "blind", "back window"),
        "way": ("warmer", "cooler", "bright", "dark"),
        "track": (
            "four",
            "five",
            "eight",
            "fourteen",
            "fifteen",
            "forty",
            "fifty",
            "forty five",
            "fifty eight",
        ),
    },
    intents={
        "move": Intent(("open [the] {thing}", "close [the] {thing}")),
        "make": Intent(("make it {way}",)),
        "play": Intent(("play track {track}", "skip {track} seconds")),
    },
)


class Case(NamedTuple):
    kind: str  # "command", or why it is none: "near", "untaught", "inside" or "talk"
    cut: Cut


class Result(NamedTuple):
    group: str
    kind: str
    condition: str
    said: tuple[str, ...]
    hypotheses: list[Hypothesis]

    def is_right(self, hypothesis: Hypothesis) -> bool:
        return self.kind == "command" and hypothesis.texts == self.said


@dataclass(frozen=True)
class Sources:
    corpus: Path
    work: Path
    data: Path
    background: Background


Vocabulary = tuple[Grammar, Speech, list[Case]]
Maker = Callable[[Sources, int], Vocabulary]


@cache
def dev_clips(corpus: Path, work: Path) -> dict[str, list[tuple[Path, tuple[str, ...], np.ndarray]]]:
    """By corpus: each aligned dev clip's file, words, and the word of each frame."""
    alignment, clips = dict(np.load(work / "alignment.npz")), defaultdict(list)
    rows = [row for row in read_manifest(corpus) if row["corpus"] != "noise"]
    for row, places in zip(rows, np.split(alignment["words"], alignment["bounds"][1:-1]), strict=False):
        if row["split"] == "dev" and places.max() >= 0:
            clips[row["corpus"]].append((corpus / row["path"], tuple(row["text"].split()), places))
    return clips


def _cut(path: Path, words: tuple[str, ...], places: np.ndarray) -> Cut:
    spans = np.array([np.flatnonzero(places == place)[[0, -1]] + (0, 1) for place in range(len(words))])
    return Cut(words, spans, places, np.resize(read_audio(path), len(places) * FRAME_SAMPLES), None)


def _phrases(cut: Cut) -> Iterator[Cut]:
    """The stretches between its pauses."""
    breaks = np.flatnonzero(cut.spans[1:, 0] - cut.spans[:-1, 1] >= _PAUSE_FRAMES) + 1
    for first, last in zip([0, *breaks], [*breaks, len(cut.words)], strict=True):
        phrase = replace(cut, words=cut.words[first:last], spans=cut.spans[first:last])
        yield phrase.window(phrase.start - _PAUSE_FRAMES // 2, phrase.stop + _PAUSE_FRAMES // 2)


@cache
def _neighbourhood(corpus: Path) -> tuple[list[str], dict[tuple[str, ...], list[str]]]:
    """The corpus's words, and the same by what is left of each when one or two phones are taken away."""
    words, index = (
        sorted({word for row in read_manifest(corpus) for word in row["text"].split()}),
        defaultdict(list),
    )
    words = list(spell((word for word in words if word.isalpha()), {}))
    for word in words:
        for key in _remainders(word):
            index[key].append(word)
    return words, index


def _remainders(word: str) -> list[tuple[str, ...]]:
    phones = pronunciations(word)[0]
    widths = (0, 1, 2) if len(phones) > 3 else (0, 1)
    return [phones[:place] + phones[place + width :] for place in range(len(phones)) for width in widths]


def neighbour(word: str, corpus: Path, rng: random.Random) -> str:
    """Mostly a word that is a phone or two away; never one that may be said alike."""
    words, index = _neighbourhood(corpus)
    near = sorted({other for key in _remainders(word) for other in index.get(key, ())})
    while True:
        other = rng.choice(near if near and rng.random() < 0.7 else words)
        if set(pronunciations(other)).isdisjoint(pronunciations(word)):
            return other


def typed_phrases(sources: Sources, seed: int) -> Vocabulary:
    rng, clips = random.Random(seed), dev_clips(sources.corpus, sources.work)
    texts, cases = [], []
    while len(cases) < _PHRASES_A_GRAMMAR:
        corpus = rng.choice(("common_voice", "common_voice", "librispeech"))
        phrase = rng.choice(list(_phrases(_cut(*rng.choice(clips[corpus])))))
        words, kind = (
            list(phrase.words),
            rng.choice(("command", "command", "command", "near", "near", "inside")),
        )
        place = rng.choices(range(len(words)), np.diff(phrase.spans)[:, 0] ** 2)[
            0
        ]  # content words are longer
        if len(words) > 12 or (kind == "inside" and len(words) < 2):
            continue
        if kind == "inside":
            texts.append(
                rng.choice(
                    [
                        one
                        for one in (words[:place], words[place + 1 :], words[:place] + words[place + 1 :])
                        if one
                    ]
                )
            )
        else:
            others = [neighbour(words[place], sources.corpus, rng) for _ in range(1 + (rng.random() < 0.3))]
            choices = others[:1] if kind == "near" else [words[place], *others[1:]]
            rest = words[place + (kind == "command" or rng.random() > _UNSAID_SHARE) :]
            texts += [[*words[:place], word, *rest] for word in choices]
        cases.append(Case(kind, phrase))
    return _typed(grammar_of_texts(map(" ".join, texts)), cases)


def typed_words(sources: Sources, seed: int) -> Vocabulary:
    """Strangers' single words."""
    rng, clips = random.Random(seed), dev_clips(sources.corpus, sources.work)["speech_commands"]
    said = sorted({words for _, words, _ in clips})
    known = rng.sample(said, len(said) // 2)
    texts = [word for (word,) in known] + [
        neighbour(word, sources.corpus, rng) for (word,) in rng.sample(said, 6)
    ]
    cuts = [_cut(*clip) for clip in rng.sample(clips, 60)]
    cases = [Case("command" if cut.words in known else "untaught", cut) for cut in cuts]
    return _typed(grammar_of_texts(texts), cases + _run_together(cases, 16, rng) + _talk(sources, rng))


def _typed(grammar: Grammar, cases: list[Case]) -> Vocabulary:
    return grammar, typed_speech(spell(compile_grammar(grammar).words, {})), cases


def _run_together(cases: Sequence[Case], count: int, rng: random.Random) -> list[Case]:
    """A command and one or two other words, with no pause between them."""
    commands, others = (
        [cut for kind, cut in cases if (kind == "command") == wanted] for wanted in (True, False)
    )
    runs = [[rng.choice(commands), *rng.sample(others, rng.randint(1, 2))] for _ in range(count)]
    runs = [[cut.window(cut.start + 1, cut.stop - 2) for cut in rng.sample(run, len(run))] for run in runs]
    return [Case("inside", join(run, np.random.default_rng(0), mean_pause_frames=0)) for run in runs]


def _talk(sources: Sources, rng: random.Random) -> list[Case]:
    clips = dev_clips(sources.corpus, sources.work)["librispeech"]
    return [Case("talk", _cut(*clip)) for clip in rng.sample(clips, _TALK_CLIPS)]


def _train_rows(data: Path, name: str) -> list[Take]:
    with (data / name / "manifest.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["split"] == "train"]
    return [Take(data / name / row["path"], row["speaker"], row["text"], row["path"]) for row in rows]


def _aligned(takes: Sequence[Take], rng: np.random.Generator, spellings: Spellings | None = None) -> Aligned:
    clips = [Clip(take, read_audio(take.path), None) for take in takes]
    return align(clips, set(), spellings or {}, LipFeatures.DISCRIMINANT, rng, lambda _: None)


def _taught(
    sources: Sources,
    seed: int,
    lessons: Sequence[Take],
    trials: Sequence[Take],
    grammar: Grammar | None = None,
    spellings: Spellings | None = None,
) -> Vocabulary:
    """Without `spellings`, only the takes count."""
    rng = np.random.default_rng(seed)
    aligned = _aligned(lessons, rng, spellings)
    grammar = grammar or grammar_of_texts(take.text for take in lessons)
    graph = compile_grammar(grammar)
    examples = make_examples(aligned, sources.background, seed, light=False, graph=graph)
    trainer = WordTrainer(aligned, examples, LipFeatures.DISCRIMINANT)
    speech = assemble(
        trainer.refined(trainer.anneal(TrainerOptions(Trainer.EM, seed)), Refinement.MMI),
        aligned,
        spellings or {},
        graph,
        graph,
    )
    return (
        grammar,
        speech,
        [
            Case("command" if graph.accepts(cut.words) else "untaught", cut)
            for cut in _aligned(trials, rng).cuts
        ],
    )


def _own_words(name: str, taught_share: float) -> Maker:
    def make(sources: Sources, seed: int) -> Vocabulary:
        rng, rows = random.Random(seed), _train_rows(sources.data, name)
        speakers = sorted({take.speaker for take in rows})
        takes = defaultdict(list)
        for take in rng.sample(rows, len(rows)):
            takes[take.text] += [take] * (take.speaker == speakers[seed % len(speakers)])
        known = rng.sample(sorted(takes), round(taught_share * len(takes)))
        lessons = [take for word in known for take in takes[word][:4]]
        trials = [take for word, own in takes.items() for take in (own[4:6] if word in known else own[:4])]
        grammar, speech, cases = _taught(sources, seed, lessons, trials)
        commands = [case for case in cases if case.kind == "command"]
        cuts = [case.cut for case in cases]
        halves = [
            Case(
                "near",
                _half_and_half(
                    case.cut, rng.choice([one for one in cuts if one.words != case.cut.words]), rng
                ),
            )
            for case in rng.sample(commands, 6)
        ]
        return (
            grammar,
            speech,
            cases + 3 * commands + halves + _run_together(cases, 10, rng) + _talk(sources, rng)[:3],
        )

    return make


def _half_and_half(one: Cut, other: Cut, rng: random.Random) -> Cut:
    """A word that nobody taught: the first half of one, and the second half of another."""
    first, second = rng.sample((one, other), 2)
    halves = (
        first.window(first.start, (first.start + first.stop) // 2),
        second.window((second.start + second.stop) // 2, second.stop),
    )
    spans = np.array([[0, sum(len(half.states) for half in halves)]])
    return Cut(
        ("",),
        spans,
        np.concatenate([half.states for half in halves]),
        np.concatenate([half.sound for half in halves]),
        None,
    )


def strangers_words(sources: Sources, seed: int) -> Vocabulary:
    """Taught by many voices, and tried on others."""
    name, count = (("speech_commands", 40), ("wake_words", 30))[seed % 2]
    rng, rows = random.Random(seed), _train_rows(sources.data, name)
    unseen = {row["speaker"] for row in read_manifest(sources.corpus) if row["split"] == "dev"} - {""}
    words = sorted(
        word for word in {take.text for take in rows} if sum(take.text == word for take in rows) > count
    )
    rng.shuffle(rows)
    known = rng.sample(words, len(words) * 2 // 3)
    lessons = [
        take
        for word in known
        for take in [one for one in rows if one.text == word and one.speaker not in unseen][:count]
    ]
    trials = [take for take in rows if take.speaker in unseen or not (take.speaker or take in lessons)][:120]
    grammar, speech, cases = _taught(sources, seed, lessons, trials)
    return grammar, speech, cases + _run_together(cases, 16, rng) + _talk(sources, rng)


def typed_sentences(sources: Sources, seed: int) -> Vocabulary:
    """GRID's, whose letters are each other's near rivals."""
    rows = _train_rows(sources.data, "grid")
    cuts = _aligned(random.Random(seed).sample(rows, 60), np.random.default_rng(seed)).cuts
    return _typed(_six_slots(rows), [Case("command", cut) for cut in cuts])


def _six_slots(takes: Sequence[Take]) -> Grammar:
    slots = {f"w{place}": tuple(sorted({take.text.split()[place] for take in takes})) for place in range(6)}
    return Grammar(slots=slots, intents={"move": Intent((" ".join(f"{{{name}}}" for name in slots),))})


def own_sentences(sources: Sources, seed: int) -> Vocabulary:
    """GRID's, with a word of two of its slots never taught."""
    rng, rows = random.Random(seed), _train_rows(sources.data, "grid")
    rng.shuffle(rows)
    untaught = {rng.choice(rows).text.split()[place] for place in rng.sample(range(6), 2)}
    lessons = [take for take in rows[:500] if untaught.isdisjoint(take.text.split())][:130]
    return _taught(sources, seed, lessons, rows[500:620], _six_slots(lessons))


def own_phrases(sources: Sources, seed: int) -> Vocabulary:
    """As `record` asks for them: English words alone, and a few phrases. The voice is synthetic."""
    rng, graph, voice = random.Random(seed), compile_grammar(_HOUSE), piper_voice("en_GB-cori-high")

    def take(words: Sequence[str], number: int) -> Take:
        text, slowness = " ".join(words), rng.uniform(0.85, 1.2)
        if not (path := sources.work / "spoken" / f"{text} {number}.opus").exists():
            write_opus(path, speak(voice, f"{text}.", slowness))
        return Take(path, "", text, "")

    def near(words: tuple[str, ...]) -> list[str]:
        place = rng.choice([place for place, word in enumerate(words) if len(word) > 3])
        return [*words[:place], neighbour(words[place], sources.corpus, rng), *words[place + 1 :]]

    lessons = [take([word], number) for word in graph.words for number in rng.sample(range(5), 4)]
    lessons += [take(graph.sample(rng), 0) for _ in range(10)]
    trials = [take(graph.sample(rng), 1) for _ in range(40)]
    trials += [take(near(graph.sample(rng)), 1) for _ in range(30)]
    grammar, speech, cases = _taught(sources, seed, lessons, trials, _HOUSE, spell(graph.words, {}))
    return grammar, speech, 2 * [Case(kind.replace("untaught", "near"), cut) for kind, cut in cases]


# Each group's maker, and how many vocabularies it makes.
GROUPS: dict[str, tuple[Maker, int]] = {
    "typed phrases": (typed_phrases, 50),
    "typed words": (typed_words, 8),
    "typed sentences": (typed_sentences, 3),
    "own Arabic words": (_own_words("arabic_commands", 0.7), 15),
    "own digits": (_own_words("fsdd", 0.7), 2),
    "strangers' words": (strangers_words, 2),
    "own sentences": (own_sentences, 3),
    "own phrases": (own_phrases, 2),
}


def try_vocabulary(group: str, sources: Sources, seed: int) -> dict[str, list[Result]]:
    """The results with the second pass, as "audio", and without it, as "light"."""
    grammar, speech, cases = GROUPS[group][0](sources, seed)
    light = structs.replace(
        speech, second_pass=None, verifiers={Use.AUDIO: bundled_verifier(Use.AUDIO, light=True)}
    )
    provenance, rng = Provenance("", "", seed, 0), np.random.default_rng(seed)
    recognizers = {
        name: Recognizer(Model(grammar=grammar, speech=one, provenance=provenance))
        for name, one in (("audio", speech), ("light", light))
    }
    results, graph = defaultdict(list), compile_grammar(grammar)
    for kind, cut in cases:
        condition, sound = _heard(cut, sources.background, rng)
        kind = "command" if graph.accepts(cut.words) else kind
        for name, recognizer in recognizers.items():
            results[name].append(
                Result(group, kind, condition, cut.words, distinct(listen(recognizer, Use.AUDIO, [sound])))
            )
    return results


def distinct(hypotheses: Sequence[Hypothesis]) -> list[Hypothesis]:
    """A phrase that the present verifier rejects may be proposed again, and should count once."""
    first = {(one.texts, one.path.start // _PAUSE_FRAMES): one for one in reversed(hypotheses)}
    return list(reversed(first.values()))


def _heard(cut: Cut, background: Background, rng: np.random.Generator) -> tuple[str, np.ndarray]:
    sound = cut.window(cut.start - _MARGIN_FRAMES, cut.stop + _MARGIN_FRAMES).sound.astype(np.float32)
    condition = str(rng.choice(list(_CONDITIONS), p=list(_CONDITIONS.values())))
    if condition == "rough":
        return condition, roughen(sound, background, rng, quiet_share=0)
    if condition == "hall":
        sound = in_a_hall(sound, rng)
    if condition == "over talk":  # which has been going on for a while
        sound = np.pad(sound, (2 * _MARGIN_FRAMES * FRAME_SAMPLES, 0))
        talk = at_unit_power(background.excerpt(len(sound), rng, steady=False))
        sound = mix(sound, talk, rng.uniform(12, 18))
    sound = mix(
        sound, noise_bed(background, len(sound), rng), rng.uniform(1, 7) if condition == "loud" else 40
    )
    return condition, sound * np.float32(0.2 / np.abs(sound).max())
