"""Train the bundled voiceprint network and background mixture, in about three minutes of one core.

    python scripts/train_voice_prior.py DATA_FOLDER

It uses the train rows of read_speech (LibriSpeech: Panayotov, Chen, Povey and Khudanpur), speech_commands
(Pete Warden, Google), both CC BY 4.0, and noise (credited file by file in its SOURCE.txt).
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
import typer
from msgspec.structs import replace

from lipwire.arrays import Floats, Ints
from lipwire.devices.media import read_audio
from lipwire.files import write_atomically
from lipwire.inputs import SAMPLE_RATE
from lipwire.model.codec import encode
from lipwire.recordings.manifest import read_background, read_takes
from lipwire.speakers.frames import CONTEXT_FEATURES, Utterance, band_powers
from lipwire.speakers.network import Network, pool, unit
from lipwire_export.data.augment import change_speed
from lipwire_export.data.noises import at_unit_power
from lipwire_export.hmm.em import fit_mixture
from lipwire_export.hmm.model import to_mixtures
from lipwire_export.speakers.copies import NoiseBank, recolour, reverberate
from lipwire_export.speakers.prior import BUNDLED_PRIOR, Prior

SPEEDS = (0.86, 0.94, 1.0, 1.1, 1.2, 1.32, 1.44)  # each makes new speakers; the fastest sound like children
WIDTHS = (CONTEXT_FEATURES, 104, 96, 168, 80)
SPEAKER_SAMPLES = (4 * SAMPLE_RATE, 60 * SAMPLE_RATE)  # least and most
BATCH, FRAMES = 128, 28
FRESH, REMEMBERED = 56, 20_000  # making an example costs more than learning from it, so each is used again
MARGIN, SHARPNESS = 0.15, 20  # of the additive-margin softmax
PEAK_RATE, WEIGHT_DECAY = 6e-3, 0.08
BACKGROUND_COMPONENTS = 32


def read_speakers(data: Path) -> list[Floats]:
    clips = defaultdict(list)
    for name in ("read_speech", "speech_commands"):
        for take in read_takes(data / name, "train"):
            if sum(map(len, clips[take.speaker])) < SPEAKER_SAMPLES[1]:
                clips[take.speaker].append(at_unit_power(read_audio(take.path)))
    return [speech for speech in map(np.concatenate, clips.values()) if len(speech) >= SPEAKER_SAMPLES[0]]


def crop(powers: Floats, rng: np.random.Generator) -> Floats:
    length = rng.integers(90, 320)
    start = rng.integers(max(1, len(powers) - length))
    return powers[start : start + length]


def example(powers: Floats, noises: NoiseBank, rng: np.random.Generator) -> Floats:
    """(FRAMES, CONTEXT_FEATURES) from a random hearing of a word or a sentence."""
    powers = recolour(crop(powers, rng), 1.0, rng)
    if rng.random() < 0.12:
        powers = reverberate(powers, rng)
    snr_db = rng.uniform(3, 20) if rng.random() < 0.65 else rng.uniform(20, 50)
    contexts = Utterance(noises.mix(powers, snr_db, rng)).contexts(2 * FRAMES)
    return contexts[np.arange(FRAMES) * len(contexts) // FRAMES]


def batches(
    voices: list[Floats], noises: NoiseBank, rng: np.random.Generator
) -> Iterator[tuple[Ints, Floats]]:
    seen: list[tuple[int, Floats]] = []
    while True:
        fresh = [(who, example(voices[who], noises, rng)) for who in rng.integers(len(voices), size=FRESH)]
        seen = seen[-REMEMBERED:] + fresh
        batch = fresh + [seen[index] for index in rng.integers(len(seen), size=BATCH - FRESH)]
        yield np.array([who for who, _ in batch]), np.concatenate([contexts for _, contexts in batch])


def through_unit(gradient: Floats, vectors: Floats) -> Floats:
    """The gradient at `vectors`, given that at `unit(vectors)`."""
    units = unit(vectors)
    along = units * (gradient * units).sum(axis=1, keepdims=True)
    return (gradient - along) / np.linalg.norm(vectors, axis=1, keepdims=True)


def standardised(pooled: Floats) -> tuple[Floats, Floats]:
    spread = pooled.std(axis=0) + np.float32(0.02)
    return (pooled - pooled.mean(axis=0)) / spread, spread


def gradients(network: Network, classes: Floats, who: Ints, contexts: Floats) -> list[Floats]:
    """Of the softmax loss: for each layer's weights, the rectified layers' biases, and the classes."""
    layers = network.activations(contexts)
    # Means, where `pool` will take squares: that names new speakers better than training on squares does.
    pooled = np.sqrt(layers[-1].reshape(BATCH, FRAMES, -1).mean(axis=1) + np.float32(0.01))
    normal, spread = standardised(pooled)
    prints = normal @ network.weights[-1]
    errors = unit(prints) @ unit(classes).T
    errors[range(BATCH), who] -= MARGIN
    errors = np.exp(SHARPNESS * errors)
    errors /= errors.sum(axis=1, keepdims=True)
    errors[range(BATCH), who] -= 1
    at_prints = through_unit(errors @ unit(classes), prints)
    at_normal = at_prints @ network.weights[-1].T
    at_pooled = (at_normal - at_normal.mean(axis=0) - normal * (at_normal * normal).mean(axis=0)) / spread
    at_layer = np.repeat(at_pooled / pooled, FRAMES, axis=0)  # up to a constant, which the steps ignore
    weights, biases = [normal.T @ at_prints], []
    for index in reversed(range(len(layers) - 1)):
        at_layer *= layers[index + 1] > 0
        weights.insert(0, layers[index].T @ at_layer)
        biases.insert(0, at_layer.sum(axis=0))
        if index:
            at_layer = at_layer @ network.weights[index].T
    return [*weights, *biases, through_unit(errors.T @ unit(prints), classes)]


def orthogonalised(step: Floats) -> Floats:
    """With every singular value near one, by the Newton-Schulz iteration of Keller Jordan's Muon."""
    step = step / np.linalg.norm(step)
    for _ in range(5):
        gram = step @ step.T
        step = 3.4445 * step + (2.0315 * gram @ gram - 4.775 * gram) @ step
    return step


