"""The measurements behind `lipwire doctor`, made with the daemon's own parts."""

import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

import numpy as np

from lipwire import parts
from lipwire.bundled import DEMO_CLIP
from lipwire.daemon.config import Config
from lipwire.daemon.launch import devices_in_use
from lipwire.daemon.publisher import Publisher
from lipwire.daemon.sockets import InUseError
from lipwire.deploy import checks
from lipwire.deploy.checks import Finding
from lipwire.devices.media import read_audio
from lipwire.devices.microphone import Microphone
from lipwire.devices.watch import Watch
from lipwire.errors import InputError
from lipwire.events import DeviceHealth, Health
from lipwire.inputs import HOP_SAMPLES, SAMPLE_RATE, Use, VideoFrame
from lipwire.model.file import load_model
from lipwire.recognition.recognizer import Recognizer
from lipwire.service import control
from lipwire.vision.types import FaceParts, Mouth

_START_S = 5.0  # the wait for a device's first data
_POLL_S = 0.05


def examine(config: Config, seconds: float) -> Iterator[Finding]:
    """Each finding as it is made. Each device is sampled for `seconds`."""
    yield checks.judge_system()
    recognizer = None
    try:
        recognizer = Recognizer(load_model(config.model))
        devices_in_use(config, recognizer)
        yield Finding("model", "ok", f"{config.model}: {len(recognizer.model.grammar.intents)} intent(s)")
    except InputError as error:
        yield _failure("model", error)

    try:
        with closing(Publisher(config.events, config.name)) as publisher:
            yield Finding("port", "ok", f"{publisher.endpoint} is free")
    except InputError as error:
        if isinstance(error, InUseError) and (health := _running_daemon(config)):
            yield from _report_on(health)
            return
        yield _failure("port", error)

    if config.mic.device == "none" or (recognizer and not recognizer.hears):
        yield Finding("microphone", "skip", "not in use")
    else:
        yield _listen(config, seconds)
    picture_load = 0.0
    if config.camera.device == "none":
        yield Finding("camera", "skip", "none is named (--camera)")
    else:
        findings, picture_load = _look(config, recognizer.model.face if recognizer else None, seconds)
        yield from findings
    if recognizer:
        load, slowest_s = _time_decoding(recognizer)
        yield checks.judge_headroom(
            load + recognizer.watches * picture_load, slowest_s, config.events.max_late_s
        )


def _failure(check: str, error: InputError) -> Finding:
    problem, _, cure = str(error).partition(". ")
    return Finding(check, "fail", problem, cure)


def _running_daemon(config: Config) -> Health | None:
    own = Path(config.control) if config.control else control.running_path(config.events.bind)
    for path in (own, control.SERVICE_SOCKET):
        with suppress(InputError):
            return control.ask(control.Status(), path, timeout_s=3).health
    return None


def _report_on(health: Health) -> Iterator[Finding]:
    """A daemon that is running holds the port and the devices, so its own account must do."""
    yield Finding("port", "ok", f"in use by the daemon {health.source}; stop it for the full checks")
    if health.muted:
        yield Finding(
            "mute", "warn", "the daemon is muted", "Run `lipwire ctl unmute`; a restart will not do."
        )
    if health.mic.state == "down":
        yield checks.judge_microphone("", health.mic, np.zeros(0))
    elif health.mic.state != "off":
        fix = None if health.mic.state == "ok" else "Stop the daemon, and run this again."
        yield Finding(
            "microphone", "warn" if fix else "ok", f"{health.mic.state}, {health.mic.level_db} dB", fix
        )
    if health.camera.state != "off":
        yield checks.judge_camera(health.camera, health.camera.fps)
    yield Finding(
        "headroom", "skip", f"the daemon uses {health.cpu_percent}% of a core, {health.lag_s} s behind"
    )


def _sampling(watch: Watch, seconds: float) -> Iterator[float]:
    """The time, again and again, until the device has run for `seconds` or has failed to start."""
    until_s, started = time.monotonic() + _START_S, False
    while (now_s := time.monotonic()) < until_s and watch.restarts < 5:
        yield now_s
        if watch.running and not started:
            until_s, started = now_s + seconds, True
        time.sleep(_POLL_S)


def _health_of(watch: Watch) -> DeviceHealth:
    state, problem = watch.state(time.monotonic())
    return DeviceHealth(state=state, problem=problem)


def _listen(config: Config, seconds: float) -> Finding:
    with closing(Microphone(config.mic, time.monotonic())) as mic:
        samples = np.concatenate([mic.read(now_s) for now_s in _sampling(mic.watch, seconds)])
        return checks.judge_microphone(mic.device, _health_of(mic.watch), samples)


def _look(config: Config, face: FaceParts | None, seconds: float) -> tuple[list[Finding], float]:
    """The findings, and the share of real time that following the mouth would take."""
    from lipwire.devices.camera import Camera
    from lipwire.vision.tracker import MouthTracker

    tracker, unavailable = None, []
    try:
        tracker = MouthTracker(face or parts.face_parts())
    except InputError as error:
        unavailable = [_failure("mouth", error)]
    mouths: list[Mouth | None] = []
    arrivals: list[tuple[float, int]] = []
    spent_s = 0.0
    with closing(Camera(config.camera)) as camera:
        for _ in _sampling(camera.watch, seconds):
            frames: list[VideoFrame] = camera.read()
            arrivals += [(frame.time_s, camera.arrived) for frame in frames[-1:]]
            began_s = time.perf_counter()
            mouths += map(tracker.track, frames) if tracker else ()
            spent_s += time.perf_counter() - began_s
        health = _health_of(camera.watch)
    (first_s, first), (last_s, last) = (arrivals[0], arrivals[-1]) if arrivals else ((0, 0), (0, 0))
    fps = (last - first) / max(last_s - first_s, _POLL_S)
    findings = [checks.judge_camera(health, fps), *([checks.judge_mouth(mouths)] if mouths else unavailable)]
    return findings, fps * spent_s / max(len(mouths), 1)


def _time_decoding(recognizer: Recognizer) -> tuple[float, float]:
    """On the bundled speech, by the wall clock: other programs take their share from the daemon too."""
    samples, stream = read_audio(DEMO_CLIP), recognizer.stream(Use.BOTH)
    steps_s = []
    for first in range(0, len(samples), HOP_SAMPLES):
        began_s = time.perf_counter()
        stream.feed(samples[first : first + HOP_SAMPLES])
        steps_s.append(time.perf_counter() - began_s)
    return sum(steps_s) / (len(samples) / SAMPLE_RATE), max(steps_s)
