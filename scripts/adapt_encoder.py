"""Train the bundled changes to the second pass's encoder.

    pip install torch transformers
    python scripts/adapt_encoder.py DATA_FOLDER

From a noisy second of sound, three layers of Whisper tiny learn to give what ten of Whisper small give for
the clean recording, its spectrum, and when the nearest voice is silent. The changes are of low rank and are
added to the weights, so the board's work is the same. It takes about 25 minutes of one core that has
bfloat16, and uses the train rows of the sets that docs/credits.md names.
"""

import sys
import tempfile
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from encoder_examples import example
from encoder_targets import TARGET_DIMENSIONS, Tape, record_tape
from sklearn.linear_model import Ridge
from torch import Tensor, nn
from torch.nn import functional

from lipwire.features.encoder import LONGEST_RUN_FRAMES
from lipwire.files import write_atomically
from lipwire.model.codec import encode
from lipwire.recordings.manifest import read_background
from lipwire_export.data.background import Background, load_background
from lipwire_export.training.encoder_graph import (
    BUNDLED_ADAPTER,
    HEADS,
    LAYERS,
    WIDTH,
    Adapter,
    whisper_weights,
)

RANK = 48
STEPS, BATCH_FRAMES = 4000, 1024
PEAK_RATE = 8e-4
SHARPNESS, SPECTRUM_WEIGHT = 10, 8.0
KEPT_SHARE = 0.75  # of each change: all of it suits English, and other languages less well
WORDS_END = TARGET_DIMENSIONS + 1


class Batch(NamedTuple):
    mels: Tensor  # (examples, 2·frames, 80)
    spoken: Tensor  # (all their frames,)
    wanted: Tensor  # for each: the teacher's vector or else a mark of silence, and the clean spectrum


class Changed(nn.Module):
    """A frozen matrix, and a low-rank change to it."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self.weight, self.bias = weight.flatten(1).bfloat16(), None if bias is None else bias.bfloat16()
        self.left = nn.Parameter(torch.zeros(len(weight), RANK))
        self.right = nn.Parameter(torch.randn(RANK, self.weight.shape[1]) / self.weight.shape[1] ** 0.5)

    def forward(self, value: Tensor) -> Tensor:
        change = functional.linear(functional.linear(value, self.right.bfloat16()), self.left.bfloat16())
        return functional.linear(value, self.weight, self.bias) + change


class Student(nn.Module):
    """The graph of `encoder_graph.py`, in a form that can learn."""

    def __init__(self) -> None:
        super().__init__()
        self.weights = {name: torch.tensor(array) for name, array in whisper_weights().items()}
        parts = [*(f"self_attn.{part}_proj" for part in ("q", "k", "v", "out")), "fc1", "fc2"]
        names = ["conv1", "conv2", *(f"layers.{index}.{part}" for index in range(LAYERS) for part in parts)]
        self.dense = {
            name: Changed(self.weights[name + ".weight"], self.weights.get(name + ".bias")) for name in names
        }
        self.learning = nn.ModuleList(self.dense.values())
        self.silence = nn.Linear(WIDTH, 1)
        nn.init.zeros_(self.silence.weight)

    def forward(self, mels: Tensor) -> Tensor:
        hidden = mels.bfloat16()
        for name, stride in (("conv1", 1), ("conv2", 2)):
            taps = functional.pad(hidden, (0, 0, 1, 1)).unfold(1, 3, stride).flatten(2)
            hidden = functional.gelu(self.dense[name](taps))
        hidden = hidden + self.weights["embed_positions.weight"][: hidden.shape[1]].bfloat16()
        for layer in (f"layers.{index}." for index in range(LAYERS)):
            value = self.normalise(hidden, layer + "self_attn_layer_norm")
            heads = [self.dense[f"{layer}self_attn.{part}_proj"](value) for part in "qkv"]
            mixed = functional.scaled_dot_product_attention(
                *(one.unflatten(2, (HEADS, -1)).transpose(1, 2) for one in heads)
            )
            hidden = hidden + self.dense[layer + "self_attn.out_proj"](mixed.transpose(1, 2).flatten(2))
            wide = self.dense[layer + "fc1"](self.normalise(hidden, layer + "final_layer_norm"))
            hidden = hidden + self.dense[layer + "fc2"](functional.gelu(wide))
        return functional.layer_norm(hidden.float().flatten(0, 1), (WIDTH,))

    def normalise(self, value: Tensor, name: str) -> Tensor:
        scale, shift = (self.weights[name + part].bfloat16() for part in (".weight", ".bias"))
        return functional.layer_norm(value, (WIDTH,), scale, shift)

    def adapter(self) -> Adapter:
        changes = {
            name + ".weight": (KEPT_SHARE * one.left.numpy(force=True), one.right.numpy(force=True))
            for name, one in self.dense.items()
        }
        silence = self.silence.weight.T.numpy(force=True), self.silence.bias.numpy(force=True)
        return Adapter(changes, *silence)


def batches(tape: Tape, background: Background, rng: np.random.Generator) -> Iterator[Batch]:
    while True:
        frames = int(rng.integers(38, 80) if rng.random() < 0.85 else rng.integers(80, LONGEST_RUN_FRAMES))
        examples = [example(tape, background, frames, rng) for _ in range(BATCH_FRAMES // frames)]
        mels, spoken, targets, clean = (torch.tensor(np.array(part)) for part in zip(*examples, strict=True))
        spoken = spoken.flatten()
        targets = functional.normalize(targets.flatten(0, 1).float(), dim=1) * spoken[:, None]
        spectra = clean.reshape(len(spoken), -1)
        yield Batch(mels, spoken, torch.cat((targets, ~spoken[:, None], spectra), dim=1))


@torch.no_grad()
def first_head(student: Student, lessons: Iterable[Batch]) -> nn.Linear:
    """By least squares, since a random head's gradients would wreck what the layers know."""
    pairs = [(student(batch.mels), batch.wanted) for batch in lessons]
    ridge = Ridge(alpha=500).fit(*map(torch.cat, zip(*pairs, strict=True)))
    ridge.coef_[:WORDS_END] *= 20  # only directions count, and this makes them as large as other weights
    ridge.intercept_[:WORDS_END] *= 20
    head = nn.Linear(*ridge.coef_.T.shape)
    head.weight[:], head.bias[:] = torch.tensor(ridge.coef_), torch.tensor(ridge.intercept_)
    return head


