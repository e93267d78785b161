"""From clips to aligned scenes, by whichever stream every word has: sound if it can be, or else lips."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.decomposition import PCA
from sklearn.utils.extmath import randomized_svd

from lipwire.arrays import Floats
from lipwire.errors import InputError
from lipwire.features.cepstra import SPLICE_WINDOWS, CepstrumSettings, track_of_clip
from lipwire.features.encoder import SILENCE_AXIS, Encoder
from lipwire.features.lips import SPLICE_OFFSETS_S, LipTrack
from lipwire.inputs import FRAME_S, FRAME_SAMPLES
from lipwire.recordings.manifest import Take
from lipwire.search.vocabulary import Vocabulary
from lipwire_export.data.augment import mix
from lipwire_export.data.clips import Clip, Film, name_of
from lipwire_export.data.levels import frame_powers
from lipwire_export.training.encoder_graph import build_encoder, bundled_adapter
from lipwire_export.training.projections import delta_matrix
from lipwire_export.training.scenes import Scene
from lipwire_export.training.segmentation import Utterance, loud_span, segment

CEPSTRA = CepstrumSettings()
LIP_COMPONENTS = 120
PAPER_LIP_COMPONENTS = 12
_PAD_FRAMES = 10  # a tightly cut take still needs a silence to be told from
_ALIGNMENT_SNR_DB = 35  # hides breaths and echoes, so that a word ends where it is heard to end
_ALIGNMENT_AXES = 32
_SILENCE_NATS = 12  # for each of the encoder's log odds: a word's own states would claim any echo
_SILENCE_LEAN, _SURE_VOICE = 1.0, -2.5  # log odds
_PCA_TAKES = 400
_PCA_PICTURES = 12_000


@dataclass(frozen=True, eq=False)
class Lessons:
    vocabulary: Vocabulary
    takes: list[Take]
    scenes: list[Scene]  # one for each take
    lip_components: Floats | None
    encoder_graph: bytes | None

    @property
    def has_sound(self) -> bool:
        return self.scenes[0].sound is not None


def prepare_lessons(
    clips: Sequence[Clip],
    words: set[str],
    rng: np.random.Generator,
    warn: Callable[[str], None],
    *,
    light: bool = False,
) -> Lessons:
    """`words` must all be taught. The clips' other words are learnt too, as rivals."""
    heard = {word for clip in clips if clip.sound is not None for word in clip.words}
    seen = {word for clip in clips if clip.film for word in clip.words}
    by_sound = words <= heard or not words <= seen
    require_words(words, heard if by_sound else seen)
    taught = heard if by_sound else seen
    if seen and not taught <= seen:
        warn(f"lips are not trained, since there is no video of: {', '.join(sorted(taught - seen))}.")
    usable = [clip for clip in clips if (clip.sound is not None if by_sound else clip.film)]
    for clip in clips:
        if by_sound and clip.sound is None:
            warn(f"{name_of(clip.take)} is silent. It is left out.")
    films = [clip.film for clip in usable if clip.film] if taught <= seen else []
    components = _principal_components(films, rng) if films else None

    blanks = [_unaligned(clip, by_sound, components is not None) for clip in usable]
    graph = build_encoder(bundled_adapter()) if by_sound and not light else None
    if graph:
        utterances = _encoded(blanks, Encoder(graph))
    else:
        utterances = [_utterance(blank, components, rng) for blank in blanks]
    vocabulary, alignments = segment(utterances, rng)
    takes, scenes = [], []
    for clip, blank, alignment in zip(usable, blanks, alignments, strict=True):
        if alignment is None:
            warn(f"{name_of(clip.take)} is too short for its words. It is left out.")
        else:
            takes.append(clip.take)
            scenes.append(Scene(blank.words, alignment.spans, alignment.states, blank.sound, blank.film))
    require_words(set(vocabulary.words), {word for scene in scenes for word in scene.words})
    return Lessons(vocabulary, takes, scenes, components, graph)


def require_words(wanted: set[str], taught: set[str]) -> None:
    if missing := sorted(wanted - taught):
        raise InputError(
            f"there is no usable recording of: {', '.join(missing)}. Record each, or edit the commands."
        )


