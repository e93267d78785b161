"""From aligned takes and background to calibrated word models, stage by stage."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from lipwire.arrays import Ints
from lipwire.errors import InputError
from lipwire.inputs import FRAME_S, FRAME_SAMPLES, SAMPLE_RATE, Use
from lipwire.model.schema import LipModel, Model, SecondPass, SoundModel, Speech
from lipwire.model.verifier import Verifier
from lipwire.recognition.judge import LEAD_IN_FRAMES, LEAD_OUT_FRAMES
from lipwire.scoring.emissions import Emissions
from lipwire.search.vocabulary import Vocabulary
from lipwire_export.data.background import Background
from lipwire_export.hmm.jobs import Trained, TrainerOptions
from lipwire_export.progress import Progress
from lipwire_export.training import calibration
from lipwire_export.training.corpus import Corpus, CorpusBuilder, Sense
from lipwire_export.training.encoder_graph import build_encoder
from lipwire_export.training.folds import cross_validate
from lipwire_export.training.fusion import EVEN
from lipwire_export.training.lessons import CEPSTRA, Lessons
from lipwire_export.training.options import Options
from lipwire_export.training.scenes import backwards
from lipwire_export.training.streams import StreamFitter
from lipwire_export.training.trials import Kind, Outcome, try_background
from lipwire_export.training.words import train_word_models

HEAD_START = 60.0
WORD_PENALTY = 8.0
ENCODER_SHARE = 0.7
_RANDOM_EXCERPTS = 500
FALSE_CANDIDATES = 1200
_MINED_HOURS = 0.6
_LONGEST_EXCERPT_FRAMES = 100
_LIPS_BUDGET_FACTOR = 30  # the stand-in for background video never stops mouthing, as no real face does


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
        mined, unseen = self._split_background()
        speech, corpus, trained = self._fit(mined, scratch, checkpoints)
        self.progress.stage("Trying held-out takes")
        model, options = replace(self.model, speech=speech), self.options
        outcomes, fusion = cross_validate(
            model, self.lessons, corpus, mined, options.lip_features, options.seed
        )
        speech = replace(speech, fusion=fusion)
        self.progress.stage("Listening to the background")
        verifiers = {use: self._calibrate(speech, use, outcomes[use], mined, unseen) for use in speech.uses}
        found = [one.trial.candidate for one in outcomes[speech.uses[0]] if one.trial and one.nearly_right]
        partial_nats = HEAD_START + 0.7 * float(
            np.median([(path.score - HEAD_START) / len(path.spans) for path in found])
        )
        return TrainedSpeech(
            replace(speech, verifiers=verifiers, partial_nats=partial_nats), trained, outcomes
        )

    def _split_background(self) -> tuple[Background, Background]:
        """One part for the models to learn from, and the rest for the threshold, which they must not have heard."""
        every = max(3, round(self.background.hours / _MINED_HOURS))
        chosen = np.arange(len(self.background)) % every == 0
        return self.background.pick(chosen), self.background.pick(~chosen if not chosen.all() else chosen)

    def _fit(
        self, mined: Background, scratch: Path, checkpoints: Path | None
    ) -> tuple[Speech, Corpus, dict[str, Trained]]:
        lessons, options = self.lessons, self.options
        self.progress.stage("Making noisy copies")
        encoder = build_encoder() if lessons.has_sound and not options.light else None
        builder = CorpusBuilder(lessons, self.background, encoder, options.seed, scratch)
        builder.add_takes()
        if lessons.has_sound:
            builder.add_excerpts(_random_places(mined, np.random.default_rng(options.seed)))

        self.progress.stage("Training the words", total=len(lessons.vocabulary.words))
        lead, corpus = Sense.SOUND if lessons.has_sound else Sense.LIPS, builder.corpus()
        words = train_word_models(
            corpus,
            self._fitter(corpus, lead, lessons.vocabulary),
            lessons.vocabulary,
            TrainerOptions(options.trainer, options.seed, options.steps),
            options.refinement,
            checkpoints,
            lambda _: self.progress.advance(),
        )
        emissions, corpus = {lead: words.emissions}, words.corpus
        if encoder:
            self.progress.stage("Finding what is mistaken for the words")
            builder.add_excerpts(
                self._false_candidates(self._speech(words.vocabulary, emissions, None), mined)
            )
            corpus = builder.corpus()
            corpus.states[: len(words.corpus.states)] = words.corpus.states
        for sense in sorted(corpus.raw.keys() - {lead}):
            self.progress.stage(f"Training the {sense} stream")
            emissions[sense] = self._fitter(corpus, sense, words.vocabulary).emissions()
        return self._speech(words.vocabulary, emissions, encoder), corpus, words.trained

    def _fitter(self, corpus: Corpus, sense: Sense, vocabulary: Vocabulary) -> StreamFitter:
        return StreamFitter(
            corpus, sense, vocabulary, self.options.seed, lip_features=self.options.lip_features
        )

    def _speech(
        self, vocabulary: Vocabulary, emissions: dict[Sense, Emissions], encoder: bytes | None
    ) -> Speech:
        sound, lips, components = (
            emissions.get(Sense.SOUND),
            emissions.get(Sense.LIPS),
            self.lessons.lip_components,
        )
        return Speech(
            vocabulary=vocabulary,
            sound=sound and SoundModel(CEPSTRA, sound),
            second_pass=SecondPass(encoder, emissions[Sense.ENCODER], ENCODER_SHARE) if encoder else None,
            lips=LipModel(components, lips) if lips and components is not None else None,
            fusion=EVEN if sound and lips else None,
            head_start=HEAD_START,
            word_penalty=WORD_PENALTY,
        )

    def _try(
        self, speech: Speech, use: Use, gate: Verifier, part: Background, *, roughened: bool = False
    ) -> list[Outcome]:
        films = [
            film for scene in self.lessons.scenes[:40] if use is Use.BOTH and (film := backwards(scene).film)
        ]
        model = replace(self.model, speech=replace(speech, verifiers=dict.fromkeys(Use, gate)))
        return try_background(model, use, part, self.options.seed, films, roughened=roughened)

    def _false_candidates(self, speech: Speech, mined: Background) -> Ints:
        """Where in the background the first pass is most sure that it hears a command."""
        outcomes = self._try(speech, Use.AUDIO, calibration.gate_only(calibration.always(-1)), mined)
        found = [(one.source, one.trial.candidate) for one in outcomes if one.trial]
        found.sort(key=lambda pair: -pair[1].score)
        frames = [
            (
                path.start - LEAD_IN_FRAMES,
                min(path.stop + LEAD_OUT_FRAMES + 3, path.start + _LONGEST_EXCERPT_FRAMES),
            )
            for _, path in found[:FALSE_CANDIDATES]
        ]
        sources = np.array([source for source, _ in found[:FALSE_CANDIDATES]], int)
        return np.clip(
            sources[:, None] + np.reshape(frames, (-1, 2)).astype(int) * FRAME_SAMPLES, 0, len(mined.samples)
        )

    def _calibrate(
        self, speech: Speech, use: Use, held_out: list[Outcome], mined: Background, unseen: Background
    ) -> Verifier:
        if not any(one.nearly_right for one in held_out):
            raise InputError(
                "no held-out take was recognised. Check that the takes say their texts, and add more."
            )
        budget = calibration.FALSE_ALARMS_PER_H
        if use is Use.LIPS:
            frames = np.mean([scene.stop - scene.start for scene in self.lessons.scenes]) + LEAD_IN_FRAMES
            hours = sum(one.kind is Kind.BACKGROUND for one in held_out) * float(frames) * FRAME_S / 3600
            return calibration.fit_verifier(
                calibration.always(10), held_out, hours, 1, _LIPS_BUDGET_FACTOR * budget
            )
        glimpsed = self._try(speech, use, calibration.gate_only(calibration.always(-1)), mined)
        gate = calibration.fit_gate(held_out, glimpsed, mined.hours)
        hearings = [
            self._try(speech, use, calibration.gate_only(gate), unseen, roughened=roughened)
            for roughened in ((False, True) if use is Use.AUDIO else (False,))
        ]
        outcomes = held_out + [one for hearing in hearings for one in hearing]
        return calibration.fit_verifier(gate, outcomes, unseen.hours, len(hearings), budget)


def _random_places(background: Background, rng: np.random.Generator) -> Ints:
    """(excerpts, 2): ranges of samples, of up to 1.2 s."""
    firsts, lasts = background.spans[rng.integers(len(background), size=_RANDOM_EXCERPTS)].T
    starts = rng.integers(firsts, np.maximum(lasts - int(1.2 * SAMPLE_RATE), firsts + 1))
    return np.c_[starts, np.minimum(starts + int(1.2 * SAMPLE_RATE), lasts)]
