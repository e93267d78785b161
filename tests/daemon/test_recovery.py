"""Sources that are absent, die and freeze: each is reported within 2 s, and back in use within 3 s."""

import time
from contextlib import closing

import cv2
import numpy as np
import pytest
from msgspec.structs import replace

from cameras import Rtsp
from lipwire import VideoFrame, load_model, parts
from lipwire.devices.camera import Camera
from lipwire.devices.media import play
from lipwire.devices.settings import CameraSettings
from lipwire.model.file import save_model
from lipwire.service.control import Picture
from support import data_set


@pytest.fixture
def pictures(request):
    if getattr(request, "param", None) != "face":
        return [np.full((240, 320, 3), (200, 120, 40), np.uint8)]
    clip = min((data_set("grid") / "video").glob("*.mp4"))
    return [item.image for item in play(clip, audio=False) if isinstance(item, VideoFrame)]


@pytest.fixture
def watching_model(folder):
    """The builtin model, made to want a moving mouth."""
    if not parts.is_present(parts.Part.FACE_MESH):
        pytest.skip("needs the face parts; run `lipwire parts`")
    model = load_model("builtin")
    intents = {name: replace(intent, require_lips=True) for name, intent in model.grammar.intents.items()}
    save_model(
        replace(model, face=parts.face_parts(), grammar=replace(model.grammar, intents=intents)),
        folder / "m.lwm",
    )
    return folder / "m.lwm"


def test_a_real_microphone_that_is_absent_silent_killed_and_frozen(serve, pulse, spoken):
    talk = np.tile(np.fromfile(spoken, "<i2") / 32767, 60)
    daemon = serve("--mic", "testmic")
    assert "arecord" in daemon.expect("health", lambda health: health.mic.state == "down").mic.problem
    pulse.start()
    silent = daemon.expect("health", lambda health: health.mic.state == "silent")
    assert daemon.expect("health").mic.restarts == silent.mic.restarts
    pulse.say(talk)
    daemon.expect("command")

    pulse.kill()
    daemon.expect("health", lambda health: health.mic.state == "down" and not health.ok, within_s=2)
    pulse.start()
    pulse.say(talk)
    daemon.expect("command", within_s=3)

    pulse.freeze(True)
    daemon.expect("health", lambda health: health.mic.state == "down", within_s=2)
    time.sleep(1)
    pulse.freeze(False)
    daemon.expect("command", within_s=3)

    pulse.freeze(True)
    daemon.stop()


def test_a_camera_that_is_absent_killed_and_frozen(serve, camera, talking_mic):
    def becomes(state, within_s):
        return daemon.expect("health", lambda health: health.camera.state == state, within_s=within_s)

    daemon = serve("--mic", talking_mic, "--camera", camera.device)
    assert "hunter2" not in becomes("down", 30).camera.problem
    camera.start()
    becomes("ok", 3)
    daemon.expect("health", lambda health: 20 < health.camera.fps < 30)
    jpeg = np.frombuffer(daemon.ask(Picture()).picture.jpeg, np.uint8)
    np.testing.assert_allclose(cv2.imdecode(jpeg, cv2.IMREAD_COLOR)[9, 9], (200, 120, 40), atol=8)

    camera.kill()
    becomes("down", 2)
    camera.start()
    becomes("ok", 3)

    camera.freeze(True)
    becomes("down", 2)
    daemon.expect("command", within_s=3)  # the other stream carries on
    camera.freeze(False)
    becomes("ok", 3)

    camera.freeze(True)
    daemon.stop()
    assert "hunter2" not in daemon.log.read_text()


@pytest.mark.parametrize("pictures", ["face"], indirect=True)
def test_the_mouth_is_followed_again_after_each_fault_even_with_the_microphone_down(
    serve, camera, watching_model
):
    def face(in_view, within_s):
        return daemon.expect("health", lambda health: health.face_in_view == in_view, within_s=within_s)

    camera.start()
    daemon = serve(watching_model, "--mic", "command:false", "--camera", camera.device)
    assert face(True, 30).mic.state == "down"
    assert daemon.ask(Picture()).picture.mouth_box
    camera.kill()
    face(False, 2)
    camera.start()
    face(True, 3)
    camera.freeze(True)
    daemon.expect("health", lambda health: health.camera.state == "down", within_s=2)
    camera.freeze(False)
    face(True, 3)


def test_a_network_camera_with_seconds_between_key_frames(pictures, monkeypatch):
    monkeypatch.setattr(Rtsp, "frames_between_keys", 75)
    server = Rtsp(pictures)
    server.start()
    with closing(Camera(CameraSettings(server.device))) as camera:
        while not (camera.read() or camera.watch.restarts):
            time.sleep(0.05)
        assert camera.watch.restarts == 0
        server.kill()
