"""How well speakers are named, on test rows. See docs/speakers.md.

python benchmarks/speakers.py sentences|commands|clustering|speed DATA_FOLDER
"""

import time
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
import typer
from sklearn.mixture import GaussianMixture

from lipwire.devices.media import read_audio
from lipwire.inputs import FRAME_SAMPLES, SAMPLE_RATE
from lipwire.model.codec import decode, encode
from lipwire.recordings.manifest import read_background, read_takes
from lipwire.scoring.gaussians import MixtureScorer
from lipwire.speakers.frames import Utterance, band_powers
from lipwire.speakers.voices import SpeakerNamer, Voices
from lipwire_export.data.augment import mix
from lipwire_export.data.levels import frame_powers
from lipwire_export.data.noises import at_unit_power
from lipwire_export.hmm.em import fit_mixture
from lipwire_export.hmm.model import to_mixtures
from lipwire_export.speakers.clustering import find_centres
from lipwire_export.speakers.enrol import VARIANCE_FLOOR, enrol, mixture_frames, speaker_mixture
from lipwire_export.speakers.methods import Clustering

app = typer.Typer()
NOISY_DB = 10


def by_speaker(data, split, texts=None):
    clips = defaultdict(list)
    for take in read_takes(data, split):
        if texts is None or take.text in texts:
            clips[take.speaker].append(read_audio(take.path))
    return clips


def noises(data, split):
    return [read_audio(path) for path in read_background(data / "noise", split) if "events" not in path.parts]


def exported(takes, background):
    started = time.process_time()
    stored = encode(enrol(takes, background, Clustering.BOUNDARY_SUBTRACTIVE, 0), quantise=True)
    print(
        f"enrolled {len(takes)} in {time.process_time() - started:.1f} s of CPU, {len(stored) / 1000:.0f} kB"
    )
    return decode(stored, Voices)


def hearings(clips, beds):
    """Each clip in quiet and in noise, as (condition, speaker, samples)."""
    rng = np.random.default_rng(0)
    for speaker, sounds in clips.items():
        for index, sound in enumerate(sounds):
            bed = beds[index % len(beds)]
            start = rng.integers(len(bed) - len(sound))
            yield "quiet", speaker, sound
            yield "noisy", speaker, mix(sound, at_unit_power(bed[start : start + len(sound)]), NOISY_DB)


def report(sittings):
    """`sittings` pairs enrolled voices with the hearings to name."""
    outcomes = defaultdict(list)
    for voices, heard in sittings:
        namer = SpeakerNamer(voices)
        for condition, speaker, sound in heard:
            naming = namer.name(sound)
            if speaker in voices.names:
                outcomes[condition, "nearest"].append(naming.nearest == speaker)
                outcomes[condition, "named"].append(naming.speaker == speaker)
            else:
                outcomes[condition, "strangers named"].append(naming.speaker is not None)
    for (condition, figure), results in sorted(outcomes.items()):
        print(f"{condition} {figure:16}{np.mean(results):7.1%} of {len(results)}")


def as_cut_by_a_stream(sound):
    powers = frame_powers(sound)
    spoken = np.flatnonzero(powers > powers.max() / 300) * FRAME_SAMPLES
    return sound[max(0, spoken[0] - SAMPLE_RATE // 10) : spoken[-1] + FRAME_SAMPLES + SAMPLE_RATE // 10]


@app.command()
def sentences(data: Path):
    """Forty speakers from eight sentences each, and ten strangers."""
    voices = exported(by_speaker(data / "speechocean", "train"), noises(data, "train"))
    report([(voices, hearings(by_speaker(data / "speechocean", "test"), noises(data, "test")))])


@app.command()
def commands(data: Path, group: int = 5):
    """Each `group` of speakers from their command takes. All the others say each word once, as strangers."""
    words = {take.text for take in read_takes(data / "arabic_commands", "train")}
    train, test = (by_speaker(data / "arabic_commands", split, words) for split in ("train", "test"))
    names, beds, sittings = sorted(train), noises(data, "test"), []
    for first in range(0, len(names), group):
        voices = exported({name: train[name] for name in names[first : first + group]}, [])
        said = {name: clips[:: 1 if name in voices.names else 5] for name, clips in test.items()}
        cut = {name: list(map(as_cut_by_a_stream, clips)) for name, clips in said.items()}
        sittings.append((voices, hearings(cut, beds)))
    report(sittings)


@app.command()
def clustering(data: Path):
    """The likeliest mixture alone, with no voiceprint or noise compensation, for each way of starting it."""
    train, test = (by_speaker(data / "speechocean", split) for split in ("train", "test"))
    frames = [mixture_frames(clips) for clips in train.values()]
    trials = [
        (k, Utterance(band_powers(clip)).cepstra()) for k, name in enumerate(train) for clip in test[name]
    ]
    rng = np.random.default_rng(0)
    fits = {m: partial(speaker_mixture, cluster=partial(find_centres, method=m, rng=rng)) for m in Clustering}
    fits["16 by k-means++"] = lambda own: fit_mixture(own, 16, VARIANCE_FLOOR * own.var(axis=0), rng)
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
    """Naming one sentence, against scoring it with a scikit-learn mixture for each speaker."""
    train = by_speaker(data / "speechocean", "train")
    sounds = [clips[0] for clips in train.values()]
    peer = GaussianMixture(16, covariance_type="diag", random_state=0).fit(mixture_frames(sounds))

    def cpu_ms(name):
        started = time.process_time()
        for sound in sounds:
            name(sound)
        return (time.process_time() - started) * 1000 / len(sounds)

    def with_peer(count, sound):
        frames = Utterance(band_powers(sound)).cepstra()
        return [peer.score(frames) for _ in range(count)]

    for repeats in (1, 4):  # the same people under new names cost as much as new people
        voices = exported({f"{name}-{n}": clips for name, clips in train.items() for n in range(repeats)}, [])
        ours, theirs = cpu_ms(SpeakerNamer(voices).name), cpu_ms(partial(with_peer, len(voices.names)))
        print(f"{ours:.1f} ms a sentence, {ours / theirs:.2f} of scikit-learn's {theirs:.1f} ms")


if __name__ == "__main__":
    app()
