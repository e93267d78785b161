from pathlib import Path
from typing import Literal

import pytest
from msgspec import Struct

from lipwire.errors import InputError
from lipwire.toml_file import read_toml


class Device(Struct):
    name: str
    side: Literal["left", "right"] | None = None


class Config(Struct):
    model: Path | None = None
    mic: Device | None = None
    cameras: dict[str, Device] = {}
    spares: tuple[Device, ...] = ()


def read(tmp_path, content):
    (tmp_path / "c.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_toml(tmp_path / "c.toml", Config)


def test_a_file_from_notepad(tmp_path):
    config = read(tmp_path, '\ufeffmodel = "m.lwm"\r\n[mic]\r\nname = "마이크"\r\n')
    assert config == Config(Path("m.lwm"), Device("마이크"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('modle = "m"', "at the top: unknown key 'modle'. Did you mean 'model'"),
        ('[mic]\nName = "m"', "in 'mic': unknown key 'Name'. Did you mean 'name'"),
        ("[cameras.door]\nname = 0", "in 'cameras.door.name'.*in quotes"),
        ("[cameras.door]", "in 'cameras.door'.*`name`. Add it"),
        ('mic = {name = "m", side = "lft"}', "in 'mic.side'.*Did you mean 'left'"),
        ('[[spares]]\nname = "m"\nsid = "left"', "in 'spares.1': unknown key 'sid'"),
        ("model = 3", "in 'model'.*in quotes"),
        ("\nmodel = “m”", "line 2.*straight quotes"),
        ('model = "C:\\Users"', "single quotes"),
        ("[mic]\n[mic]", "each name once"),
        ('model = "m"'.encode("utf-16"), "line 1: is not UTF-8"),
        pytest.param("a = " + "[" * 100_000, "nested too deeply", id="deep array"),
        pytest.param("a" + '."b". c' * 100_000 + " = 1", "nested too deeply", id="deep key"),
        pytest.param("a = " + "1" * 100_000, "not valid TOML", id="long number"),
        pytest.param("#" * 3_000_000, "limit of 2 MB", id="large"),
    ],
)
def test_a_fault_is_named_with_its_cure(tmp_path, content, message):
    with pytest.raises(InputError, match=rf"c\.toml.*{message}"):
        read(tmp_path, content)


def test_a_folder_is_not_a_file(tmp_path):
    with pytest.raises(InputError, match="cannot be read"):
        read_toml(tmp_path, Config)
