"""What is asked of each kind of camera, and how its pictures are read."""

import ssl
import subprocess
import time
from contextlib import closing
from unittest.mock import MagicMock

import certifi
import cv2
import numpy as np
import pytest

from cameras import Mjpeg
from lipwire.devices.camera import Camera
from lipwire.devices.child import DeviceError
from lipwire.devices.pictures import open_pictures
from lipwire.devices.settings import CameraSettings
from support import program


def first_picture(device, **settings):
    with closing(open_pictures(CameraSettings(device, **settings))) as pictures:
        return next(picture for picture in pictures if picture is not None)


def test_a_ribbon_camera_keeps_its_shadows_and_highlights(folder):
    ramp = np.tile(np.arange(640) * 255 // 639, (480, 1)).astype(np.uint8)
    (folder / "film.yuv").write_bytes(ramp.tobytes() + b"\x80" * (ramp.size // 2))
    np.testing.assert_allclose(first_picture("ribbon")[..., 1].astype(int), ramp, atol=1)


def test_a_usb_camera_is_asked_for_mjpeg_before_its_size(monkeypatch):
    capture = MagicMock()
    capture.read.return_value = True, np.ones((2, 2, 3), np.uint8)
    monkeypatch.setattr(cv2, "VideoCapture", lambda *_: capture)
    first_picture("/dev/null")
    assert capture.set.call_args_list[0].args == (cv2.CAP_PROP_FOURCC, int.from_bytes(b"MJPG", "little"))


def test_a_camera_that_sends_zero_bytes_is_not_ok():
    zeros = "command:while head -c 18432 /dev/zero; do sleep 0.04; done"
    with closing(Camera(CameraSettings(zeros, width=128, height=96))) as camera:
        deadline_s = time.monotonic() + 10
        while camera.watch.state(time.monotonic())[0] != "silent":
            assert time.monotonic() < deadline_s
            time.sleep(0.05)


@pytest.fixture
def private_camera(tmp_path):
    """Its address, and the certificate with which it signed itself."""
    key, certificate = tmp_path / "key.pem", tmp_path / "ana's; own.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=camera"
    options = ["-addext", "subjectAltName=DNS:localhost", "-keyout", key, "-out", certificate]
    subprocess.run([program("openssl"), *request.split(), *options], check=True, capture_output=True)
    camera = Mjpeg([np.full((96, 128, 3), 90, np.uint8)])
    camera.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    camera.tls.load_cert_chain(certificate, key)
    camera.start()
    yield camera.device.replace("http:", "https:").replace("127.0.0.1", "localhost"), str(certificate)
    camera.kill()


def test_a_privately_signed_camera_opens_with_its_certificate(private_camera):
    device, certificate = private_camera
    assert first_picture(device, ca_file=certificate).shape == (96, 128, 3)


def test_a_refused_certificate_is_named_as_the_cause(private_camera):
    device, _ = private_camera
    with pytest.raises(DeviceError, match=r"self.signed certificate.*ca_file") as refusal:
        first_picture(device, ca_file=certifi.where())
    assert "hunter2" not in str(refusal.value)
    with pytest.raises(DeviceError, match=r"missing\.pem holds no PEM"):
        first_picture(device, ca_file="missing.pem")
