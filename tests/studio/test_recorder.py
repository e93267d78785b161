"""The recorder, with a simulated room and a speaker who answers its cues. No time passes but the stream's."""

import numpy as np
import pytest

from lipwire import Gap, InputError
from lipwire.bundled import DEMO_CLIP
from lipwire.devices.media import read_audio
from lipwire.events import CameraHealth, MicHealth
from lipwire.inputs import HOP_SAMPLES, SAMPLE_RATE
from lipwire.studio.capture import Capture
from lipwire.studio.levels import find_speech, levels_db
from lipwire.studio.pace import Pace
from lipwire.studio.recorder import Recorder

WORD = read_audio(DEMO_CLIP)[SAMPLE_RATE : 2 * SAMPLE_RATE]


def silence(seconds):
    return np.zeros(round(seconds * SAMPLE_RATE), np.float32)


class Room:
    """Both the feed and the terminal. Each cue to speak gets the next answer: a sound, a key, or a gap."""

    has_sound, has_keys, interrupted = True, True, False

    def __init__(self, *answers, noise=3e-4, offset=0.0):
        self.answers, self.told, self.cues, self.keys = list(answers), [], [], []
        self._noise, self._offset, self._rng = noise, offset, np.random.default_rng(0)
        self._coming, self._gaps, self._cue = silence(0), [], None

    def wait_for(self, now_s):
        return None, 0

    def states(self, now_s):
        return "ok", "off"

    def health(self, now_s):
        return MicHealth(), CameraHealth()

    def take(self, now_s):
        hop, self._coming = self._coming[:HOP_SAMPLES], self._coming[HOP_SAMPLES:]
        hop = np.pad(hop, (0, HOP_SAMPLES - len(hop))) + self._rng.normal(
            self._offset, self._noise, HOP_SAMPLES
        )
        yield hop.clip(-1, 1).astype(np.float32)
        while self._gaps:
            yield self._gaps.pop()

    def show(self, place, cue, level_db, face_in_view):
        if cue != self._cue and cue.startswith("say"):
            self.cues.append(cue.removeprefix("say: "))
            answer = self.answers.pop(0)
            if isinstance(answer, str):
                self.keys.append(answer)
            elif isinstance(answer, Gap):
                self._coming, self._gaps = WORD, [answer]
            else:
                self._coming = np.r_[silence(0.2), answer]
        self._cue = cue

    def tell(self, message, style=""):
        self.told.append(message)
        self._cue = None

    def key(self):
        return self.keys.pop() if self.keys else ""

    def recorder(self):
        recorder = Recorder(Capture(self, None), self)
        recorder.warm_up()
        return recorder

    def record(self, *texts, pace=Pace.VOICE, kept=None):
        kept = [] if kept is None else kept

        def keep(text, take):
            kept.append((text, take.sound))
            return kept.pop

        self.recorder().takes(texts, (), pace, 0.8, keep)
        return kept


def energy(sound):
    return sound.var() * len(sound)


@pytest.mark.parametrize(
    ("gain", "room"),
    [(1, {}), (1, {"noise": 0}), (0.05, {"noise": 3e-5, "offset": 0.05}), (1, {"noise": 4e-3})],
)
def test_a_take_is_the_whole_word_and_a_little_of_the_room(gain, room):
    [(_, sound)] = Room(np.r_[silence(3), gain * WORD], **room).record("yes")
    assert energy(sound) == pytest.approx(
        energy(gain * WORD), rel=0.03, abs=1.1 * len(sound) * 4e-3**2 * gain**2
    )
    assert 1 < len(sound) / SAMPLE_RATE < 1.8
    assert max(sound[:4000].std(), sound[-4000:].std()) < gain * 0.01


def test_a_pause_between_words_does_not_end_the_take():
    [(_, sound)] = Room(np.r_[WORD[:12_000], WORD]).record("yes yes")
    assert energy(sound) == pytest.approx(2 * energy(WORD), rel=0.05)


def test_a_knock_is_not_a_take():
    knock = np.random.default_rng(0).normal(0, 0.1, 400)
    [(_, sound)] = Room(np.r_[knock, silence(2), WORD]).record("yes")
    assert energy(sound) == pytest.approx(energy(WORD), rel=0.02)


def test_hum_is_not_speech():
    hum = 0.1 * np.sin(2 * np.pi * 50 * np.arange(SAMPLE_RATE) / SAMPLE_RATE)
    assert find_speech(levels_db(hum), -60, 0.8) is None


@pytest.mark.parametrize(
    ("first", "noise", "complaint"),
    [
        (WORD * 20, 3e-4, "clipped"),
        (WORD * 0.005, 1e-5, "too quiet: come closer, or raise gain_db"),
        (silence(1), 3e-4, "nothing was heard"),
        (Gap(0.2), 3e-4, "sound was lost"),
    ],
)
def test_a_bad_take_is_asked_for_again(first, noise, complaint):
    room = Room(first, WORD, noise=noise)
    [(_, sound)] = room.record("yes")
    assert room.cues == ["yes", "yes"]
    assert complaint in room.told[0]
    assert energy(sound) == pytest.approx(energy(WORD), rel=0.02)


def test_endless_failure_stops_and_keeps_what_was_good():
    kept = []
    with pytest.raises(InputError, match=r"'no': clipped"):
        Room(WORD, *[WORD * 20] * 6).record("yes", "no", kept=kept)
    assert [text for text, _ in kept] == ["yes"]


def test_keys_take_back_skip_and_stop():
    room = Room(WORD, "r", WORD / 2, "s", WORD, "q")
    kept = room.record("a", "b", "c", "d", "e")
    assert room.cues == ["a", "b", "a", "b", "c", "d"]
    assert [text for text, _ in kept] == ["a", "c"]
    assert energy(kept[0][1]) == pytest.approx(energy(WORD) / 4, rel=0.02)


def test_a_countdown_still_checks_the_sound():
    room = Room(silence(1), WORD)
    assert len(room.record("yes", pace=Pace.COUNTDOWN)) == 1
    assert "too quiet" in room.told[0]


def test_the_background_is_kept_whole_in_pieces():
    pieces = []
    Room().recorder().background(100, pieces.append)
    assert len(pieces) == 4
    assert sum(len(piece.sound) for piece in pieces) == pytest.approx(100 * SAMPLE_RATE, abs=HOP_SAMPLES)
    assert min(piece.sound[:160].std() for piece in pieces) > 1e-4
