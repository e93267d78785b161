"""From people's takes to their voiceprints, mixtures and the threshold for "unknown"."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
from msgspec.structs import astuple, replace
from scipy.cluster import hierarchy

from lipwire.arrays import Floats
from lipwire.scoring.gaussians import Mixtures
from lipwire.speakers.frames import WARPS, Utterance, band_powers, pieces
from lipwire.speakers.network import Network, unit, voiceprint
from lipwire.speakers.voices import SWING_KNOTS_DB, Voices
from lipwire_export.hmm.em import train_em
from lipwire_export.hmm.model import Segments, WordHmm, to_mixtures
from lipwire_export.hmm.recursions import LANES
from lipwire_export.speakers.calibration import calibrate
from lipwire_export.speakers.clustering import MAX_POINTS, find_centres, squared_distances
from lipwire_export.speakers.copies import NoiseBank
from lipwire_export.speakers.methods import Clustering
from lipwire_export.speakers.prior import load_prior

_MAX_PIECES = 100  # of one speaker: ten minutes
_NOISY_COPIES = 100  # of one speaker's pieces in all
_MAX_PRINTS = 24  # of one speaker, at a byte a number
_MAX_FRAMES = 3 * MAX_POINTS  # for one mixture
_NOISE_BEDS = 96
_SPEECH_SWING_DB = 8  # a piece that swings by less is a pause
_PAUSE_DB = 25  # and so is one this far below the loudest of its clip
VARIANCE_FLOOR = 0.15  # of the speaker's overall variance
_EM_STEPS = 15
_PRIOR_VARIATION = 3  # and its idea of how one voice varies, for this many times what the takes show
_PRIOR_SPEAKERS = 15  # the network's own idea of voices counts for as many enrolled people


def enrol(
    takes: Mapping[str, Sequence[Floats]],
    background: Sequence[Floats],
    clustering: Clustering,
    seed: int,
    keep: Voices | None = None,
) -> Voices:
    """Enrol each speaker from untrimmed 16 kHz clips, beside those in `keep` or in place of a namesake there.

    Someone whose clips hold no speech is left out. `background` serves only as noise.
    """
    rng = np.random.default_rng(seed)
    speech = {name: found for name, clips in takes.items() if (found := _spoken_pieces(clips, rng))}
    voices = keep or _nobody()
    for name in speech.keys() & voices.names:
        voices = voices.without(name)
    if not speech:
        return voices
    if not voices.names:
        voices = _nobody()  # a kept network would be whitened twice
    noises = NoiseBank(background, _NOISE_BEDS, rng)
    network = voices.network
    hearings = [_hearings(network, sounds, noises, rng) for sounds in speech.values()]
    if not voices.names:  # otherwise the space must stay the one that the kept voiceprints are in
        centre, whitening = _whitening(hearings)
        network = replace(
            network,
            weights=(*network.weights[:-1], network.weights[-1] @ whitening),
            biases=(*network.biases[:-1], (network.biases[-1] - centre) @ whitening),
        )
        hearings = [(heard - centre) @ whitening for heard in hearings]
    prints = [_voiceprints(heard) for heard in hearings]
    owners = np.repeat(np.arange(len(prints)), [len(own) for own in prints])
    cluster = partial(find_centres, method=clustering, rng=rng)
    mixtures = to_mixtures([speaker_mixture(mixture_frames(sounds), cluster) for sounds in speech.values()])
    together = Voices(
        (*speech, *voices.names),
        network,
        np.concatenate((*prints, voices.prints), dtype=np.float32),
        np.concatenate((owners, voices.owners + len(speech)), dtype=np.int32),
        Mixtures(*map(np.concatenate, zip(astuple(mixtures), astuple(voices.mixtures), strict=True))),
        voices.thresholds,
    )
    thresholds = (calibrate(together, list(speech.values()), noises, rng), voices.thresholds)
    return replace(together, thresholds=np.average(thresholds, 0, (len(speech), len(voices.names))))


def speaker_mixture(frames: Floats, cluster: Callable[[Floats], Floats]) -> WordHmm:
    """EM from the centres that `cluster` finds. It is given equal spreads, or loudness alone would decide."""
    variance = frames.var(axis=0) + np.float32(1e-3)
    points = frames / np.sqrt(variance)
    owners = squared_distances(points, cluster(points)).argmin(axis=1)
    clusters = [frames[owners == owner] for owner in np.unique(owners)]
    start = WordHmm(
        np.array([[members.mean(axis=0) for members in clusters]], float),
        np.tile(variance.astype(float), (1, len(clusters), 1)),
        np.array([[len(members) / len(frames) for members in clusters]]),
        np.array([0.5]),
    )
    segments = Segments.of(np.array_split(frames, min(len(frames), LANES)))
    return train_em(start, segments, VARIANCE_FLOOR * variance.astype(float), _EM_STEPS)


def mixture_frames(sounds: Sequence[Floats]) -> Floats:
    return np.concatenate([Utterance(band_powers(s)).cepstra(_MAX_FRAMES // len(sounds)) for s in sounds])


def _nobody() -> Voices:
    prior = load_prior()
    prints = np.zeros((0, len(WARPS) * len(prior.network.biases[-1])), np.float32)
    return Voices(
        (), prior.network, prints, np.zeros(0, np.int32), prior.anyone, np.zeros(len(SWING_KNOTS_DB))
    )


def _spoken_pieces(clips: Sequence[Floats], rng: np.random.Generator) -> list[Floats]:
    spoken = []
    for clip in filter(len, clips):
        least_power = max(piece.var() for piece in pieces(clip)) / 10 ** (_PAUSE_DB / 10)
        loud = (piece for piece in pieces(clip) if piece.var() > least_power)
        spoken += [piece for piece in loud if Utterance(band_powers(piece)).swing_db >= _SPEECH_SWING_DB]
    return [spoken[index] for index in rng.permutation(len(spoken))[:_MAX_PIECES]]


def _hearings(
    network: Network, sounds: Sequence[Floats], noises: NoiseBank, rng: np.random.Generator
) -> Floats:
    """(pieces, hearings, views, width): every piece as it is, and in noise."""
    copies = int(np.clip(_NOISY_COPIES // len(sounds), 1, 8))
    hearings = []
    for powers in map(band_powers, sounds):
        noisy = [noises.mix(powers, snr_db, rng) for snr_db in rng.uniform(5, 25, copies)]
        clean, *others = (network.embed(Utterance(heard)) for heard in (powers, *noisy))
        hearings.append([clean] * (1 + copies // 3) + others)
    return np.array(hearings)


def _voiceprints(hearings: Floats) -> Floats:
    """One for each piece, or each cluster of pieces where there are many. Ward's method keeps words apart."""
    prints = unit(voiceprint(hearings).mean(axis=1))
    if len(prints) <= _MAX_PRINTS:
        return prints
    clusters = hierarchy.fcluster(hierarchy.ward(prints), _MAX_PRINTS, "maxclust")
    return unit(np.array([prints[clusters == cluster].mean(axis=0) for cluster in np.unique(clusters)]))


def _whitening(hearings: Sequence[Floats]) -> tuple[Floats, Floats]:
    """A centre, and a matrix that shrinks the directions in which one person's voiceprints vary."""
    means = np.array([heard.mean(axis=(0, 1)) for heard in hearings])
    centre = means.mean(axis=1).sum(axis=0) / (len(means) + _PRIOR_SPEAKERS)
    residuals = ((heard - mean).reshape(-1, len(centre)) for heard, mean in zip(hearings, means, strict=True))
    within = np.mean([residual.T @ residual / len(residual) for residual in residuals], axis=0)
    within = within / within.diagonal().mean() + _PRIOR_VARIATION * np.eye(len(within))
    return centre, np.linalg.cholesky(np.linalg.inv(within)).astype(np.float32)
