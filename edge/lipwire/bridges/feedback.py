"""Sounds that say what was heard, and keeping them out of what is heard next.

People often start a command while the wake sound plays. So lipwire's own sounds are pure tones, which a
narrow filter takes out of the microphone's signal, leaving the speech. No filter can do that for a sound
file, so while one plays, nothing is heard.
"""

import logging
import math
import queue
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lipwire.arrays import Floats
from lipwire.bridges.settings import FeedbackSettings
from lipwire.devices.writer import wav_bytes
from lipwire.errors import InputError
from lipwire.events import Command, Event, Expression, Rejected, Wake
from lipwire.grammar.spec import Grammar
from lipwire.inputs import SAMPLE_RATE, Gap

LONGEST_SOUND_S = 5
# C7 and G7: above the formants that tell most words apart, and where a small loudspeaker is loud.
_LOW_HZ, _HIGH_HZ = 2093.0, 3136.0
_TUNES_HZ = {"wake": (_HIGH_HZ,), "accepted": (_LOW_HZ, _HIGH_HZ), "rejected": (_LOW_HZ, _LOW_HZ, _LOW_HZ)}
_NOTE_S = 0.12
_NOTE_PEAK = 0.25  # leaves room for the greatest `gain_db`
_STOPPED_HZ = (_LOW_HZ, _HIGH_HZ, 2 * _LOW_HZ, 2 * _HIGH_HZ)  # with the harmonics that distortion adds
_STOP_HALF_WIDTHS_HZ = (50, 130)  # fully stopped, which covers a note's spectrum; and fully passed
_STOP_DB = -70
_FILTER_TAPS = 1024
_ECHO_S = 0.4  # after the player has ended: the sound card's delay, and a room's reverberation
_PLAYER_PATIENCE_S = LONGEST_SOUND_S + 2
_log = logging.getLogger(__name__)


def tune(name: str) -> Floats:
    """lipwire's own sound. Each note swells and fades, which keeps its spectrum narrow."""
    times_s = np.arange(round(_NOTE_S * SAMPLE_RATE)) / SAMPLE_RATE
    envelope = _NOTE_PEAK * np.hanning(len(times_s)) ** 1.5
    return np.concatenate([envelope * np.sin(2 * np.pi * pitch_hz * times_s) for pitch_hz in _TUNES_HZ[name]])


