"""The configuration and the control socket's requests: right when good, and one clear refusal when not."""

import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lipwire import InputError
from lipwire.daemon.config import load_config
from lipwire.daemon.sockets import answer
from lipwire.deploy.installation import FIRMWARE
from lipwire.service import control
from support import fuzzed

PROFILES = sorted((FIRMWARE / "boards").glob("*.toml"))
KEYS = [
    "name",
    "model",
    "control",
    "mic.device",
    "mic.channel",
    "mic.gain_db",
    "camera.device",
    "camera.width",
]
KEYS += [
    "camera.offset_s",
    "events.bind",
    "events.secret_key",
    "events.client_keys",
    "events.max_late_s",
    "mic",
]
TEXTS = st.builds(
    str.__add__, st.sampled_from(["", "tcp://", "ipc://", "command:", "~", "rtsp://"]), st.text()
)
VALUES = st.recursive(st.one_of(TEXTS, st.integers(), st.floats(), st.booleans()), st.lists, max_leaves=4)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("config") / "board.toml"


def load(path, text, **overrides):
    path.write_text(text)
    return load_config(path, **overrides)


def test_there_is_a_valid_profile_for_each_board():
    assert [path.stem for path in PROFILES] == ["pi4", "pi5", "zero2w"]
    assert all(load_config(path, camera="ribbon").events.bind.startswith("tcp://127.") for path in PROFILES)


def test_paths_start_at_the_file_and_the_command_line_wins(path):
    text = 'model = "m.lwm"\n[mic]\ndevice = "a"\ngain_db = 6\n[events]\nbind = "ipc://events"'
    config = load(path, text, mic="b")
    assert (config.model, config.events.bind) == (f"{path.parent}/m.lwm", f"ipc://{path.parent}/events")
    assert (config.mic.device, config.mic.gain_db) == ("b", 6)
    assert load(path, text, model="other.lwm").model == "other.lwm"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[mic]\nchanel = 1", "Did you mean 'channel'"),
        ("[camara]", "Did you mean 'camera'"),
        ("[camera]\nfps = 1000", "camera.fps"),
        ('[camera]\ndevice = "ribbon"\nwidth = 320', "multiple of 128"),
        ('[camera]\ndevice = "clip.mp4"', "--replay"),
        ('[events]\nbind = "5556"', "not an endpoint"),
        ('[events]\nbind = "tcp://*:5556"', "lipwire keys"),
        ('[events]\nsecret_key = "k"', "both or neither"),
    ],
)
def test_a_mistake_is_named_with_its_file(path, text, message):
    with pytest.raises(InputError, match=f"board.toml: .*{message}"):
        load(path, text)


def test_a_cameras_password_is_never_shown(path):
    config = load(path, "", camera="rtsp://admin:p@ss@127.0.0.1/live?token=secret")
    assert config.camera.label == "rtsp://127.0.0.1/live"


@fuzzed
@given(st.dictionaries(st.sampled_from(KEYS), VALUES, max_size=3))
def test_any_settings_are_read_or_refused(path, table):
    with suppress(InputError):
        config = load(path, "\n".join(f"{k} = {json.dumps(v, ensure_ascii=False)}" for k, v in table.items()))
        assert config.events.bind.startswith(("tcp://", "ipc://"))


@fuzzed
@given(st.integers(0, 1200), st.integers(0, 40), st.binary(max_size=8))
def test_a_damaged_profile_is_read_or_refused(path, at, cut, patch):
    whole = PROFILES[0].read_bytes()
    path.write_bytes(whole[:at] + patch + whole[at + cut :])
    try:
        assert load_config(path).camera.width % 2 == 0
    except InputError as error:
        assert str(error).startswith(str(path))


REQUESTS = st.fixed_dictionaries(
    {"do": st.sampled_from(["status", "mute", "reload", "picture", "exit"])},
    optional={"seconds": VALUES, "model": VALUES},
)


@fuzzed
@given(
    st.one_of(st.binary(), REQUESTS.map(lambda request: json.dumps(request).encode()), st.just(b"[" * 8000))
)
def test_any_request_gets_a_reply(message):
    obeyed = []
    reply = json.loads(answer(message, lambda request: obeyed.append(request) or control.Reply(True)))
    assert reply["ok"] == bool(obeyed)
    for request in obeyed:
        assert 0 < (getattr(request, "seconds", None) or 1) <= control.LONGEST_MUTE_S
