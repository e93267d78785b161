"""How well speakers are named, on test rows. See docs/speakers.md.

python benchmarks/speakers.py sentences|commands|clustering|speed DATA_FOLDER
"""

import time
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
import typer
from msgspec.structs import replace
from scipy import signal
from sklearn.mixture import GaussianMixture

from lipwire.devices.media import read_audio
from lipwire.inputs import FRAME_S, SAMPLE_RATE
from lipwire.model.codec import decode, encode
from lipwire.recordings.manifest import read_background, read_takes
from lipwire.scoring.gaussians import MixtureScorer
from lipwire.speakers.bands import band_powers
from lipwire.speakers.gallery import GalleryScorer
from lipwire.speakers.speech import spoken_powers
from lipwire.speakers.voices import SpeakerNamer, Voices
from lipwire_export.data.augment import mix
from lipwire_export.data.levels import frame_powers
from lipwire_export.data.noises import at_unit_power
from lipwire_export.hmm.em import fit_mixture
from lipwire_export.hmm.model import to_mixtures
from lipwire_export.speakers import enrol as enrolment
from lipwire_export.speakers.clustering import find_centres
from lipwire_export.speakers.methods import Clustering
from lipwire_export.speakers.prior import load_prior

app = typer.Typer()
NOISY_DB, ROOM_TONE_DB = 10, 40
TELEPHONE = signal.butter(6, (300, 3400), "bandpass", fs=SAMPLE_RATE, output="sos")


def by_speaker(data, split, texts=None):
    clips = defaultdict(list)
    for take in read_takes(data, split):
        if texts is None or take.text in texts:
            clips[take.speaker].append(read_audio(take.path))
    return clips


def exported(takes):
    started = time.process_time()
    stored = encode(enrolment.enrol(takes, None, Clustering.BOUNDARY_SUBTRACTIVE, 0), quantise=True)
    print(f"enrolled {len(takes)} in {time.process_time() - started:.1f} s of CPU, {len(stored) // 1000} kB")
    return decode(stored, Voices)


def span_of(sound):
    """Stands in for a recognizer's word times."""
    powers = frame_powers(sound)
    spoken_s = np.flatnonzero(powers > powers.max() / 300) * FRAME_S
    return [(spoken_s[0], spoken_s[-1] + FRAME_S)]


def embeddings(clips, data, embed, *, spans):
    """Each clip in each condition, as (condition, speaker, embedding or None)."""
    rng = np.random.default_rng(0)
    beds = [
        read_audio(path) for path in read_background(data / "noise", "test") if "events" not in path.parts
    ]
    rooms = [read_audio(path) for path in sorted((data / "rir").glob("*.flac"))]
    for speaker, sounds in clips.items():
        for index, sound in enumerate(sounds):
            bed, room = beds[index % len(beds)], rooms[rng.integers(len(rooms))]
            padded = np.pad(sound, (0, SAMPLE_RATE))
            tone = rng.standard_normal(len(padded), np.float32)
            for condition, heard in {
                "quiet": sound,
                "noise": mix(
                    sound, at_unit_power(bed[rng.integers(len(bed) - len(sound)) :][: len(sound)]), NOISY_DB
                ),
                "room": mix(signal.fftconvolve(padded, room)[: len(padded)], tone, ROOM_TONE_DB),
                "phone": signal.sosfilt(TELEPHONE, mix(padded, tone, ROOM_TONE_DB)),
            }.items():
                powers = spoken_powers(heard, span_of(sound) if spans else ())
                yield condition, speaker, embed(powers) if len(powers) else None


def report(gallery, heard, size):
    """People are dealt into groups of `size`, afresh for each fifth of the trials."""
    outcomes, rng = defaultdict(lambda: defaultdict(list)), np.random.default_rng(0)
    deals = [rng.permutation(gallery.names).reshape(-1, size).tolist() for _ in range(5)]
    for deal, names in ((deal, names) for deal, groups in enumerate(deals) for names in groups):
        scorer = GalleryScorer(gallery.only(names))
        for condition, speaker, embedding in heard[deal :: len(deals)]:
            if speaker in names or rng.random() < 2 * size / len(gallery.names):  # strangers are plentiful
                nearest, margin = scorer.best(embedding) if embedding else (None, -1)
                if speaker in names:
                    outcomes[condition]["nearest"].append(nearest == speaker)
                    outcomes[condition]["named"].append(nearest == speaker and margin >= 0)
                else:
                    outcomes[condition]["strangers named"].append(margin >= 0)
    for condition, figures in sorted(outcomes.items()):
        cells = (
            f"{name} {np.mean(results):.1%} of {len(results)}" for name, results in sorted(figures.items())
        )
        print(f"{size} enrolled, {condition}: {', '.join(cells)}")


