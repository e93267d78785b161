"""Train both encoders from nothing, to give each noisy frame's phone state and the teacher's clean features.

    python -m recipes.phones.encoders CORPUS WORK [--minutes 14]

The bundled ones had that long on an H100: 11,500 steps. On one core that would take about a day.
"""

import argparse
import time
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from lipwire.arrays import Ints
from recipes.augment import uniform
from recipes.phones.networks import (
    STREAMING_DELAY_FRAMES,
    WARPS,
    FrontEnds,
    RescoringEncoder,
    StreamingEncoder,
)
from recipes.phones.scenes import Composer, Scenes, load_noise
from recipes.phones.speech import SILENCE, STATES, read_manifest

_PEAK_RATE = 2.5e-3
_HARD_SHARE = 0.6  # of an aligned frame's target; the rest is the aligner's own doubt about borders
_UNTRANSCRIBED_WEIGHT = 0.5
_DISTILLATION_WEIGHT = 3.0  # which makes the two losses about equal


class Student(nn.Module):
    def __init__(self, teacher_width: int) -> None:
        super().__init__()
        self.streaming, self.rescoring = StreamingEncoder(), RescoringEncoder()
        self.heads = nn.ModuleList(
            nn.Linear(one.DIMENSIONS, STATES + teacher_width) for one in (self.streaming, self.rescoring)
        )

    def forward(self, streaming_mels: Tensor, whole_mels: Tensor) -> tuple[Tensor, Tensor]:
        return self.heads[0](self.streaming(streaming_mels)), self.heads[1](self.rescoring(whole_mels))


def masked(mels: Tensor) -> Tensor:
    """SpecAugment, in frequency only: learning to fill in missing time would make up words."""
    bands = torch.linspace(0, 1, mels.shape[2], device=mels.device)
    for _ in range(2):
        hidden = (bands - uniform(mels, 0, 1)).abs() < uniform(mels, -0.03, 0.07)
        mels = torch.where(hidden[:, None], mels.mean((1, 2), keepdim=True), mels)
    return mels


def word_cuts(words: Ints, spoken: np.ndarray, aligned: np.ndarray) -> Ints:
    """The frames where a word begins or ends; without a transcript, where speech does."""
    smooth = np.convolve(spoken, np.ones(7), "same") > 3
    return np.flatnonzero(np.where(aligned[1:], np.diff(words) != 0, np.diff(smooth))) + 1


