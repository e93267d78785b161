"""Train the phones' GMM-HMMs on each encoder's features, by EM, HSA and MMI, and write them as `builtin`.

    python -m recipes.phones.gaussians CORPUS WORK

Run `recipes.verifier` next, since new Gaussians give new scores.
"""

import argparse
import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from msgspec.structs import replace
from scipy import special
from torch import Tensor, nn
from torch.nn import functional

from lipwire.arrays import Floats, Ints
from lipwire.bundled import BUILTIN_MODEL
from lipwire.features.cepstra import CepstrumSettings
from lipwire.grammar.spec import grammar_of_texts
from lipwire.inputs import FRAME_S, Use
from lipwire.model.file import save_model
from lipwire.model.schema import STATES_A_PHONE, FirstPass, Model, Provenance, Search, SecondPass, Speech
from lipwire.scoring.emissions import Emissions, EmissionScorer
from lipwire.scoring.gaussians import SCORE_RANGE_NATS, Mixtures, MixtureScorer
from lipwire.search.tokens import HISTORY_FRAMES
from lipwire.search.vocabulary import Vocabulary
from lipwire_export.hmm.em import fit_mixture, sample
from lipwire_export.hmm.jobs import TrainerOptions, WordJob, train_words
from lipwire_export.hmm.model import Segments, to_mixtures
from lipwire_export.methods import Refinement, Trainer
from lipwire_export.spelling import PHONES, spell
from lipwire_export.training.discriminants import discriminants
from lipwire_export.training.phones import bundled_verifier, vocabulary_of
from lipwire_export.workers import workers
from recipes.phones.encoders import Student, word_cuts
from recipes.phones.graphs import rescoring_graph, streaming_graph
from recipes.phones.networks import STREAMING_DELAY_FRAMES, WARPS, FrontEnds
from recipes.phones.scenes import Composer, load_noise
from recipes.phones.speech import SILENCE, read_clip, read_manifest
from recipes.phones.teacher import AXES, TAPS

COMMANDS = "yes no up down left right on off stop go".split()
SEARCH = Search(head_start=22.0, word_penalty=2.0, filler_penalty=4.5)
_DIMENSIONS = (48, 80)
_GAUSSIANS = (3, 6)  # a state; the first pass pays for its own in every frame
_SILENCE_GAUSSIANS = 12
_VARIANCE_FLOOR = 0.8
_SHRINKAGE = 0.2
_SCALE = 0.5
_MMI_STEPS = 1200
# Of the criterion, as in improved MMI. It keeps the Gaussians near the data, for sounds unlike the corpus.
_LIKELIHOOD_SHARE = 0.03
_PRIOR_SHARE = 0.5  # of the states' log priors that is left out of the model, so that rare phones are heard
_UNSEEN_FRAMES, _RAREST_CONFUSION = 0.05, 1e-4
_SEGMENTS_A_PHONE = 1500
_LEAST_FRAMES_A_CLASS = 12


class Heard(NamedTuple):
    features: tuple[Floats, Floats]  # of each encoder
    states: Ints  # (frames,): -1 where the frame is of no use
    log_mels: torch.Tensor  # (1, windows, 40): a sample of the streaming encoder's input


