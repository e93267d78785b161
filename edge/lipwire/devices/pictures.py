"""The kinds of camera, each as a stream of BGR pictures that ends in a DeviceError."""

import math
import os
import re
import selectors
import socket
import ssl
import time
from collections.abc import Generator, Sequence
from contextlib import closing
from pathlib import Path
from typing import cast
from urllib.parse import urlsplit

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
_OPTIONS_VARIABLE = "OPENCV_FFMPEG_CAPTURE_OPTIONS"
_USERS_OPTIONS = os.environ.get(_OPTIONS_VARIABLE)
_TLS_PORTS = {"https": 443, "rtsps": 322}
# rpicam-vid takes the sensor mode nearest to this. For a small picture that would be a fast mode, which sees
# as little as 39% of the sensor's width. This is nearest to the binned, full view of each official module.
_SENSOR_MODE = "1200:1200"
# rpicam-vid uses all of 0 to 255. OpenCV expects video's range: 16 to 235, and 16 to 240 for colour.
_TO_VIDEO_LUMA = np.rint(np.linspace(16, 235, 256)).astype(np.uint8)
_TO_VIDEO_CHROMA = np.rint(128 + (np.arange(256) - 128) * 224 / 255).astype(np.uint8)


def open_pictures(settings: CameraSettings) -> Pictures:
    device = settings.device
    if device.startswith(COMMAND_PREFIX):
        return _from_pipe(device.removeprefix(COMMAND_PREFIX), settings)
    if device.startswith("ribbon"):  # OpenCV opens these and never gets a frame
        options = f"-t 0 -n --codec yuv420 --flush -o - --camera {device.partition(':')[2] or 0}"
        size = f"--width {settings.width} --height {settings.height} --framerate {settings.fps}"
        return _from_pipe(
            f"rpicam-vid {options} {size} --mode {_SENSOR_MODE}".split(), settings, full_range=True
        )
    return _from_opencv(settings)


def usb_cameras() -> list[str]:
    return sorted(map(str, Path("/dev/v4l/by-id").glob("*-index0")))


def _from_pipe(
    command: str | Sequence[str], settings: CameraSettings, *, full_range: bool = False
) -> Pictures:
    frame_bytes = settings.width * settings.height * 3 // 2
    frame = bytearray()
    with closing(Child(command)) as child, selectors.DefaultSelector() as selector:
        selector.register(child, selectors.EVENT_READ)
        while True:
            selector.select(0.1)
            frame += child.read(frame_bytes - len(frame))
            if len(frame) < frame_bytes:
                yield None
                continue
            planes, frame = np.frombuffer(frame, np.uint8).reshape(-1, settings.width), bytearray()
            if full_range:
                luma, chroma = planes[: settings.height], planes[settings.height :]
                planes = np.vstack((cv2.LUT(luma, _TO_VIDEO_LUMA), cv2.LUT(chroma, _TO_VIDEO_CHROMA)))
            yield cast(Image, cv2.cvtColor(planes, cv2.COLOR_YUV2BGR_I420))


def _from_opencv(settings: CameraSettings) -> Pictures:
    # The daemon reports each failure itself, and at a limited rate.
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    capture = _open_stream(settings) if "://" in settings.device else _open_usb(settings)
    try:
        if not capture.isOpened():
            raise DeviceError(f"{settings.label} cannot be opened{_certificate_fault(settings)}")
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
    os.environ[_OPTIONS_VARIABLE] = _USERS_OPTIONS or _FFMPEG_OPTIONS
    if settings.ca_file:
        escaped = re.sub(r"[\\|;']", r"\\\g<0>", settings.ca_file)
        os.environ[_OPTIONS_VARIABLE] += f"|tls_verify;1|ca_file;{escaped}"
    open_ms = _RTSP_OPEN_MS if settings.device.startswith("rtsp") else _HTTP_OPEN_MS
    options = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, open_ms]
    options += [cv2.CAP_PROP_READ_TIMEOUT_MSEC, round(1000 * FROZEN_AFTER_S)]
    options += [cv2.CAP_PROP_N_THREADS, 1]  # each further thread holds back a frame
    return cv2.VideoCapture(settings.device, cv2.CAP_FFMPEG, options)


def _certificate_fault(settings: CameraSettings) -> str:
    """OpenCV gives no cause, so the handshake is tried again here. Empty if the certificate is fine."""
    try:
        address = urlsplit(settings.device)
        if address.scheme not in _TLS_PORTS:
            return ""
        try:
            context = ssl.create_default_context(cafile=settings.ca_file)
        except OSError as error:
            return f": {settings.ca_file} holds no PEM certificate that can be read ({error.strerror})"
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # FFmpeg is not strict either
        place = address.hostname, address.port or _TLS_PORTS[address.scheme]
        with socket.create_connection(place, _HTTP_OPEN_MS / 1000) as connection:
            context.wrap_socket(connection, server_hostname=address.hostname).close()
    except ssl.SSLCertVerificationError as error:
        return (
            f": its certificate is refused ({error.verify_message.rstrip('.')}); use the host name that it "
            "holds, and set `ca_file` under [camera] to the certificate that signed it"
        )
    except (OSError, ValueError):
        pass
    return ""


def _open_usb(settings: CameraSettings) -> cv2.VideoCapture:
    os.environ.setdefault("OPENCV_VIDEOIO_V4L_SELECT_TIMEOUT", "2")
    path = f"/dev/video{settings.device}" if settings.device.isdigit() else settings.device
    if path == "usb" and not (path := next(iter(usb_cameras()), "")):
        raise DeviceError("no USB camera is plugged in")
    if not os.access(path, os.R_OK | os.W_OK):
        raise DeviceError(f"{path} " + ("needs the group video" if Path(path).exists() else "is not there"))
    capture = cv2.VideoCapture(path, cv2.CAP_V4L2)
    # Uncompressed, USB 2 carries under ten 720p pictures a second. A camera with no MJPEG keeps its format.
    capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
    capture.set(cv2.CAP_PROP_FRAME_WIDTH, settings.width)
    capture.set(cv2.CAP_PROP_FRAME_HEIGHT, settings.height)
    capture.set(cv2.CAP_PROP_FPS, settings.fps)
    return capture