def train_network(voices: list[Floats], noises: NoiseBank, steps: int, rng: np.random.Generator) -> Network:
    sample = np.concatenate([example(voice, noises, rng) for voice in voices])
    spread = sample.std(axis=0)
    network = Network(
        sample.mean(axis=0),
        1 / np.sqrt(spread * np.median(spread)),  # half way: the fine cepstra are mostly noise
        tuple(rng.standard_normal(shape, np.float32) * (2 / shape[0]) ** 0.5 for shape in pairwise(WIDTHS)),
        tuple(np.zeros(width, np.float32) for width in WIDTHS[1:]),
    )
    classes = rng.standard_normal((len(voices), WIDTHS[-1]), np.float32) / 10
    parameters = [*network.weights, *network.biases[:-1], classes]
    means, squares = ([np.zeros_like(parameter) for parameter in parameters] for _ in range(2))
    for step, batch in zip(range(1, steps + 1), batches(voices, noises, rng), strict=False):
        rate = PEAK_RATE * min(step / 50, 1, 2 * (1 - step / steps) + 0.01)
        slopes = gradients(network, classes, *batch)
        for parameter, slope, mean, square in zip(parameters, slopes, means, squares, strict=True):
            mean += 0.1 * (slope - mean)
            if parameter.ndim == 2 and parameter is not classes:
                move = orthogonalised(0.9 * mean + 0.1 * slope) * (max(parameter.shape) ** 0.5 / 4)
            else:  # Adam
                square += 0.01 * (slope * slope - square)
                move = mean / (np.sqrt(square / (1 - 0.99**step)) + 1e-8)
            parameter -= rate * (move + WEIGHT_DECAY * parameter)
    pooled = pool(network.activations(sample)[-1].reshape(len(voices), FRAMES, -1))
    last = network.weights[-1] / standardised(pooled)[1][:, None]
    return replace(
        network,
        weights=(*network.weights[:-1], last),
        biases=(*network.biases[:-1], -pooled.mean(axis=0) @ last),
    )


def main(data: Path, steps: int = 6000, output: Path = BUNDLED_PRIOR) -> None:
    rng = np.random.default_rng(0)
    speakers = read_speakers(data)
    recorded = [read_audio(path) for path in read_background(data / "noise")]
    long_noises = [noise for noise in recorded if len(noise) > 10 * SAMPLE_RATE]
    noises = NoiseBank([*speakers, *recorded, *long_noises * 40], 1500, rng)
    voices = [band_powers(change_speed(speech, speed)) for speech in speakers for speed in SPEEDS]
    frames = np.concatenate([Utterance(crop(voice, rng)).cepstra(40) for voice in voices])
    anyone = fit_mixture(frames, BACKGROUND_COMPONENTS, 0.1 * frames.var(axis=0), rng)
    prior = Prior(train_network(voices, noises, steps, rng), to_mixtures([anyone]))
    write_atomically(output, encode(prior, quantise=True))


if __name__ == "__main__":
    typer.run(main)
