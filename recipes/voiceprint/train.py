"""Train the voiceprint network for a fixed time. The bundled one had about 8,900 steps.

python -m recipes.voiceprint.train CORPUS WEIGHTS.pt
"""

import argparse
import itertools
import time
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from lipwire.inputs import SAMPLE_RATE
from recipes.voiceprint.batches import SPEEDS, Batches, clips_by_speaker, noise_files
from recipes.voiceprint.network import EMBEDDING_DIMENSIONS, Convolution, VoiceprintNetwork

_CROP_SAMPLES = (19_200, 12_000, 19_200, 32_000)  # in turn: from one word to a short sentence
_CLASS_SAMPLES = 6 * SAMPLE_RATE  # a class with less speech could be learnt by its words
_SCALE, _CLASS_MARGIN, _PAIR_MARGIN = 30, 0.2, 0.1  # the usual values for additive-margin softmax
_PEAK_RATE, _WEIGHT_DECAY = 4e-3, 0.12
_WARM_UP_STEPS = 100
_NO_CLASS = -1


def margin_softmax(cosines: Tensor, targets: Tensor, margin: float, strictness: float) -> Tensor:
    """The mean loss over the rows that have a target. `strictness` brings in the margin and the scale."""
    is_target = targets[:, None] == torch.arange(cosines.shape[1], device=cosines.device)
    logits = _SCALE * (1 + 2 * strictness) / 3 * (cosines - strictness * margin * is_target)
    total = functional.cross_entropy(logits, targets, ignore_index=_NO_CLASS, reduction="sum")
    return total / (targets != _NO_CLASS).sum().clamp(min=1)


def pair_loss(embeddings: Tensor, strictness: float) -> Tensor:
    """Each crop must find its partner in the batch. This serves speakers who have only one clip."""
    rows = torch.arange(len(embeddings), device=embeddings.device)
    cosines = embeddings @ embeddings.T - 10 * (rows[:, None] == rows)
    return margin_softmax(cosines, rows.roll(len(rows) // 2), _PAIR_MARGIN, strictness)


def train(batches: Batches, has_class: Tensor, batch_s: float, deadline: float, output: Path) -> None:
    device = has_class.device
    network = VoiceprintNetwork().to(device)
    centres = nn.Parameter(
        torch.randn(int(has_class.sum()) * len(SPEEDS), EMBEDDING_DIMENSIONS, device=device) / 10
    )
    classes = (has_class.cumsum(0) - 1) * len(SPEEDS) + torch.arange(len(SPEEDS), device=device)[:, None]
    classes = torch.where(has_class, classes, _NO_CLASS)  # (speeds, speakers)
    kernels = [module.weight for module in network.modules() if isinstance(module, Convolution)]
    others = [one for one in network.parameters() if not any(one is kernel for kernel in kernels)]
    optimisers = (
        torch.optim.Muon(kernels, weight_decay=_WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW([*others, centres], weight_decay=0.02),
    )
    started = time.monotonic()
    for step, samples in enumerate(itertools.cycle(_CROP_SAMPLES)):
        if (done := (time.monotonic() - started) / (deadline - started)) >= 1:
            break
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = _PEAK_RATE * min(
                (step + 1) / _WARM_UP_STEPS, 1, 1.4 * (1 - done)
            )
            optimiser.zero_grad()
        speakers, powers = batches.draw(
            max(1, int(batch_s * SAMPLE_RATE / samples / 2 / len(SPEEDS))), samples
        )
        with torch.autocast(device.type, torch.bfloat16):
            embeddings, _ = network(powers)
        embeddings = functional.normalize(embeddings.float())
        strictness = min(1, done / 0.3)  # margins from the start would stall it
        targets = classes.gather(1, speakers).flatten().repeat(2)
        by_class = margin_softmax(
            embeddings @ functional.normalize(centres).T, targets, _CLASS_MARGIN, strictness
        )
        by_pair = pair_loss(embeddings, strictness)
        (by_pair + by_class / 2).backward()
        for optimiser in optimisers:
            optimiser.step()
        if step % 200 == 0:
            print(f"step {step}, {done:.0%}: losses {by_pair.item():.2f} {by_class.item():.2f}", flush=True)
            _save(network, output)
    _save(network, output)


def _save(network: nn.Module, output: Path) -> None:
    weights = {name: value.cpu() for name, value in network.state_dict().items()}
    if not all(value.isfinite().all() for value in weights.values()):
        raise SystemExit(f"Training diverged. {output} has the last good weights.")
    torch.save(weights, output)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--seconds", type=float, default=310, help="wall time, loading included")
    parser.add_argument("--batch-s", type=float, default=560, help="seconds of sound a step")
    parser.add_argument("--every", type=int, default=1, help="use one speaker in this many, for a quick try")
    arguments = parser.parse_args()
    deadline = time.monotonic() + arguments.seconds
    torch.manual_seed(0)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    speakers = dict(list(clips_by_speaker(arguments.corpus, "train").items())[:: arguments.every])
    batches = Batches(list(speakers.values()), noise_files(arguments.corpus), device)
    # Unnamed clips share speakers, whom classes would push apart. In one batch they seldom meet.
    named = torch.tensor([not name.endswith(".opus") for name in speakers], device=device)
    has_class = named & (batches.lengths >= _CLASS_SAMPLES)
    hours = int(batches.lengths.sum()) / SAMPLE_RATE / 3600
    print(f"{len(speakers)} speakers, {int(has_class.sum())} of them classes, {hours:.1f} h", flush=True)
    train(batches, has_class, arguments.batch_s, deadline, arguments.output)


if __name__ == "__main__":
    main()
