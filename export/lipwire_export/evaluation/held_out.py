"""What training found, in the form that its report takes."""

from collections import Counter

from lipwire.inputs import FRAME_S
from lipwire.recognition.judge import threshold_score
from lipwire_export.evaluation.page import Sections, Table, Terms
from lipwire_export.evaluation.trials import TakeTrial
from lipwire_export.training.lessons import Lessons
from lipwire_export.training.speech import TrainedSpeech
from lipwire_export.training.trials import Kind

_WORD_MODEL_TERMS = Terms(
    {
        "States": "The steps, in order, that the word's hidden Markov model (HMM) divides it into.",
        "Mixtures": "The Gaussians that describe the sound of each state.",
        "Objective": "The log-likelihood of the word's noisy copies: higher is a closer fit. It is "
        "given after expectation-maximisation (EM), the usual trainer, and after the one that was chosen.",
    }
)


def held_out_trials(lessons: Lessons, trained: TrainedSpeech) -> list[TakeTrial]:
    use = trained.speech.uses[-1]  # with all its modalities, the model errs least
    verifier = trained.speech.verifiers[use]
    return [
        TakeTrial(
            lessons.takes[one.source] if one.said == lessons.scenes[one.source].words else None,
            one.said,
            one.heard,
            accepted=bool(
                one.trial and threshold_score(verifier, one.trial) >= verifier.calibration.threshold
            ),
            noisy=True,
        )
        for one in trained.outcomes[use]
        if one.kind is Kind.COMMAND
    ]


def word_models(lessons: Lessons, trained: TrainedSpeech) -> Sections:
    takes = Counter(word for scene in lessons.scenes for word in set(scene.words))
    vocabulary = trained.speech.vocabulary
    columns = (
        "Word",
        "Takes",
        "Length s",
        "States",
        "Mixtures",
        "EM objective",
        "Trained objective",
        "Gain",
        "CPU s",
    )
    rows = [
        (
            word,
            takes[word],
            round(frames * FRAME_S, 2),
            (result := trained.trained[word]).hmm.states,
            result.hmm.mixtures,
            round(result.em_log_likelihood),
            round(result.log_likelihood),
            round(result.log_likelihood - result.em_log_likelihood, 1),
            round(result.seconds, 2),
        )
        for word, frames in zip(vocabulary.words, vocabulary.mean_frames.tolist(), strict=True)
    ]
    return {"Word models": [Table(columns, rows), _WORD_MODEL_TERMS]}
