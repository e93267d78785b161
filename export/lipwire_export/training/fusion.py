"""How much the sound should count against the lips at each level of noise, learnt from held-out takes."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from scipy.special import logsumexp

from lipwire.arrays import Floats
from lipwire.features.activity import swing_db
from lipwire.inputs import HOP_FRAMES
from lipwire.model.schema import Fusion, Speech
from lipwire.recognition.acoustic import AcousticModel, blend
from lipwire.search.segment import SegmentScorer
from lipwire_export.data.augment import babble, mix, noise_bed
from lipwire_export.data.background import Background
from lipwire_export.lips.front_end import lip_track
from lipwire_export.training.cuts import Cut, augmented

_SWINGS_DB = np.arange(0.0, 42, 2)
EVEN = Fusion(_SWINGS_DB, np.full(len(_SWINGS_DB), 0.5))
_WEIGHTS = np.linspace(0.02, 0.98, 9)
_WORDS = 150  # in each fold, which is enough for a ramp's four numbers
_MOST_LOSS_NATS = 6.0  # or one hopeless word would set the curve
_SHARPNESS = 0.4  # frames overlap and follow each other, so their summed scores are far too sure


def fit_fusion(
    speech: Speech, cuts: Sequence[Cut], background: Background, rng: np.random.Generator
) -> Fusion:
    """The ramp, from loud noise to none, under which the right words are likeliest."""
    filmed = [cut for cut in cuts if cut.film]
    if not filmed:
        return EVEN
    model, swings_db, words = AcousticModel(speech), [], 0
    losses: list[Floats] = []
    while words < _WORDS:
        cut = augmented(filmed[len(losses) % len(filmed)], (30, 30), background, rng, noisy=False)
        assert cut.sound is not None
        bed = (babble if rng.random() < 0.4 else noise_bed)(background, len(cut.sound), rng)
        swing, loss = _losses(model, cut, mix(cut.sound, bed, rng.triangular(-14, -2, 35)))
        swings_db.append(swing)
        losses.append(loss)
        words += len(cut.words)

    def total(curve: Floats) -> float:
        weights = np.interp(swings_db, _SWINGS_DB, curve)
        return float(
            sum(np.interp(weight, _WEIGHTS, loss) for weight, loss in zip(weights, losses, strict=True))
        )

    ramps = product((2, 4, 6, 8), (4, 8, 14, 22), _WEIGHTS[:4], _WEIGHTS[3:])
    curves = (np.interp(_SWINGS_DB, (foot, foot + length), (low, high)) for foot, length, low, high in ramps)
    return Fusion(_SWINGS_DB, min(curves, key=total))


def average_fusion(fusions: Sequence[Fusion]) -> Fusion | None:
    return Fusion(_SWINGS_DB, np.mean([one.audio_weights for one in fusions], axis=0)) if fusions else None


def _losses(model: AcousticModel, cut: Cut, sound: Floats) -> tuple[float, Floats]:
    """The swing that the stream would measure, and for each weight the surprise at the cut's words."""
    frames = len(cut.states)
    decodable = model.decodable_of(sound)
    assert model.speech.lips and decodable.sound and cut.film
    decodable.lips = lip_track(model.speech.lips.front_end, cut.film)
    start, stop = 0, frames // HOP_FRAMES * HOP_FRAMES - HOP_FRAMES
    taught, vocabulary, losses = model.speech.taught_states, model.speech.vocabulary, np.zeros(len(_WEIGHTS))
    heard, seen = (
        decodable.second_pass(start, stop),
        decodable.with_lips(None, start, stop).states[:, :taught],
    )
    segments = SegmentScorer(vocabulary, np.flatnonzero(vocabulary.first_states < taught))
    for place, weight in enumerate(_WEIGHTS.tolist()):
        fused = blend(heard, seen, weight)
        for word, (first, last) in zip(cut.words, cut.spans - start, strict=True):
            totals = segments.entry_scores(segments.trellis(fused[first:last]))
            scores = _SHARPNESS * np.r_[totals, 0]  # 0 is the filler
            losses[place] += min(logsumexp(scores) - scores[vocabulary.words.index(word)], _MOST_LOSS_NATS)
    return swing_db(decodable.sound.powers(start, stop)), losses