def _band_stop() -> Floats:
    """The taps of a minimum-phase filter, by the real cepstrum. With no delay, it can be switched in."""
    size = 8 * _FILTER_TAPS
    distances_hz = np.abs(np.fft.rfftfreq(size, 1 / SAMPLE_RATE)[:, None] - _STOPPED_HZ).min(axis=1)
    gains_db = np.interp(distances_hz, _STOP_HALF_WIDTHS_HZ, (_STOP_DB, 0))
    cepstrum = np.fft.irfft(gains_db * math.log(10) / 20)[: size // 2]
    cepstrum[1:] *= 2
    response = np.fft.irfft(np.exp(np.fft.rfft(cepstrum, size)))[:_FILTER_TAPS]
    response[_FILTER_TAPS // 2 :] *= np.hanning(_FILTER_TAPS)[_FILTER_TAPS // 2 :]  # a sheer cut would leak
    return response.astype(np.float32)


class ToneFilter:
    """Takes the tunes out of a signal that comes in blocks. Blocks that it only `notes` cost nothing."""

    def __init__(self) -> None:
        self._taps = _band_stop()
        self._past: Floats = np.zeros(_FILTER_TAPS - 1, np.float32)

    def note(self, samples: Floats) -> Floats:
        """Remember these samples, and return them with the ones before."""
        joined = np.concatenate((self._past, samples))
        self._past = joined[len(samples) :]
        return joined

    def apply(self, samples: Floats) -> Floats:
        return np.convolve(self.note(samples), self._taps, "valid") if len(samples) else samples


class _Sound(NamedTuple):
    wav: bytes
    is_tune: bool


def load_sounds(settings: FeedbackSettings) -> dict[str, _Sound]:
    """Those that are switched on, by name."""
    sounds = {}
    for name in _TUNES_HZ:
        if choice := getattr(settings, name):
            samples = tune(name) if choice is True else _read_sound(Path(choice))
            sounds[name] = _Sound(wav_bytes(samples * 10 ** (settings.gain_db / 20)), choice is True)
    return sounds


def _read_sound(path: Path) -> Floats:
    from lipwire.devices.media import read_audio

    samples = read_audio(path)
    if not 0 < len(samples) <= LONGEST_SOUND_S * SAMPLE_RATE:
        raise InputError(f"{path}: is not a sound of at most {LONGEST_SOUND_S} s. Choose a shorter one.")
    return samples


class Feedback:
    """Show it every event, and pass all sound through `screen`. A thread waits for the player."""

    def __init__(self, settings: FeedbackSettings, grammar: Callable[[], Grammar]) -> None:
        self._sounds, self._grammar = load_sounds(settings), grammar
        self._player: str | list[str] = ["aplay", "-q", "-D", settings.device]
        if settings.device.startswith("command:"):
            self._player = settings.device.removeprefix("command:")
        self._filter = ToneFilter()
        # By `is_tune`: when the last such sound began and ended, with its echo, on the monotonic clock.
        self._audible_s = dict.fromkeys((True, False), (-math.inf, -math.inf))
        self._screened_until_s = self._addressed_until_s = -math.inf  # on the stream's clock
        self._waiting: queue.Queue[_Sound | None] = queue.Queue(2)  # more would come too late to mean much
        threading.Thread(target=self._play, name="feedback", daemon=True).start()

    def __call__(self, event: Event, _: object) -> None:
        if sound := self._sounds.get(self._answer_to(event) or ""):
            with suppress(queue.Full):
                self._waiting.put_nowait(sound)

    def screen(self, samples: Floats, stream_s: float, captured_s: float) -> Floats | Gap:
        """What to decode in place of a block, given its start on the stream's and the monotonic clock."""
        duration_s = len(samples) / SAMPLE_RATE
        in_tune, in_file = (
            began_s < captured_s + duration_s and captured_s < ended_s
            for began_s, ended_s in (self._audible_s[True], self._audible_s[False])
        )
        if in_tune or in_file:
            self._screened_until_s = stream_s + duration_s
        if in_tune and not in_file:
            return self._filter.apply(samples)
        self._filter.note(samples)
        return Gap(duration_s) if in_file else samples

    def close(self) -> None:
        with suppress(queue.Full):
            self._waiting.put_nowait(None)

    def _answer_to(self, event: Event) -> str | None:
        grammar = self._grammar()
        match event:
            case Wake():
                self._addressed_until_s = event.end_s + grammar.wake_window_s
                return "wake"
            case Command():
                self._addressed_until_s = -math.inf
                return "accepted"
            case Expression():
                return "accepted"
            case Rejected() if grammar.wake:  # other talk is none of our business
                return "rejected" if event.start_s <= self._addressed_until_s else None
            case Rejected():  # or a sound that leaks through could answer itself for ever
                return "rejected" if event.start_s >= self._screened_until_s else None
        return None

    def _play(self) -> None:
        while sound := self._waiting.get():
            began_s, ended_s = self._audible_s[sound.is_tune]
            if (now_s := time.monotonic()) > ended_s:
                began_s = now_s
            self._audible_s[sound.is_tune] = began_s, math.inf
            problem = _run_player(self._player, sound.wav)
            self._audible_s[sound.is_tune] = began_s, time.monotonic() + _ECHO_S
            if problem:
                _log.warning("a feedback sound was not played: %s", problem)


def _run_player(player: str | list[str], wav: bytes) -> str | None:
    """What went wrong, if anything did."""
    try:
        done = subprocess.run(
            player, input=wav, shell=isinstance(player, str), capture_output=True, timeout=_PLAYER_PATIENCE_S
        )
    except OSError as error:
        return f"aplay cannot be run ({error.strerror}). Install alsa-utils."
    except subprocess.TimeoutExpired:
        return "the player hung."
    complaint = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    return (
        f"{complaint or 'the player failed'}. Check `device` under [feedback]." if done.returncode else None
    )