@app.command()
def sentences(data: Path):
    """Forty speakers from eight sentences each, and ten strangers."""
    gallery = exported(by_speaker(data / "speechocean", "train")).gallery
    heard = list(
        embeddings(by_speaker(data / "speechocean", "test"), data, gallery.prior.embedder(), spans=False)
    )
    for size in (40, 1):
        report(gallery, heard, size)


@app.command()
def commands(data: Path):
    """Twenty speakers from five takes of sixteen words. Strangers say the same words."""
    words = {take.text for take in read_takes(data / "arabic_commands", "train")}
    train, test = (by_speaker(data / "arabic_commands", split, words) for split in ("train", "test"))
    gallery = exported(dict(sorted(train.items()))).gallery
    heard = list(embeddings(test, data, gallery.prior.embedder(), spans=True))
    for size in (5, 1):
        report(gallery, heard, size)


@app.command()
def clustering(data: Path):
    """The likeliest mixture alone, with no voiceprint, for each way of starting it."""
    train, test = (by_speaker(data / "speechocean", split) for split in ("train", "test"))
    embed, rng = load_prior().embedder(), np.random.default_rng(0)
    frames = [
        enrolment.mixture_frames(enrolment.embed_augmented(own, embed, None, rng), rng)
        for own in train.values()
    ]
    trials = [(k, embed(spoken_powers(clip)).frames) for k, name in enumerate(train) for clip in test[name]]
    fits = {
        method: partial(enrolment.speaker_mixture, cluster=partial(find_centres, method=method, rng=rng))
        for method in Clustering
    }
    fits["16 by k-means++"] = lambda own: fit_mixture(
        own, 16, enrolment.VARIANCE_FLOOR * own.var(axis=0), rng
    )
    fits["16 by k-means++"](frames[0])  # compiles the recursions, which is no part of any method's time
    for method, fit in fits.items():
        started = time.process_time()
        bank = to_mixtures([fit(own) for own in frames])
        each_ms = (time.process_time() - started) * 1000 / len(frames)
        scorer = MixtureScorer(bank)
        right = np.mean([scorer(heard).sum(axis=0).argmax() == speaker for speaker, heard in trials])
        sizes = f"{bank.sizes.mean():.1f} clusters ({bank.sizes.min()} to {bank.sizes.max()})"
        print(f"{method:22}{sizes:28}{right:7.2%} of {len(trials)} {each_ms:6.0f} ms a speaker")


@app.command()
def speed(data: Path):
    """Naming a command, against scoring its spectra with a scikit-learn mixture for each speaker."""
    train = dict(list(by_speaker(data / "speechocean", "train").items())[:5])
    gallery, speech = exported(train).gallery, np.concatenate(next(iter(train.values())))[SAMPLE_RATE // 2 :]
    peer = GaussianMixture(16, covariance_type="diag", reg_covar=0.01, random_state=0).fit(
        np.log(band_powers(speech) + 1e-9)
    )

    def cpu_ms(work, *arguments):
        started = time.process_time()
        for _ in range(10):
            work(*arguments)
        return (time.process_time() - started) * 100

    def with_peer(count, sound):
        frames = np.log(band_powers(sound) + 1e-9)
        return [peer.score(frames) for _ in range(count)]

    for copies in (1, 8, 32):  # the same people under new names cost as much as new people
        crowd = gallery.only(gallery.names * copies)
        namer = SpeakerNamer(Voices(replace(crowd, names=tuple(map(str, range(len(crowd.names)))))))
        for length_s in (1, 3, 20):
            sound = speech[: length_s * SAMPLE_RATE]
            ours, theirs = (
                cpu_ms(namer.name, sound, [(0, length_s)]),
                cpu_ms(with_peer, len(crowd.names), sound),
            )
            print(
                f"{len(crowd.names)} speakers, {length_s} s: {ours:.1f} ms, {ours / theirs:.2f} of the peer"
            )


if __name__ == "__main__":
    app()
