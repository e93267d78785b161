"""From aligned takes and background to word models, stage by stage."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from lipwire.arrays import Ints
from lipwire.inputs import FRAME_SAMPLES, SAMPLE_RATE, Use
from lipwire.model.schema import LipModel, Model, SecondPass, SoundModel, Speech
from lipwire.recognition.judge import LEAD_IN_FRAMES, LEAD_OUT_FRAMES
from lipwire.scoring.emissions import Emissions
from lipwire.search.vocabulary import Vocabulary
from lipwire_export.data.background import Background
from lipwire_export.hmm.jobs import Trained, TrainerOptions
from lipwire_export.progress import Progress
from lipwire_export.training.corpus import Corpus, CorpusBuilder, Sense
from lipwire_export.training.folds import cross_validate
from lipwire_export.training.fusion import EVEN
from lipwire_export.training.lessons import CEPSTRA, Lessons
from lipwire_export.training.options import Options
from lipwire_export.training.streams import StreamFitter
from lipwire_export.training.trials import Outcome
from lipwire_export.training.verification import Verification
from lipwire_export.training.words import WordModels, train_word_models

_HEAD_START_NATS = (60.0, 160.0)  # between these, whatever gives:
_CANDIDATES_PER_H = 2500
_WORD_PENALTY_NATS = 8.0
_ENCODER_SHARE = 0.75
_RANDOM_EXCERPTS = 500
_FALSE_CANDIDATES = 1200
_EXCERPT_FRAMES = (60, 100)  # of a random one, and of a false candidate at most


class TrainedSpeech(NamedTuple):
    speech: Speech
    trained: dict[str, Trained]
    outcomes: dict[Use, list[Outcome]]  # of held-out takes


@dataclass(frozen=True)
class SpeechTrainer:
    model: Model  # all but the speech
    lessons: Lessons
    background: Background
    options: Options
    progress: Progress

    def train(self, scratch: Path, checkpoints: Path | None) -> TrainedSpeech:
        lessons, options = self.lessons, self.options
        verification = Verification(self.model, lessons.scenes, self.background, options.seed)
        self.progress.stage("Making noisy copies")
        encoder = lessons.encoder_graph
        builder = CorpusBuilder(lessons, self.background, encoder, options.seed, scratch)
        builder.add_takes()
        if lessons.has_sound:
            builder.add_excerpts(random_places(verification.studied, np.random.default_rng(options.seed)))

        lead = Sense.SOUND if lessons.has_sound else Sense.LIPS
        words = self._train_words(builder.corpus(), lead, checkpoints)
        emissions, corpus, head_start = {lead: words.emissions}, words.corpus, _HEAD_START_NATS[0]
        if lessons.has_sound:
            self.progress.stage("Finding what is mistaken for the words")
            generous = self._speech(words.vocabulary, emissions, None, _HEAD_START_NATS[1])
            mistakes = verification.candidates(generous, Use.AUDIO)
            head_start = _head_start(mistakes, verification.studied.hours)
            if encoder:
                builder.add_excerpts(_places_of(mistakes, len(self.background.samples)))
                corpus = builder.corpus()
                corpus.states[: len(words.corpus.states)] = words.corpus.states
        for sense in sorted(corpus.raw.keys() - {lead}):
            self.progress.stage(f"Training the {sense} stream")
            emissions[sense] = self._fitter(corpus, sense, words.vocabulary).emissions()
        speech = self._speech(words.vocabulary, emissions, encoder, head_start)

        self.progress.stage("Trying held-out takes")
        model = replace(self.model, speech=speech)
        held_out = cross_validate(model, lessons, corpus, self.background, options.lip_features, options.seed)
        self.progress.stage("Listening to the background")
        speech = verification.calibrated(replace(speech, fusion=held_out.fusion), held_out.outcomes)
        return TrainedSpeech(speech, words.trained, held_out.outcomes)

    def _train_words(self, corpus: Corpus, lead: Sense, checkpoints: Path | None) -> WordModels:
        shapes, options = self.lessons.vocabulary, self.options
        self.progress.stage("Training the words", total=len(shapes.words))
        return train_word_models(
            corpus,
            self._fitter(corpus, lead, shapes),
            shapes,
            TrainerOptions(options.trainer, options.seed, options.steps),
            options.refinement,
            checkpoints,
            lambda _: self.progress.advance(),
        )

    def _fitter(self, corpus: Corpus, sense: Sense, vocabulary: Vocabulary) -> StreamFitter:
        return StreamFitter(
            corpus, sense, vocabulary, self.options.seed, lip_features=self.options.lip_features
        )

    def _speech(
        self,
        vocabulary: Vocabulary,
        emissions: dict[Sense, Emissions],
        encoder: bytes | None,
        head_start: float,
    ) -> Speech:
        sound, lips = emissions.get(Sense.SOUND), emissions.get(Sense.LIPS)
        components = self.lessons.lip_components
        return Speech(
            vocabulary=vocabulary,
            sound=SoundModel(CEPSTRA, sound) if sound else None,
            second_pass=SecondPass(encoder, emissions[Sense.ENCODER], _ENCODER_SHARE) if encoder else None,
            lips=LipModel(components, lips) if lips and components is not None else None,
            fusion=EVEN if sound and lips else None,
            head_start=head_start,
            word_penalty=_WORD_PENALTY_NATS,
        )


def random_places(background: Background, rng: np.random.Generator) -> Ints:
    """(excerpts, 2): ranges of the background's samples."""
    length = _EXCERPT_FRAMES[0] * FRAME_SAMPLES
    firsts, lasts = background.spans[rng.integers(len(background), size=_RANDOM_EXCERPTS)].T
    starts = rng.integers(firsts, np.maximum(lasts - length, firsts + 1))
    return np.column_stack((starts, np.minimum(starts + length, lasts)))


def _head_start(mistakes: list[Outcome], hours: float) -> float:
    """Distinctive words can be proposed more generously, for the same work in the second pass."""
    scores = sorted((one.trial.candidate.score for one in mistakes if one.trial), reverse=True)
    spare = max(scores[int(_CANDIDATES_PER_H * hours) :], default=0.0)
    return max(_HEAD_START_NATS[1] - spare, _HEAD_START_NATS[0])


def _places_of(mistakes: list[Outcome], sample_count: int) -> Ints:
    """(excerpts, 2): the ranges of samples that the first pass is most sure are commands."""
    found = sorted(
        ((one.trial.candidate, one.source) for one in mistakes if one.trial), key=lambda pair: -pair[0].score
    )
    places = np.zeros((min(len(found), _FALSE_CANDIDATES), 2), int)
    for place, (path, origin) in zip(places, found, strict=False):
        stop = min(path.stop + LEAD_OUT_FRAMES, path.start + _EXCERPT_FRAMES[1])
        place[:] = origin + np.array([path.start - LEAD_IN_FRAMES, stop + 3]) * FRAME_SAMPLES
    places = np.clip(places, 0, sample_count)
    return places[places[:, 1] - places[:, 0] > SAMPLE_RATE // 4]