def lip_track(film: Film, components: Floats) -> LipTrack:
    track = LipTrack(components, len(film.times_s))
    for mouth in film.mouths():
        track.add(mouth.crop, mouth.time_s, mouth.quality)
    return track


def _principal_components(films: Sequence[Film], rng: np.random.Generator) -> Floats:
    """(pixels, components) of how mouths move, scaled so that the first has unit variance."""
    step = -(-sum(len(film.crops) for film in films) // _PCA_PICTURES)
    moves = [(film.crops[::step] - film.crops.mean(axis=0, dtype=np.float32)) for film in films]
    pixels = np.concatenate(moves).reshape(-1, films[0].crops[0].size)
    _, spreads, axes = randomized_svd(pixels, LIP_COMPONENTS, random_state=int(rng.integers(2**31)))
    return np.ascontiguousarray(axes.T * len(pixels) ** 0.5 / (spreads[0] + 1e-9), np.float32)


def _unaligned(clip: Clip, with_sound: bool, with_film: bool) -> Scene:
    sound, film = clip.sound if with_sound else None, clip.film if with_film else None
    frames = (
        len(sound) // FRAME_SAMPLES if sound is not None else int(film.times_s[-1] / FRAME_S) if film else 0
    )
    scene = Scene(clip.words, np.zeros((0, 2), int), np.full(frames, -1), sound, film)
    return scene.window(-_PAD_FRAMES, frames + _PAD_FRAMES)


def _encoded(scenes: Sequence[Scene], encoder: Encoder) -> list[Utterance]:
    """The encoder hears through a take's noise and echo, which cepstra would make part of the word."""
    # After digital silence it would take the noise itself for a voice, so it is not shown the padding.
    inside = slice(_PAD_FRAMES * FRAME_SAMPLES, -_PAD_FRAMES * FRAME_SAMPLES)
    sounds = [scene.sound for scene in scenes if scene.sound is not None]
    encoded = [encoder(sound[inside]).astype(np.float16) for sound in sounds]
    sample = np.concatenate(encoded[:: len(encoded) // _PCA_TAKES + 1], dtype=np.float32)
    axes = PCA(min(_ALIGNMENT_AXES, len(sample)), svd_solver="covariance_eigh").fit(sample)
    utterances = []
    for scene, sound, frames in zip(scenes, sounds, encoded, strict=True):
        silence = frames[:, SILENCE_AXIS].astype(np.float32)
        if silence.min() > _SURE_VOICE:  # a click or a clap is no voice, and may yet be a command
            start, stop = loud_span(frame_powers(sound[inside].astype(np.float32)), len(scene.words))
            silence[:], silence[start:stop] = -_SURE_VOICE, _SURE_VOICE
        silence = np.pad(silence + _SILENCE_LEAN, _PAD_FRAMES, constant_values=-_SURE_VOICE)
        features = np.pad((frames - axes.mean_) @ axes.components_.T, ((_PAD_FRAMES,) * 2, (0, 0)), "edge")
        presence = np.exp(-4 * np.maximum(silence, 0))
        utterances.append(Utterance(scene.words, features, presence, _SILENCE_NATS * silence))
    return utterances


def _utterance(scene: Scene, components: Floats | None, rng: np.random.Generator) -> Utterance:
    """The papers' features: 13 cepstra with two orders of deltas, or 12 lip components with one."""
    frames = len(scene.states)
    if scene.sound is not None:
        hiss = rng.standard_normal(len(scene.sound), np.float32)
        sound = track_of_clip(mix(scene.sound.astype(np.float32), hiss, _ALIGNMENT_SNR_DB), CEPSTRA)
        features = sound.spliced(0, frames) @ delta_matrix(
            SPLICE_WINDOWS, CEPSTRA.cepstra, CEPSTRA.cepstra, 2
        )
        features[:, 0] -= features[:, 0].max()
        features[:3], features[-3:] = features[3], features[-4]  # these saw the digital silence outside
        return Utterance(scene.words, features, sound.powers(-1, frames - 1))
    assert scene.film and components is not None
    lips = lip_track(scene.film, components)
    deltas = delta_matrix(len(SPLICE_OFFSETS_S), components.shape[1], PAPER_LIP_COMPONENTS, 1)
    return Utterance(scene.words, lips.spliced(0, frames) @ deltas, lips.powers(0, frames))
