"""What is wrong with a daemon's health, each with the cure that `lipwire doctor` would give."""

from collections.abc import Iterator

import numpy as np

from lipwire.deploy.checks import Finding, judge_camera, judge_microphone
from lipwire.events import Health


def troubles(health: Health) -> Iterator[Finding]:
    if health.mic.state in ("down", "silent"):
        yield judge_microphone("it", health.mic, np.zeros(0, np.float32))
    if health.camera.state in ("down", "silent"):
        yield judge_camera(health.camera, health.camera.fps)
    if not health.ok and {health.mic.state, health.camera.state} <= {"ok", "off"}:
        fix = "Stop other programs, or lower the camera's `fps`. Check the power supply and the cooling."
        yield Finding("decoder", "fail", "it has fallen behind, so commands come too late", fix)
