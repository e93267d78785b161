import json
import socket
from types import SimpleNamespace

import numpy as np
import pytest

from lipwire import parts
from lipwire.daemon.config import load_config
from lipwire.deploy import checks
from lipwire.deploy.doctor import examine
from lipwire.events import DeviceHealth
from support import lipwire

NOISE = np.random.default_rng(0).normal(size=16_000)


def findings_of(result):
    return {finding["check"]: finding for finding in map(json.loads, result.stdout.splitlines())}


def test_a_sound_board_passes(folder, talking_mic):
    result = lipwire("doctor", "--mic", talking_mic, "--bind", f"ipc://{folder}/events", "--seconds", 1)
    statuses = {check: finding["status"] for check, finding in findings_of(result).items()}
    assert statuses == dict.fromkeys(["system", "model", "port", "microphone", "headroom"], "ok") | {
        "camera": "skip"
    }
    assert result.returncode == 0


def test_each_fault_has_its_cure(folder):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        bind = f"tcp://127.0.0.1:{taken.getsockname()[1]}"
        result = lipwire("doctor", __file__, "--mic", "command:echo unplugged >&2", "--bind", bind)
    failed = {check: finding for check, finding in findings_of(result).items() if finding["status"] == "fail"}
    assert (result.returncode, list(failed)) == (1, ["model", "port", "microphone"])
    assert all(finding["fix"] for finding in failed.values())
    assert "unplugged" in failed["microphone"]["detail"]


def test_a_camera_with_nobody_in_view(folder, talking_mic):
    if not parts.is_present(parts.Part.FACE_MESH):
        pytest.skip("needs the face parts; run `lipwire parts`")
    config = load_config(mic=talking_mic, camera="ribbon", bind=f"ipc://{folder}/events")
    findings = {finding.check: finding for finding in examine(config, 1)}
    assert (findings["camera"].status, findings["mouth"].status) == ("ok", "warn")


def test_a_running_daemon_is_asked_and_left_alone(serve, talking_mic):
    daemon = serve("--mic", talking_mic)
    daemon.expect("command")
    findings = {finding.check: finding for finding in examine(load_config(bind=daemon.endpoint), 1)}
    assert "in use by the daemon" in findings["port"].detail
    assert findings["microphone"].status == "ok"
    daemon.expect("command")


@pytest.mark.parametrize(
    ("name", "gain", "status", "words"),
    [
        ("default", 0.05, "ok", "level -26"),
        ("default", 0.5, "warn", "clip"),
        ("default", 1e-4, "warn", "very quiet"),
        ("default", 0, "fail", "only zeros"),
        ("hw:1,0", 0.05, "warn", "change between boots"),
    ],
)
def test_microphone_levels(name, gain, status, words):
    finding = checks.judge_microphone(name, DeviceHealth(state="ok"), (gain * NOISE).clip(-1, 1))
    assert finding.status == status
    assert words in f"{finding.detail} {finding.fix}"


@pytest.mark.parametrize(("width", "quality", "status"), [(90, 1, "ok"), (30, 1, "warn"), (90, 0, "warn")])
def test_mouth_size_and_clarity(width, quality, status):
    assert checks.judge_mouth([SimpleNamespace(box=(0, 0, width, 20), quality=quality)]).status == status


def test_headroom():
    loads = [(0.1, 0.1), (0.8, 0.1), (1.2, 0.1), (0.1, 3)]
    assert [checks.judge_headroom(*load, 2).status for load in loads] == ["ok", "warn", "fail", "fail"]
