"""From people's takes to their voiceprints and mixtures."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np
from msgspec.structs import replace
from scipy.cluster import hierarchy

from lipwire.arrays import Floats
from lipwire.inputs import SAMPLE_RATE
from lipwire.speakers.gallery import Gallery, VoicePrior
from lipwire.speakers.network import Embedder, Embedding, unit
from lipwire.speakers.speech import spoken_powers
from lipwire.speakers.voices import Voices
from lipwire_export.data.augment import mix, narrow_band, noise_bed, reverberate
from lipwire_export.data.background import Background
from lipwire_export.data.levels import frame_powers
from lipwire_export.data.noises import recolour, synthetic_noise
from lipwire_export.hmm.em import train_em
from lipwire_export.hmm.model import Segments, WordHmm, to_mixtures
from lipwire_export.hmm.recursions import LANES
from lipwire_export.speakers.clustering import MAX_POINTS, find_centres, squared_distances
from lipwire_export.speakers.methods import Clustering
from lipwire_export.speakers.prior import load_prior

VARIANCE_FLOOR = 0.15  # of the speaker's overall variance: with less, a mixture learns its takes by heart
_PIECE_SAMPLES = 6 * SAMPLE_RATE  # a long sentence
_MAX_PIECES = 100  # of one speaker: ten minutes
_SPEECH_SWING_DB = 8  # a piece that swings by less is a pause
_PAUSE_DB = 25  # and so is one this far below the loudest of its clip
_ENOUGH_COPIES = 48  # fewer pieces than this are augmented more than once each
_DIRECT_DB = (-12, 6)  # from across a room, the echo is louder than the voice
_ROOM_RIPPLE_DB = 5  # a room's resonances colour the voice too
_MAX_PRINTS = 64  # of one speaker, at a byte a number
_MAX_FRAMES = 3 * MAX_POINTS  # for one mixture
_EM_STEPS = 8  # clustering starts it close


def enrol(
    takes: Mapping[str, Sequence[Floats]],
    background: Background | None,
    clustering: Clustering,
    seed: int,
    keep: Voices | None = None,
) -> Voices:
    """Enrol each speaker from untrimmed 16 kHz clips, beside those in `keep` or in place of a namesake there.

    Someone whose clips hold no speech is left out. `background` serves only as noise.
    """
    rng = np.random.default_rng(seed)
    speech = {name: found for name, clips in takes.items() if (found := _spoken_pieces(clips, rng))}
    voices = keep or Voices()
    for name in speech.keys() & voices.names:
        voices = voices.without(name)
    if not speech:
        return voices
    kept = voices.gallery
    gallery = make_gallery(speech, kept.prior if kept else load_prior(), background, clustering, rng)
    return replace(voices, gallery=gallery.beside(kept) if kept else gallery)


def make_gallery(
    speech: Mapping[str, Sequence[Floats]],
    prior: VoicePrior,
    background: Background | None,
    clustering: Clustering,
    rng: np.random.Generator,
) -> Gallery:
    embed, prints, lengths_s, mixtures = prior.embedder(), [], [], []
    for sounds in speech.values():
        embeddings = embed_augmented(sounds, embed, background, rng)
        prints.append(_summary(np.array([one.voiceprint for one in embeddings])))
        lengths_s.append(np.mean([one.length_s for one in embeddings]))
        frames = mixture_frames(embeddings, rng)
        mixtures.append(speaker_mixture(frames, partial(find_centres, method=clustering, rng=rng)))
    counts = np.array([len(own) for own in prints], np.int32)
    return Gallery(
        prior, tuple(speech), np.concatenate(prints), counts, np.array(lengths_s), to_mixtures(mixtures)
    )


def embed_augmented(
    sounds: Sequence[Floats], embed: Embedder, background: Background | None, rng: np.random.Generator
) -> list[Embedding]:
    """Every sound as it is, and as it would be heard elsewhere."""
    rounds = min(-(-_ENOUGH_COPIES // (3 * len(sounds))), 4)
    copies = (copy for sound in sounds for copy in augmented(sound, rounds, background, rng))
    return [embed(powers) for powers in map(spoken_powers, copies) if len(powers)]


def augmented(
    sound: Floats, rounds: int, background: Background | None, rng: np.random.Generator
) -> Iterator[Floats]:
    """The sound itself; then in noise, in a room and through a narrow microphone, once each a round."""
    yield sound
    for _ in range(rounds):
        bed = noise_bed(background, len(sound), rng) if background else synthetic_noise(len(sound), rng)
        yield mix(sound, bed, rng.uniform(5, 20))
        far = recolour(reverberate(sound, rng, _DIRECT_DB), _ROOM_RIPPLE_DB, rng.normal(0, 1.5), rng)
        yield mix(far, bed, rng.uniform(25, 50))
        yield narrow_band(mix(recolour(sound, 3, rng.uniform(0, 3), rng), bed, rng.uniform(25, 50)))


def mixture_frames(embeddings: Sequence[Embedding], rng: np.random.Generator) -> Floats:
    frames = np.concatenate([one.frames for one in embeddings])
    return frames[rng.permutation(len(frames))[:_MAX_FRAMES]]


def speaker_mixture(frames: Floats, cluster: Callable[[Floats], Floats]) -> WordHmm:
    """EM from the centres that `cluster` finds, which is given features of equal spread."""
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


def _spoken_pieces(clips: Sequence[Floats], rng: np.random.Generator) -> list[Floats]:
    spoken = []
    for clip in filter(len, clips):
        pieces = np.array_split(clip, len(clip) // _PIECE_SAMPLES + 1)
        least_power = max(piece.var() for piece in pieces) / 10 ** (_PAUSE_DB / 10)
        spoken += [piece for piece in pieces if piece.var() > least_power and _holds_speech(piece)]
    return [spoken[index] for index in rng.permutation(len(spoken))[:_MAX_PIECES]]


def _holds_speech(piece: Floats) -> bool:
    if not len(spoken_powers(piece)):
        return False
    quiet, loud = np.percentile(frame_powers(piece), (10, 100))
    return bool(loud >= quiet * 10 ** (_SPEECH_SWING_DB / 10))


def _summary(prints: Floats) -> Floats:
    """The voiceprints, or where there are many their clusters. Ward's method keeps words apart."""
    if len(prints) <= _MAX_PRINTS:
        return prints
    clusters = hierarchy.fcluster(hierarchy.ward(prints), _MAX_PRINTS, "maxclust")
    return unit(np.array([prints[clusters == cluster].mean(axis=0) for cluster in np.unique(clusters)]))
