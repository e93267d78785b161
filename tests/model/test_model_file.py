import hashlib
import struct

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lipwire import InputError, Recognizer, load_model
from lipwire.bundled import BUILTIN_MODEL, DEMO_CLIP
from lipwire.devices.media import read_audio
from lipwire.model.file import dump_model, parse_model
from support import fuzzed, lipwire

CONTENT = BUILTIN_MODEL.read_bytes()
HEADER_BYTES = 44
SPEECH = read_audio(DEMO_CLIP)[:40_000]


def signed(body):
    return CONTENT[:12] + hashlib.sha256(body).digest() + body


def test_saving_again_changes_nothing():
    saved = dump_model(load_model("builtin"))
    assert dump_model(parse_model(saved)) == saved


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "cannot be read"),
        (b"", "is empty"),
        (DEMO_CLIP.read_bytes()[:999], "is not a lipwire model"),
        (CONTENT[:-1], "damaged or cut short"),
        (CONTENT[:5000] + bytes([CONTENT[5000] ^ 1]) + CONTENT[5001:], "damaged or cut short"),
        (CONTENT[:8] + struct.pack("<I", 3) + CONTENT[12:], "Upgrade lipwire"),
        (signed(b"\x91" * 100_000), "is not a valid model"),
    ],
    ids=["missing", "empty", "other kind", "cut", "flipped", "newer", "nested"],
)
def test_a_bad_model_gets_one_message(tmp_path, content, message):
    if content is not None:
        (tmp_path / "m.lwm").write_bytes(content)
    done = lipwire("recognize", tmp_path / "m.lwm", DEMO_CLIP)
    assert (done.returncode, done.stdout) == (2, "")
    [line] = done.stderr.splitlines()
    assert "m.lwm" in line
    assert message in line


def places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from places(value[key], (*path, key))


PLACES = list(places(msgspec.msgpack.decode(CONTENT[HEADER_BYTES:])))[1:]
ODD_VALUES = [
    None,
    0,
    -1,
    1,
    2**40,
    1e300,
    float("nan"),
    "",
    "<f2",
    "<i4",
    b"",
    b"\xff" * 8,
    [],
    [0],
    [2**31] * 2,
    {},
]


@fuzzed
@given(st.sampled_from(PLACES), st.sampled_from(ODD_VALUES))
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_any_content_with_a_good_checksum_is_refused_or_runs(place, value):
    tree = holder = msgspec.msgpack.decode(CONTENT[HEADER_BYTES:])
    for key in place[:-1]:
        holder = holder[key]
    holder[place[-1]] = value
    try:
        recognizer = Recognizer(parse_model(signed(msgspec.msgpack.encode(tree))))
    except InputError:
        return
    assert all(np.isfinite(event.decided_s) for event in recognizer.stream().feed(SPEECH))
