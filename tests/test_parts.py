import hashlib
import json
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from lipwire import parts
from lipwire.errors import InputError
from lipwire.parts import Part
from support import lipwire

CONTENT = b"a stand-in for the mesh"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("LIPWIRE_PARTS", str(tmp_path / "parts"))
    return tmp_path / "parts"


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The file that a loopback server offers as the mesh."""
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    source = parts._SOURCES[Part.FACE_MESH]._replace(
        origin=f"http://127.0.0.1:{server.server_port}/mesh", sha256=hashlib.sha256(CONTENT).hexdigest()
    )
    monkeypatch.setitem(parts._SOURCES, Part.FACE_MESH, source)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield tmp_path / "mesh"
    server.shutdown()
    server.server_close()


def test_a_part_is_downloaded_once_and_again_if_damaged(served):
    served.write_bytes(CONTENT)
    parts.fetch(Part.FACE_MESH).write_bytes(b"damaged")
    assert not parts.is_present(Part.FACE_MESH)
    assert parts.fetch(Part.FACE_MESH).read_bytes() == CONTENT
    served.unlink()
    assert parts.fetch(Part.FACE_MESH).read_bytes() == CONTENT


@pytest.mark.parametrize("answer", [None, b"<html>Sign in to the hotel's network</html>"])
def test_a_failed_download_names_the_way_out_and_keeps_nothing(served, folder, answer):
    if answer:
        served.write_bytes(answer)
    with pytest.raises(InputError, match=r"mediapipe==0\.10\.21.*lipwire parts add"):
        parts.fetch(Part.FACE_MESH)
    assert not folder.exists()


def test_a_part_is_known_by_its_content_in_a_file_or_a_wheel(served, tmp_path):
    served.write_bytes(CONTENT)
    assert parts.add(served) == [Part.FACE_MESH]
    parts.location(Part.FACE_MESH).unlink()
    with zipfile.ZipFile(tmp_path / "some.whl", "w") as wheel:
        wheel.writestr("modules/face_landmark.tflite", CONTENT)
        wheel.writestr("modules/face_detection_short_range.tflite", b"another release")
    assert parts.add(tmp_path / "some.whl") == [Part.FACE_MESH]
    assert parts.is_present(Part.FACE_MESH)
    assert not parts.is_present(Part.FACE_DETECTOR)


@pytest.mark.parametrize("name", ["missing", "notes.txt", "."])
def test_adding_something_else_is_refused(tmp_path, name):
    (tmp_path / "notes.txt").write_text("not a part")
    done = lipwire("parts", "add", tmp_path / name)
    assert done.returncode == 2
    assert done.stderr.startswith(f"lipwire: {tmp_path / name}: ")


def test_listing_without_downloading():
    listed = [json.loads(line) for line in lipwire("parts", "--no-download").stdout.splitlines()]
    assert {row["part"]: row["present"] for row in listed} == dict.fromkeys(Part, False)
