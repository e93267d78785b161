"""Label every frame of the corpus with a phone state, from a flat start, and with the teacher's features.

    python -m recipes.phones.align CORPUS WORK

A frame classifier and forced alignment improve each other in turn. The first rounds hear only cepstra, which
keeps the borders where the sound has them. The last classifier then labels the speech that has no English
transcript, so that other languages teach the encoders too.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numba
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from lipwire.arrays import Floats, Ints
from lipwire.features.spectrum import cosine_basis, mel_filters
from recipes.phones.networks import power_spectra
from recipes.phones.speech import SILENCE, STATES, Speech, Transcript, load_speech
from recipes.phones.teacher import teacher_features

_ROUNDS = ((0, False),) * 6 + ((1, False),) * 5 + ((1, True),) * 4  # frames spliced on each side; the teacher
_MOST_WAYS_IN = 6  # to a state: itself, the ends of four pronunciations, and a pause
_PAUSE_NATS = 2.0  # so that a stop's closure stays in its word
_MOST_MISFIT_NATS = 1.6  # a frame, from the best states: past this, the transcript is not what was said


class Graphs(NamedTuple):
    """Each transcript's nodes, end to end. A path runs from node 0 or one that it enters, to an ending."""

    bounds: Ints  # (clips + 1,)
    states: Ints  # (nodes,)
    words: Ints  # (nodes,): the word's place in its transcript, or -1 in a pause
    sources: Ints  # (nodes, _MOST_WAYS_IN), within the clip; -1 is none


def build_graphs(transcripts: list[Transcript]) -> Graphs:
    nodes, bounds = [], [0]

    def add(state: int, word: int, sources: list[int]) -> int:
        own = len(nodes) - bounds[-1]
        nodes.append((state, word, own, *sources, *[-1] * (_MOST_WAYS_IN - 1 - len(sources))))
        return own

    for transcript in transcripts:
        ends = [add(SILENCE, -1, [])] if transcript else []
        for place, ways in enumerate(transcript):
            entries, ends = ends, []
            for phones in ways:
                last = entries
                for state in (2 * phone + half for phone in phones for half in (1, 2)):
                    last = [add(state, place, last)]
                ends += last
            ends.append(add(SILENCE, -1, ends))
        bounds.append(len(nodes))
    table = np.array(nodes, np.int32)
    return Graphs(np.array(bounds), table[:, 0].copy(), table[:, 1].copy(), table[:, 2:].copy())


@numba.njit(parallel=True)
def force_align(scores: Floats, frame_bounds: Ints, graphs: Graphs) -> Ints:
    """(frames,): the node of each frame, or -1. A clip need not begin or end with a pause."""
    found = np.full(len(scores), -1)
    for clip in numba.prange(len(frame_bounds) - 1):
        first, frames = frame_bounds[clip], frame_bounds[clip + 1] - frame_bounds[clip]
        base, count = graphs.bounds[clip], graphs.bounds[clip + 1] - graphs.bounds[clip]
        if not count:
            continue
        best, back = np.full(count, -1e30), np.zeros((frames + 1, count), np.int16)
        best[0] = 0
        for frame in range(frames + 1):
            for node in range(count - 1, -1, -1):  # sources lie before their nodes
                state, reached, came = graphs.states[base + node], best[node], node
                for source in graphs.sources[base + node, 1:]:
                    if source >= 0 and best[source] - _PAUSE_NATS * (state == SILENCE) > reached:
                        reached, came = best[source] - _PAUSE_NATS * (state == SILENCE), source
                best[node] = reached + (scores[first + frame, state] if frame < frames else 0)
                back[frame, node] = came
        if best[-1] > -1e29:
            node = back[frames, count - 1]
            for frame in range(frames - 1, -1, -1):
                found[first + frame] = base + node
                node = back[frame, node]
    return found


