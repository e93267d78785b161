"""What `lipwire doctor` makes of its measurements, and the cure for each fault."""

import platform
import re
import sys
from collections.abc import Sequence
from statistics import median
from typing import Literal

import numpy as np
from msgspec import Struct

from lipwire.arrays import Floats
from lipwire.devices.alsa import capture_cards
from lipwire.devices.meter import Meter, is_flat
from lipwire.events import DeviceHealth
from lipwire.vision.types import CROP_SHAPE, Mouth

_QUIETEST_DB = -70.0
_CLIPPED = 0.985
_MOST_CLIPPED_SHARE = 0.0005
_LEAST_FPS = 12.0
_MOST_LOAD = 0.7  # leaves room for the bursts when a command is checked


class Finding(Struct, frozen=True):
    check: str
    status: Literal["ok", "warn", "fail", "skip"]
    detail: str
    fix: str | None = None


def judge_system() -> Finding:
    detail = f"{platform.system()} {platform.machine()}, Python {platform.python_version()}"
    if sys.maxsize < 2**32:
        return Finding("system", "fail", f"{detail}, 32-bit", "Install the 64-bit Raspberry Pi OS.")
    if platform.system() != "Linux":
        return Finding("system", "warn", detail, "ALSA and V4L2 need Linux; here use --mic 'command:CMD'.")
    return Finding("system", "ok", detail)


def judge_microphone(name: str, health: DeviceHealth, samples: Floats) -> Finding:
    if health.state not in ("ok", "silent"):
        cards = ", ".join(capture_cards())
        choose = f"Cards that record: {cards}." if cards else "No sound card that records is plugged in."
        fix = f"{choose} Choose one with --mic, join the group audio, and close what else is recording."
        if name.startswith("command:"):
            fix = "Run the command yourself: it must write 16 kHz mono S16_LE without pausing."
        return Finding("microphone", "fail", health.problem or "nothing arrives", fix)
    if is_flat(samples[len(samples) // 10 :]):  # a resampler rings at first
        fix = "Unmute it (alsamixer, then F4), check its wiring, or set another `channel` under [mic]."
        return Finding("microphone", "fail", f"{name} gives only zeros, or one other value", fix)
    meter = Meter()
    meter.add(samples, 0.0)
    level_db, peak_db = meter.read_db(0.0)
    detail = f"{name}: level {level_db} dB, peak {peak_db} dB"
    if (clipped := float(np.mean(np.abs(samples) > _CLIPPED))) > _MOST_CLIPPED_SHARE:
        fix = "Lower its gain (alsamixer, then F4) or `gain_db`, or move it away."
        return Finding("microphone", "warn", f"{detail}; {clipped:.1%} of samples clip", fix)
    if level_db is not None and level_db < _QUIETEST_DB:
        fix = "If you were speaking, raise its gain (alsamixer, then F4) or `gain_db` under [mic]."
        return Finding("microphone", "warn", f"{detail}: very quiet", fix)
    if re.match(r"(plug)?hw:\d", name):
        fix = f"Card numbers change between boots. Use a name: {', '.join(capture_cards())}."
        return Finding("microphone", "warn", detail, fix)
    return Finding("microphone", "ok", detail)


def judge_camera(health: DeviceHealth, fps: float) -> Finding:
    if health.state == "silent":
        return Finding("camera", "fail", "the picture is blank", "Uncover the lens, and add light.")
    if health.state != "ok":
        fix = "Check its cable or address, and join the group video. For a ribbon camera, try `rpicam-hello`."
        return Finding("camera", "fail", health.problem or "nothing arrives", fix)
    if fps < _LEAST_FPS:
        fix = "Add light, since cameras slow down in the dark, or choose a smaller picture."
        return Finding("camera", "warn", f"only {fps:.0f} frames a second", fix)
    return Finding("camera", "ok", f"{fps:.0f} frames a second")


def judge_mouth(mouths: Sequence[Mouth | None]) -> Finding:
    seen = [mouth for mouth in mouths if mouth]
    if len(seen) <= len(mouths) / 2:
        fix = "Face the camera from within a metre during the check. `lipwire monitor` helps to aim it."
        return Finding("mouth", "warn", f"a face in {len(seen)} of {len(mouths)} pictures", fix)
    width = median(mouth.box[2] for mouth in seen)
    detail = f"the mouth's box is {width:.0f} pixels wide"
    if width < CROP_SHAPE[1]:
        fix = f"It is read at {CROP_SHAPE[1]}. Move closer, or raise `width` and `height` under [camera]."
        return Finding("mouth", "warn", detail, fix)
    if median(mouth.quality for mouth in seen) < 0.5:
        return Finding("mouth", "warn", f"{detail}, but unclear", "Light the face, and look at the camera.")
    return Finding("mouth", "ok", detail)


def judge_headroom(load: float, slowest_s: float, max_late_s: float) -> Finding:
    """`load` is the share of real time spent decoding, and `slowest_s` the longest single step."""
    detail = f"decoding takes {load:.1%} of real time; its slowest step took {1000 * slowest_s:.0f} ms"
    fix = "Train with --light, lower the camera's `fps`, or stop other programs."
    if load >= 1 or slowest_s > max_late_s:
        return Finding("headroom", "fail", detail, fix)
    return (
        Finding("headroom", "warn", detail, fix) if load > _MOST_LOAD else Finding("headroom", "ok", detail)
    )