def loss_of(student: Student, head: nn.Linear, batch: Batch) -> Tensor:
    hidden = student(batch.mels)
    given, spectra = head(hidden).tensor_split([WORDS_END], dim=1)
    wanted, clean = batch.wanted.tensor_split([WORDS_END], dim=1)
    given = functional.normalize(given, dim=1)
    distance = 1 - (given * wanted).sum(dim=1).mean()
    # Each frame should be as unlike the others as the teacher finds it, which keeps fine differences.
    given, wanted = given[batch.spoken], wanted[batch.spoken]
    contrast = functional.cross_entropy(
        SHARPNESS * given @ wanted.T, (SHARPNESS * wanted @ wanted.T).softmax(1)
    )
    silence = functional.binary_cross_entropy_with_logits(student.silence(hidden)[:, 0], 1.0 * ~batch.spoken)
    # The spectrum keeps what other languages need, and English would let go.
    return distance + 0.1 * contrast + 0.2 * silence + SPECTRUM_WEIGHT * functional.l1_loss(spectra, clean)


def train(student: Student, lessons: Iterator[Batch]) -> Iterator[float]:
    head = first_head(student, islice(lessons, 40))
    learnt = [*student.parameters(), *head.parameters()]
    optimiser = torch.optim.AdamW(learnt, PEAK_RATE, weight_decay=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, PEAK_RATE, STEPS, pct_start=0.05, anneal_strategy="linear", cycle_momentum=False
    )
    for batch in islice(lessons, STEPS):
        loss = loss_of(student, head, batch)
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(learnt, 0.5)
        optimiser.step()
        schedule.step()
        yield loss.item()


def main(data: Path) -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    tape, student = record_tape(data), Student()
    with tempfile.TemporaryDirectory() as scratch:
        files = read_background(data / "read_speech") + read_background(data / "noise")
        lessons = batches(tape, load_background(files, Path(scratch)), np.random.default_rng(0))
        for step, loss in enumerate(train(student, lessons)):
            if step % 500 == 0:
                print(f"step {step} of {STEPS}: loss {loss:.3f}", file=sys.stderr)
    write_atomically(BUNDLED_ADAPTER, encode(student.adapter(), quantise=True))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
