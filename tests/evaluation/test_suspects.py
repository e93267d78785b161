from pathlib import Path

import numpy as np
import pytest

from lipwire.devices.media import read_audio
from lipwire.recordings.manifest import Take
from lipwire_export.data.augment import mix
from lipwire_export.data.clips import Clip
from lipwire_export.evaluation.suspects import confused_words, suspect_takes
from lipwire_export.evaluation.templates import dtw_distance
from lipwire_export.evaluation.trials import TakeTrial
from support import data_set


def heard(number, said, words, times=10, accepted=True):
    take = Take(Path(str(number)), "ana", said)
    return [TakeTrial(take, tuple(said.split()), tuple(words.split()), accepted, noisy=True)] * times


def faults(trials):
    clips = [Clip(take, None, None) for take in dict.fromkeys(one.take for one in trials)]
    return {int(one.clip.take.path.name): one.fault for one in suspect_takes(clips, trials)}


GOOD = [one for number, word in enumerate(["on", "off"] * 3) for one in heard(number, word, word)]


def test_a_take_of_another_word_is_named():
    trials = GOOD + heard(9, "on", "off")
    assert faults(trials) == {9: "may be mislabelled: it is recognised as 'off'"}
    assert confused_words(trials, ()) == []


@pytest.mark.parametrize("guess", ["off", "", "on"])
def test_a_take_of_no_taught_word_is_named(guess):
    assert faults(GOOD + heard(9, "on", guess, accepted=False)) == {
        9: "is unlike the other takes with that text"
    }


@pytest.mark.parametrize(
    "innocent",
    [
        heard(9, "on", "off", 4) + heard(9, "on", "on", 6),  # hard in noise
        heard(9, "on", "off", 1),  # one noisy trial
        heard(9, "bin blue at z", "bin blue at s"),  # a sentence with one hard word
    ],
)
def test_an_innocent_take_is_not(innocent):
    assert faults(GOOD + innocent) == {}


@pytest.mark.parametrize(("recording", "named"), [("close_05", 0), ("three_05", 1)])
def test_a_misheard_take_is_cleared_if_it_sounds_like_the_others(recording, named):
    names = [f"close_0{number}" for number in range(1, 5)] + [recording]
    tried = [heard(number, "on", "on") for number in range(4)] + [heard(9, "on", "off")]
    folder = data_set("arabic_commands") / "ar02"
    clips = [
        Clip(own[0].take, read_audio(folder / f"{name}.opus"), None)
        for own, name in zip(tried, names, strict=True)
    ]
    assert len(suspect_takes(clips, [one for own in tried for one in own])) == named


def test_dtw_is_the_textbook_recursion():
    first, second = (np.random.default_rng(size).normal(size=(size, 3)) for size in (7, 11))
    costs = np.full((8, 12), np.inf)
    for row, column in np.ndindex(7, 11):
        step = np.linalg.norm(first[row] - second[column])
        ways = costs[row, column] + 2 * step, costs[row, column + 1] + step, costs[row + 1, column] + step
        costs[row + 1, column + 1] = min(ways) if row or column else step
    assert dtw_distance(first, second) == pytest.approx(costs[-1, -1] / 18)


def test_words_that_are_alike_are_blamed_and_not_their_takes():
    trials = GOOD + heard(8, "of", "off") + heard(9, "of", "off")
    assert faults(trials) == {}
    assert confused_words(trials, ()) == [("of", "off", (20, 50))]


@pytest.mark.parametrize(("snrs_db", "named"), [([40, 40, 0, 40], ["2"]), ([0, 0, 0, 0], [])])
def test_a_take_is_buried_only_beside_the_speakers_others(yes, snrs_db, named):
    sound = read_audio(yes)
    noise = np.random.default_rng(0).standard_normal(len(sound), np.float32)
    clips = [
        Clip(Take(Path(str(number)), "ana", "yes"), mix(sound, noise, snr_db), None)
        for number, snr_db in enumerate(snrs_db)
    ]
    assert [one.clip.take.path.name for one in suspect_takes(clips, []) if "noise" in one.fault] == named
