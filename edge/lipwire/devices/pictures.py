"""The kinds of camera, each as a stream of BGR pictures that ends in a DeviceError."""

import math
import os
import select
import time
from collections.abc import Generator, Sequence
from contextlib import closing
from pathlib import Path
from typing import cast

import cv2
import numpy as np

from lipwire.arrays import Image
from lipwire.devices.child import Child, DeviceError
from lipwire.devices.settings import COMMAND_PREFIX, CameraSettings
from lipwire.devices.watch import FROZEN_AFTER_S

Pictures = Generator[Image | None, None, None]  # None gives the reader a turn while nothing arrives
_HTTP_OPEN_MS = 2000
_RTSP_OPEN_MS = 6000  # it must wait for a key frame
# FFmpeg would measure the frame rate for seconds, and then hand over those seconds as new. The usual advice,
# `nobuffer`, throws away the first key frame, and the read times out before the next.
_FFMPEG_OPTIONS = "rtsp_transport;tcp|fpsprobesize;0"


def open_pictures(settings: CameraSettings) -> Pictures:
    device = settings.device
    if device.startswith(COMMAND_PREFIX):
        return _from_pipe(device.removeprefix(COMMAND_PREFIX), settings)
    if device.startswith("ribbon"):  # OpenCV opens these and never gets a frame
        options = f"-t 0 -n --codec yuv420 --flush -o - --camera {device.partition(':')[2] or 0}"
        size = f"--width {settings.width} --height {settings.height} --framerate {settings.fps}"
        return _from_pipe(f"rpicam-vid {options} {size}".split(), settings)
    return _from_opencv(settings)


def usb_cameras() -> list[str]:
    return sorted(map(str, Path("/dev/v4l/by-id").glob("*-index0")))


def _from_pipe(command: str | Sequence[str], settings: CameraSettings) -> Pictures:
    frame_bytes = settings.width * settings.height * 3 // 2
    frame = bytearray()
    with closing(Child(command)) as child:
        while True:
            select.select([child], [], [], 0.1)
            frame += child.read(frame_bytes - len(frame))
            if len(frame) < frame_bytes:
                yield None
                continue
            planes, frame = np.frombuffer(frame, np.uint8).reshape(-1, settings.width), bytearray()
            yield cast(Image, cv2.cvtColor(planes, cv2.COLOR_YUV2BGR_I420))


def _from_opencv(settings: CameraSettings) -> Pictures:
    # The daemon reports each failure itself, and at a limited rate.
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    capture = _open_stream(settings) if "://" in settings.device else _open_usb(settings)
    try:
        if not capture.isOpened():
            raise DeviceError(f"{settings.label} cannot be opened")
        patience_s = math.inf
        while True:
            began_s = time.monotonic()
            arrived, image = capture.read()
            # A read that times out still succeeds if the decoder has an old picture left.
            if not arrived or time.monotonic() - began_s > patience_s:
                raise DeviceError(f"{settings.label} stopped sending pictures")
            patience_s = FROZEN_AFTER_S
            yield cast(Image, image)
    finally:
        capture.release()


def _open_stream(settings: CameraSettings) -> cv2.VideoCapture:
    os.environ.setdefault("OPENCV_FFMPEG_CAPTURE_OPTIONS", _FFMPEG_OPTIONS)
    open_ms = _RTSP_OPEN_MS if settings.device.startswith("rtsp") else _HTTP_OPEN_MS
    options = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, open_ms]
    options += [cv2.CAP_PROP_READ_TIMEOUT_MSEC, round(1000 * FROZEN_AFTER_S)]
    options += [cv2.CAP_PROP_N_THREADS, 1]  # each further thread holds back a frame
    return cv2.VideoCapture(settings.device, cv2.CAP_FFMPEG, options)


def _open_usb(settings: CameraSettings) -> cv2.VideoCapture:
    os.environ.setdefault("OPENCV_VIDEOIO_V4L_SELECT_TIMEOUT", "2")
    path = f"/dev/video{settings.device}" if settings.device.isdigit() else settings.device
    if path == "usb" and not (path := next(iter(usb_cameras()), "")):
        raise DeviceError("no USB camera is plugged in")
    if not os.access(path, os.R_OK | os.W_OK):
        raise DeviceError(f"{path} " + ("needs the group video" if Path(path).exists() else "is not there"))
    capture = cv2.VideoCapture(path, cv2.CAP_V4L2)
    capture.set(cv2.CAP_PROP_FRAME_WIDTH, settings.width)
    capture.set(cv2.CAP_PROP_FRAME_HEIGHT, settings.height)
    capture.set(cv2.CAP_PROP_FPS, settings.fps)
    return capture
