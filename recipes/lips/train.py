"""Train the lip networks: one set on every talker, and others that never see some, to measure with.

python -m recipes.lips.train PREPARED.npz WEIGHTS.safetensors
"""

import argparse
import math
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional

from recipes.lips.augment import Augmenter, Batch, resample
from recipes.lips.corpus import Corpus
from recipes.lips.networks import LipReader

WEIGHT_DECAY = 0.1
TALKER_BALANCE = 0.4  # a talker is drawn by this power of their clips: 700 against 4 x 20 gives half and half
SPAN_FRAMES = 25  # about a word
SUMMED_SHARE = 0.2  # neighbouring frames repeat their evidence


def synchrony_loss(lips: Tensor, sound: Tensor, true: Tensor, false: Tensor, shift: int) -> Tensor:
    """Logistic, so that a frame's dot product is a log likelihood ratio of one talker against two.

    `true` (clips,) and `false` (clips, clips) say which pairs count. A clip's own sound `shift` frames late
    is false too.
    """
    pairs = torch.einsum("ltd,std->lst", lips, sound)
    own, shifted = (lips * sound).sum(-1), (lips * sound.roll(shift, 1)).sum(-1)

    def loss(odds: Tensor, counted: Tensor) -> Tensor:
        spans = odds.unfold(-1, SPAN_FRAMES, 5).sum(-1) * SUMMED_SHARE
        each = functional.softplus(-odds).mean(-1) + functional.softplus(-spans).mean(-1)
        return (each * counted).sum() / counted.sum().clamp(min=1)

    return (loss(own, true) + 0.75 * loss(-pairs, false) + 0.25 * loss(-shifted, true)) / 2


def losses(reader: LipReader, batch: Batch, false: Tensor, shift: int) -> Tensor:
    """Of the phones' states, the spectrum, the lips' geometry and synchrony."""
    clips, frames = batch.states.shape
    planes = batch.planes.flatten(0, 1).contiguous(memory_format=torch.channels_last)
    with torch.autocast(planes.device.type, torch.bfloat16):
        shapes = reader.picture(planes)
    shapes = shapes.float().unflatten(0, (clips, -1))
    features, embedding = reader.motion(resample(shapes, batch.splices).flatten(2).flatten(0, 1))
    states = batch.states.flatten()
    weights = (states > 0) + 0.25 * (states == 0)  # or silence, which is half the frames, would rule
    surprise = functional.cross_entropy(
        reader.states(features), states.clamp(min=0), reduction="none", label_smoothing=0.1
    )
    spectrum = (reader.spectrum(features).view_as(batch.clean) - batch.clean).square().mean((1, 2))
    known = batch.geometry.isfinite()
    geometry = (reader.geometry(shapes) - batch.geometry.nan_to_num()).square()
    return torch.stack(
        [
            (surprise * weights).sum() / weights.sum().clamp(min=1),
            (spectrum * batch.whole).mean(),
            (geometry * known).sum() / known.sum().clamp(min=1),
            2
            * synchrony_loss(
                embedding.view(clips, frames, -1), reader.sound(batch.heard), batch.moving, false, shift
            ),
        ]
    )


def train(reader: LipReader, corpus: Corpus, without: list[str], steps: int, count: int, rate: float) -> None:
    """On batches of `count` clips."""
    device, rng = corpus.pictures.device, np.random.default_rng(0)
    _, talkers, sizes = np.unique(corpus.talkers, return_inverse=True, return_counts=True)
    chances = sizes[talkers] ** (TALKER_BALANCE - 1) * ~np.isin(corpus.talkers, without)
    if chances.min() == 0:  # a set to measure with also needs new sentences from the talker who has many
        chances[(sizes[talkers] > 100) & (np.arange(len(talkers)) % 7 == 0)] = 0
    chances, talkers = torch.tensor(chances, device=device), torch.tensor(talkers, device=device)
    reader.to(device).to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(reader.parameters(), weight_decay=WEIGHT_DECAY, foreach=True)
    augment, total = Augmenter(corpus, count, rng), torch.zeros(4, device=device)
    for step in range(1, steps + 1):
        warmth, progress = min(step / 50, 1), step / steps
        optimiser.param_groups[0]["lr"] = rate * warmth * (1 + math.cos(math.pi * progress)) / 2
        clips, donors = torch.multinomial(chances, 2 * count, replacement=True).view(2, -1)
        batch = augment(clips, donors)
        # Only a talker's own voice makes a false pair, or the networks would match faces to voices.
        false = (talkers[clips, None] == talkers[clips]) & (
            (clips[:, None] != clips) | ~batch.moving[:, None]
        )
        parts = losses(reader, batch, false, int(rng.integers(6, 15) * rng.choice([-1, 1])))
        optimiser.zero_grad()
        parts.sum().backward()
        torch.nn.utils.clip_grad_norm_(reader.parameters(), 2.0)
        optimiser.step()
        total += parts.detach()
        if step % 100 == 0:
            print(
                f"without {without}: step {step}, {(total / 100).cpu().numpy().round(3)}",
                flush=True,
            )
            total.zero_()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("prepared", type=Path)
    parser.add_argument("weights", type=Path)
    parser.add_argument("--steps", type=int, default=3000, help="of each set; twice that for the bundled one")
    parser.add_argument("--without", nargs="*", default=["s1", "s2,s3", "s4,s5"], help="talkers to leave out")
    parser.add_argument("--clips", type=int, default=64, help="in a batch")
    parser.add_argument("--rate", type=float, default=4e-3, help="the highest learning rate")
    parser.add_argument("--start-from", type=Path, help="weights to go on training")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    torch.set_float32_matmul_precision("high")
    corpus, weights = Corpus.read(arguments.prepared, "cuda" if torch.cuda.is_available() else "cpu"), {}
    for without in [*arguments.without, "nobody"]:
        reader = LipReader.read(arguments.start_from, without) if arguments.start_from else LipReader()
        steps = arguments.steps * (2 if without == "nobody" else 1)
        train(reader, corpus, without.split(","), steps, arguments.clips, arguments.rate)
        weights |= {f"{without}/{name}": one.cpu().contiguous() for name, one in reader.state_dict().items()}
        save_file(weights, arguments.weights)


if __name__ == "__main__":
    main()