class Targets:
    def __init__(self, stored: dict[str, Tensor], states: Tensor) -> None:
        aligned = (states >= 0)[:, None]
        hard = functional.one_hot(states.clamp(min=0), STATES).half()
        posteriors = torch.where(
            aligned, torch.lerp(stored["posteriors"], hard, _HARD_SHARE), stored["posteriors"]
        )
        # A last row, which the source -1 reads, for the frames where nothing is said.
        self.posteriors = torch.cat((posteriors, torch.eye(1, STATES).to(posteriors)))
        self.weights = functional.pad(torch.where(aligned[:, 0], 1, _UNTRANSCRIBED_WEIGHT), (0, 1), value=1)
        self.aligned = functional.pad(states, (0, 1), value=SILENCE)
        # In a pause Whisper thinks about the sentence, which no encoder of sound should try to follow.
        self.teacher = functional.pad(stored["teacher"], (0, 0, 0, 1)) * (1 - self.posteriors[:, :1])

    def losses(self, outputs: tuple[Tensor, Tensor], scenes: Scenes) -> Tensor:
        """(encoders, 3): cross-entropy, error in the teacher's features, and share of phones right."""
        posteriors, teacher, aligned = (
            one[scenes.sources] for one in (self.posteriors, self.teacher, self.aligned)
        )
        weights, figures = self.weights[scenes.sources], []
        for output, delay, known in zip(
            outputs, (STREAMING_DELAY_FRAMES, 0), (scenes.knowable, 1), strict=True
        ):
            kept = slice(output.shape[1] - delay)
            logits, features = output[:, delay:].float().split((STATES, teacher.shape[2]), 2)
            counted = (weights * known)[:, kept]
            entropy = -(logits.log_softmax(2) * posteriors[:, kept]).sum(2)
            error = (features - teacher[:, kept]).square().mean(2)
            right = ((logits.argmax(2) + 1) // 2 == (aligned[:, kept] + 1) // 2) & (
                aligned[:, kept] > SILENCE
            )
            share = right.sum() / (aligned[:, kept] > SILENCE).sum()
            figures.append(
                torch.stack(
                    (
                        (entropy * counted).mean(),
                        (error * (known * torch.ones_like(weights))[:, kept]).mean(),
                        share,
                    )
                )
            )
        return torch.stack(figures)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--minutes", type=float, default=14)
    parser.add_argument("--batch-frames", type=int, default=61_440)
    parser.add_argument("--every", type=int, default=1, help="as given to `align`")
    parser.add_argument("--resume", action="store_true", help="start from the weights in WORK")
    arguments = parser.parse_args()
    device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    torch.manual_seed(0)
    torch.set_float32_matmul_precision("high")
    rows = [row for row in read_manifest(arguments.corpus) if row["corpus"] != "noise"][:: arguments.every]
    alignment, stored = (
        np.load(arguments.work / "alignment.npz"),
        torch.load(arguments.work / "targets.pt", device),
    )
    targets = Targets(stored, torch.tensor(alignment["states"], device=device).long())
    spoken = targets.posteriors[:-1, SILENCE] < 0.5
    cuts = word_cuts(alignment["words"], spoken.cpu().numpy(), alignment["states"] >= 0)
    noise = load_noise(arguments.corpus, 900 // arguments.every + 1, device)
    composer = Composer(stored["frames"], spoken, noise, alignment["bounds"], cuts)
    dev = list(islice(composer.batches(rows, "dev", arguments.batch_frames, 1), 6))

    front, student = FrontEnds().to(device), Student(targets.teacher.shape[1]).to(device)
    if arguments.resume:
        student.load_state_dict(torch.load(arguments.work / "encoders.pt", device))
    student.rescoring.stem.to(memory_format=torch.channels_last)
    average = AveragedModel(student, multi_avg_fn=get_ema_multi_avg_fn(0.98))
    groups = [
        {
            "params": [one for one in student.parameters() if (one.ndim > 1) == decays],
            "weight_decay": 0.08 * decays,
        }
        for decays in (True, False)
    ]
    optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)

    def figures(model: nn.Module, scenes: Scenes, *, training: bool) -> Tensor:
        spread = torch.randn(len(scenes.sounds), device=device) * 3.5 * training
        mels = front(scenes.sounds, (spread.round().long() + len(WARPS) // 2).clamp(0, len(WARPS) - 1))
        with torch.autocast(device.type, torch.bfloat16):
            outputs = model.train(training)(*(map(masked, mels) if training else mels))
        return targets.losses(outputs, scenes)

    began, reports = time.monotonic(), 0
    for step, scenes in enumerate(composer.batches(rows, "train", arguments.batch_frames, 2), 1):
        done = (time.monotonic() - began) / 60 / arguments.minutes
        for group in optimiser.param_groups:
            group["lr"] = _PEAK_RATE * max(min(step / 400, 1, (1 - done) / 0.7), 0)
        losses = figures(student, scenes, training=True)
        optimiser.zero_grad()
        (losses[:, 0] + _DISTILLATION_WEIGHT * losses[:, 1]).sum().backward()
        nn.utils.clip_grad_norm_(student.parameters(), 1.0)
        optimiser.step()
        if step % 10 == 1:
            average.update_parameters(student)
        if done * 20 >= reports + 1:
            reports = int(done * 20)
            with torch.no_grad():
                held_out = torch.stack([figures(average, one, training=False) for one in dev]).mean(0)
            print(step, "train", *(f"{one:.3f}" for one in losses.flatten().tolist()), end=" ")
            print("dev", *(f"{one:.3f}" for one in held_out.flatten().tolist()), flush=True)
            torch.save(
                {name: one.half() for name, one in average.module.state_dict().items()},
                arguments.work / "encoders.pt",
            )
        if done >= 1:
            break


if __name__ == "__main__":
    main()