def flat_start(speech: Speech, powers: Floats) -> Ints:
    """(frames,): each clip's loud stretch, shared evenly among its states; -1 with no transcript."""
    states = np.full(len(powers), -1)
    for transcript, start, stop in zip(speech.transcripts, speech.bounds, speech.bounds[1:], strict=False):
        if transcript:
            chain = np.array(
                [2 * phone + half for ways in transcript for phone in ways[0] for half in (1, 2)]
            )
            loud = start + np.flatnonzero(powers[start:stop] >= powers[start:stop].max() / 100)
            states[start:stop] = SILENCE
            length = loud[-1] + 1 - loud[0]
            states[loud[0] : loud[-1] + 1] = chain[np.arange(length) * len(chain) // length]
    return states


def cepstra_of(frames: Tensor, clip_of_frame: Tensor) -> Tensor:
    """(frames, 32): 16 cepstra for each of a frame's two windows, less the mean of the clip's loud frames."""
    filters, basis = (
        torch.tensor(one, device=frames.device) for one in (mel_filters(40, 80, 7400), cosine_basis(40, 16))
    )
    blocks = (
        power_spectra(block.flatten().float()[None], 120)[0] @ filters for block in frames.split(100_000)
    )
    cepstra = torch.cat([(block + 2e-3).log() @ basis for block in blocks]).view(len(frames), -1)
    loud = (frames.square().mean(1, keepdim=True, dtype=torch.float32) > 0.03).float()
    sums = torch.zeros(int(clip_of_frame[-1]) + 1, 33, device=frames.device)
    sums.index_add_(0, clip_of_frame, torch.cat((cepstra * loud, loud), 1))
    cepstra -= (sums[:, :-1] / sums[:, -1:].clamp(min=1))[clip_of_frame]
    return cepstra / cepstra.std(0)


def classify(
    cepstra: Tensor, heard: Tensor | None, reach: int, states: Tensor, rows: Tensor, steps: int
) -> Tensor:
    """(frames, states): log posteriors, from a new classifier that has learnt the `rows`."""
    offsets = torch.arange(-2 * reach - 1, 2 * reach + 2, device=rows.device)

    def inputs(some: Tensor) -> Tensor:
        spliced = cepstra[(some[:, None] + offsets) % len(cepstra)].flatten(1)
        return spliced if heard is None else torch.cat((spliced, heard[some].float()), 1)

    width = 768 if reach else 96  # a weak classifier cannot learn the flat start's errors by heart
    layers = (
        nn.Linear(inputs(rows[:1]).shape[1], width),
        nn.ReLU(),
        nn.Dropout(0.15),
        nn.Linear(width, width),
        nn.ReLU(),
    )
    network = nn.Sequential(*layers, nn.Linear(width, STATES)).to(rows.device)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, steps, pct_start=0.15)
    for some in rows[torch.randint(len(rows), (steps, 8192), device=rows.device)]:
        optimiser.zero_grad()
        functional.cross_entropy(network(inputs(some)), states[some]).backward()
        optimiser.step()
        schedule.step()
    with torch.no_grad():
        every = torch.arange(len(cepstra), device=rows.device).split(200_000)
        return torch.cat([network.eval()(inputs(some)).log_softmax(1) for some in every])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--every", type=int, default=1, help="use one clip in this many")
    parser.add_argument("--steps", type=int, default=300, help="for each round's classifier")
    arguments = parser.parse_args()
    device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    torch.manual_seed(0)
    torch.set_float32_matmul_precision("high")
    speech = load_speech(arguments.corpus, arguments.every)
    frames, lengths = torch.tensor(speech.frames, device=device), np.diff(speech.bounds)
    clips = np.repeat(np.arange(len(lengths)), lengths)
    # Whisper expects one language in a half minute, and the corpus keeps each language's clips together.
    heard = teacher_features(
        arguments.corpus / "teacher.npz", frames, torch.arange(len(frames), device=device)
    )
    cepstra = cepstra_of(frames, torch.tensor(clips, device=device))
    graphs = build_graphs(speech.transcripts)
    states = flat_start(speech, frames.square().mean(1, dtype=torch.float32).cpu().numpy())
    taught = np.array([row["split"] == "train" for row in speech.rows])[clips]
    for number, (reach, with_teacher) in enumerate(_ROUNDS, 1):
        labels, rows = (
            torch.tensor(one, device=device) for one in (states, np.flatnonzero((states >= 0) & taught))
        )
        steps = arguments.steps * (1 + 4 * (number == len(_ROUNDS)))
        posteriors = classify(cepstra, heard if with_teacher else None, reach, labels, rows, steps)
        priors = (torch.bincount(labels[rows], minlength=STATES) + 1) / len(rows)
        nodes = force_align((posteriors - 0.7 * priors.log()).cpu().numpy(), speech.bounds, graphs)
        states = np.where(nodes >= 0, graphs.states[nodes].astype(int), -1)
        own = posteriors.gather(1, torch.tensor(states, device=device).clamp(min=0)[:, None])[:, 0]
        misfit, spoken = (posteriors.amax(1) - own).cpu().numpy(), states > SILENCE
        misfit_of_clip = np.bincount(clips, misfit * (states >= 0)) / (np.bincount(clips, spoken) + 1)
        print(
            f"round {number}: {np.mean(misfit[spoken & ~taught] == 0):.1%} of dev speech frames right, "
            f"{np.mean(states[states >= 0] == SILENCE):.1%} silence, "
            f"{np.sum(misfit_of_clip > _MOST_MISFIT_NATS)} clips misfit",
            flush=True,
        )
        if with_teacher:
            states[misfit_of_clip[clips] > _MOST_MISFIT_NATS] = -1
    words = np.where(states >= 0, graphs.words[nodes], -1)
    arguments.work.mkdir(parents=True, exist_ok=True)
    np.savez_compressed(
        arguments.work / "alignment.npz",
        states=states.astype(np.int8),
        words=words.astype(np.int16),
        bounds=speech.bounds,
    )
    targets = {"frames": frames, "teacher": heard, "posteriors": posteriors.exp().half()}
    torch.save(targets, arguments.work / "targets.pt")


if __name__ == "__main__":
    main()
