"""Key files."""

import stat

import pytest

from lipwire import InputError
from lipwire.daemon.config import EventSettings
from lipwire.daemon.publisher import Publisher
from lipwire.service import keys
from publishers import free_endpoint
from support import lipwire


def test_keys_are_private_never_overwritten_and_never_listed_secret(tmp_path):
    assert lipwire("keys", "new", "ana", "--dir", tmp_path).returncode == 0
    secret = tmp_path / "ana.key_secret"
    assert stat.S_IMODE(secret.stat().st_mode) == 0o600
    for name, problem in [("ana", "exists"), ("../x", "cannot name")]:
        with pytest.raises(InputError, match=problem):
            keys.create(tmp_path, name)
    with pytest.raises(InputError, match="is secret"):
        keys.allow(secret, tmp_path / "clients")
    with pytest.raises(InputError, match="lists no client"):
        Publisher(EventSettings(free_endpoint(), str(secret), str(tmp_path / "clients")), "board")


@pytest.mark.parametrize("content", [b"", b"public-key", b'public-key = "short"', b"\xff" * 99])
def test_a_damaged_key_is_named(tmp_path, content):
    (tmp_path / "x.key").write_bytes(content)
    with pytest.raises(InputError, match=r"x\.key: is not a key file"):
        keys.read_public(tmp_path / "x.key")