def hear(corpus: Path, work: Path, student: Student, split: str, hours: float) -> Heard:
    """That much of the scenes that the encoders were trained on, made from the aligned clips of the split."""
    rows = [row for row in read_manifest(corpus) if row["corpus"] != "noise"]
    alignment = dict(np.load(work / "alignment.npz"))
    states, words = (
        np.split(alignment[name].astype(int), alignment["bounds"][1:-1]) for name in ("states", "words")
    )
    chosen = [clip for clip, own in enumerate(states) if rows[clip]["split"] == split and own.min() >= 0]
    frames = np.concatenate([read_clip(corpus / rows[clip]["path"]) for clip in chosen])
    bounds = np.cumsum([0, *(len(states[clip]) for clip in chosen)])
    states, words = (np.concatenate([one[clip] for clip in chosen]) for one in (states, words))
    cuts = word_cuts(words, states > SILENCE, states >= 0)
    noise = load_noise(corpus, 100, torch.device("cpu"))
    composer = Composer(torch.from_numpy(frames), torch.tensor(states > SILENCE), noise, bounds, cuts)
    front, parts, samples, heard_s = FrontEnds(), [], [], 0.0
    for scenes in composer.batches([rows[clip] for clip in chosen], split, 3840, 0):
        with torch.no_grad(), torch.autocast("cpu", torch.bfloat16):
            with torch.autocast("cpu", enabled=False):
                mels = front(scenes.sounds, torch.full((len(scenes.sounds),), len(WARPS) // 2))
            features = student.streaming(mels[0]).roll(-STREAMING_DELAY_FRAMES, 1), student.rescoring(mels[1])
        samples.append(mels[0][:4].flatten(0, 1))
        labels = np.where(scenes.knowable, np.append(states, SILENCE)[scenes.sources], -1)
        labels[:, -STREAMING_DELAY_FRAMES:] = -1
        parts.append((*(one.flatten(0, 1).half().numpy() for one in features), labels.ravel()))
        if (heard_s := heard_s + labels.size * FRAME_S) > 3600 * hours:
            break
    first, second, labels = map(np.concatenate, zip(*parts, strict=True))
    return Heard((first, second), labels, torch.cat(samples)[None])


def phone_runs(states: Ints) -> tuple[Ints, Ints]:
    """Each run's phone (0 for silence, -1 for frames of no use), and the bounds of the runs."""
    phones = np.where(states < 0, -1, (states + 1) // STATES_A_PHONE)
    firsts = np.flatnonzero(np.diff(phones, prepend=-2) | (np.diff(states, prepend=0) < 0))
    return phones[firsts], np.append(firsts, len(states))


def triphone_classes(states: Ints) -> tuple[Ints, Ints]:
    """Rows of speech, and their classes: a state between two given phones."""
    phones, bounds = phone_runs(states)
    before, after = (np.repeat(np.roll(phones, shift), np.diff(bounds)) + 1 for shift in (1, -1))
    rows = np.flatnonzero(states > SILENCE)
    _, classes, sizes = np.unique(
        np.c_[states, before, after][rows], axis=0, return_inverse=True, return_counts=True
    )
    common = sizes[classes] >= _LEAST_FRAMES_A_CLASS
    return rows[common], np.unique(classes[common], return_inverse=True)[1]


def phone_segments(features: Floats, states: Ints) -> Iterator[tuple[str, Segments]]:
    phones, bounds = phone_runs(states)
    whole = (states[bounds[:-1]] % STATES_A_PHONE == 1) & (states[bounds[1:] - 1] % STATES_A_PHONE == 0)
    for number, phone in enumerate(PHONES, 1):
        runs = np.flatnonzero((phones == number) & whole)
        segments = Segments.of([features[bounds[run] : bounds[run + 1]] for run in runs])
        yield phone, sample(segments, _SEGMENTS_A_PHONE, np.random.default_rng(0))


def train_emissions(train: Heard, dev: Heard, which: int) -> tuple[Emissions, Floats]:
    """One encoder's, and the states' self-loop probabilities."""
    rng, floor = np.random.default_rng(0), np.full(_DIMENSIONS[which], _VARIANCE_FLOOR)
    projection = discriminants(
        train.features[which], *triphone_classes(train.states), _DIMENSIONS[which], _SHRINKAGE
    )
    seen, unseen = (projection.unpacked()(one.features[which]) for one in (train, dev))
    jobs = {
        phone: WordJob(segments, STATES_A_PHONE, _GAUSSIANS[which])
        for phone, segments in phone_segments(seen, train.states)
    }
    hmms = [one.hmm for one in train_words(jobs, floor, TrainerOptions(Trainer.HSA)).values()]
    silence = fit_mixture(
        rng.permutation(seen[train.states == SILENCE])[:100_000], _SILENCE_GAUSSIANS, floor, rng
    )
    loop = PhoneLoop(to_mixtures([*hmms, silence]))
    print(f"pass {which + 1}, annealed:", loop.figures(unseen, dev.states))
    loop.maximise_mutual_information(seen, train.states)
    print(f"pass {which + 1}, after MMI:", loop.figures(unseen, dev.states))
    return Emissions(projection, loop.mixtures(), scale=_SCALE), np.concatenate(
        [hmm.stay for hmm in hmms], dtype=np.float32
    )


class PhoneLoop(nn.Module):
    """The mixtures, with gradients. Any state may follow any other, so each frame is a contest."""

    def __init__(self, bank: Mixtures) -> None:
        super().__init__()
        arrays = bank.means, bank.log_variances, bank.log_weights
        self.means, self.log_variances, self.log_weights = (nn.Parameter(torch.tensor(one)) for one in arrays)
        self.silence_nats = nn.Parameter(
            torch.tensor(3.0)
        )  # its prior. The phones have none, as any may be typed.
        self._sizes = bank.sizes
        self._membership = torch.eye(len(bank.sizes)).repeat_interleave(torch.tensor(bank.sizes), 0)

    def mixtures(self) -> Mixtures:
        log_weights = self._normalised_weights() + self._membership[:, -1] * self.silence_nats / _SCALE
        return Mixtures(
            *(one.numpy(force=True) for one in (self.means, self.log_variances, log_weights)), self._sizes
        )

    def _normalised_weights(self) -> Tensor:
        return self.log_weights - self._membership @ (self.log_weights.exp() @ self._membership).log()

    def forward(self, frames: Tensor) -> Tensor:
        """(frames, states) of log-likelihoods but for a constant, with silence first as in an alignment."""
        precisions = (-self.log_variances).exp()
        constants = self._normalised_weights() - (self.log_variances + self.means**2 * precisions).sum(1) / 2
        scores = frames @ (self.means * precisions).T - frames.square() @ precisions.T / 2 + constants
        best = scores.detach().amax(1, keepdim=True)
        return (((scores - best).clamp(min=-SCORE_RANGE_NATS).exp() @ self._membership).log() + best).roll(
            1, 1
        )

    def maximise_mutual_information(self, features: Floats, states: Ints) -> None:
        frames, labels = torch.tensor(features[states >= 0]), torch.tensor(states[states >= 0])
        shares = torch.bincount(labels, minlength=len(self._sizes))[1:] + 1.0
        log_priors = (shares / shares.mean()).log() * _PRIOR_SHARE
        optimiser = torch.optim.Adam(self.parameters())
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.02, _MMI_STEPS, pct_start=0.1)
        for rows in torch.randint(len(frames), (_MMI_STEPS, 2048)):
            scores = _SCALE * self(frames[rows])
            surprise = functional.cross_entropy(
                scores + torch.cat((self.silence_nats[None], log_priors)), labels[rows]
            )
            optimiser.zero_grad()
            (surprise - _LIKELIHOOD_SHARE * scores.gather(1, labels[rows, None]).mean()).backward()
            optimiser.step()
            schedule.step()
            self.log_variances.data.clamp_(min=math.log(_VARIANCE_FLOOR))

    def figures(self, features: Floats, states: Ints) -> str:
        rows = np.flatnonzero(states >= 0)[::3]
        scores = np.roll(_SCALE * MixtureScorer(self.mixtures())(features[rows]), 1, axis=1)
        entropy = -special.log_softmax(scores, axis=1)[np.arange(len(rows)), states[rows]].mean()
        right = ((scores.argmax(axis=1) + 1) // STATES_A_PHONE == (states[rows] + 1) // STATES_A_PHONE)[
            states[rows] > SILENCE
        ]
        return f"dev cross-entropy {entropy:.3f}, phones right {right.mean():.1%}"


def confusions_of(emissions: Emissions, features: Floats, states: Ints) -> Floats:
    """From held-out frames. In float16, since a byte would round the rare ones to nothing."""
    scores = np.pad(EmissionScorer(emissions)(features[states >= 0]), ((0, 0), (0, 1)))
    said = np.eye(scores.shape[1], dtype=np.float32)[states[states >= 0] - 1]  # silence comes last
    counts = special.softmax(scores, axis=1).T @ said + _UNSEEN_FRAMES
    return (counts / counts.diagonal()).clip(_RAREST_CONFUSION, 1).astype(np.float16)


def write_builtin(student: Student, train: Heard, dev: Heard) -> None:
    with workers():
        (first, _), (second, stay) = (train_emissions(train, dev, which) for which in (0, 1))
    speech = Speech(
        vocabulary=Vocabulary(PHONES, np.full(len(PHONES), STATES_A_PHONE), stay),
        phones=PHONES,
        first_pass=FirstPass(
            settings=CepstrumSettings(),
            phones=first,
            confusions=confusions_of(first, dev.features[0], dev.states),
            encoder=streaming_graph(student.streaming, dev.log_mels),
        ),
        second_pass=SecondPass(
            encoder=rescoring_graph(student.rescoring),
            phones=second,
            confusions=confusions_of(second, dev.features[1], dev.states),
            longest_frames=2 * HISTORY_FRAMES,
        ),
        search=SEARCH,
        verifiers={Use.AUDIO: bundled_verifier(Use.AUDIO, light=False)},
    )
    speech = replace(speech, vocabulary=vocabulary_of({}, spell(COMMANDS, {}), speech))
    provenance = Provenance(Trainer.HSA, Refinement.MMI, seed=0, takes=0)
    save_model(Model(grammar=grammar_of_texts(COMMANDS), speech=speech, provenance=provenance), BUILTIN_MODEL)


def load_student(work: Path) -> Student:
    student = Student(len(TAPS) * AXES)
    student.load_state_dict(torch.load(work / "encoders.pt", "cpu"))
    return student.eval()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--hours", type=float, default=5)
    arguments = parser.parse_args()
    torch.manual_seed(0)
    student, shares = load_student(arguments.work), {"train": 1, "dev": 0.2}
    heard = (
        hear(arguments.corpus, arguments.work, student, one, share * arguments.hours)
        for one, share in shares.items()
    )
    write_builtin(student, *heard)


if __name__ == "__main__":
    main()
