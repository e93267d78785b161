"""What training found, in the form that its report takes."""

from collections import Counter
from collections.abc import Sequence

from lipwire.inputs import FRAME_S
from lipwire_export.evaluation.page import Sections, Table, Terms
from lipwire_export.evaluation.trials import TakeTrial
from lipwire_export.training.acoustic import TaughtWords
from lipwire_export.training.alignment import Aligned
from lipwire_export.training.trials import Trial

_WORD_MODEL_TERMS = Terms(
    {
        "States": "The steps, in order, that the word's hidden Markov model (HMM) divides it into.",
        "Mixtures": "The Gaussians that describe the sound of each state.",
        "Objective": "The log-likelihood of the word's noisy copies: higher is a closer fit. It is "
        "given after expectation-maximisation (EM), the usual trainer, and after the one that was chosen.",
    }
)


def held_out_trials(aligned: Aligned, trials: Sequence[Trial]) -> list[TakeTrial]:
    best = {one.take: one.use for one in trials}  # the last has all the modalities that the take has
    return [
        TakeTrial(aligned.takes[one.take], one.said, one.heard, accepted=one.accepted, noisy=one.noisy)
        for one in trials
        if one.use is best[one.take]
    ]


def word_models(aligned: Aligned, taught: TaughtWords) -> Sections:
    takes = Counter(word for cut in aligned.cuts for word in set(cut.words))
    vocabulary = aligned.vocabulary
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
            (result := taught.annealed[word]).hmm.states,
            result.hmm.mixtures,
            round(result.em_log_likelihood),
            round(result.log_likelihood),
            round(result.log_likelihood - result.em_log_likelihood, 1),
            round(result.seconds, 2),
        )
        for word, frames in zip(vocabulary.words, vocabulary.mean_frames.tolist(), strict=True)
    ]
    return {"Word models": [Table(columns, rows), _WORD_MODEL_TERMS]}
