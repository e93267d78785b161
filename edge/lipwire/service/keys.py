"""CURVE keys, kept in ZeroMQ's certificate files: NAME.key to hand out, and NAME.key_secret to keep."""

import os
import re
import tempfile
from pathlib import Path

import zmq.auth

from lipwire.errors import InputError

_LARGEST_BYTES = 16_384  # a certificate is 400 bytes
_Z85_KEY = re.compile(rb"[0-9a-zA-Z.\-:+=^!/*?&<>()\[\]{}@%$#]{40}")


def create(folder: Path, name: str) -> tuple[Path, Path]:
    """Make a key pair, and return its public file and its secret one."""
    if not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise InputError(f"{name!r} cannot name a key. Use up to 64 letters, digits, dots and dashes.")
    public, secret = folder / f"{name}.key", folder / f"{name}.key_secret"
    if public.exists() or secret.exists():
        raise InputError(f"{secret}: that key exists. Choose another name, or delete both of its files.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # pyzmq writes the secret for all to read, so it is made where nobody else can look.
        with tempfile.TemporaryDirectory(dir=folder) as private:
            new_public, new_secret = map(Path, zmq.auth.create_certificates(private, name))
            new_secret.chmod(0o600)
            new_secret.rename(secret)
            new_public.rename(public)
    except OSError as error:
        raise InputError(f"{folder}: cannot be written ({error.strerror}). Choose another place.") from error
    return public, secret


def read_public(path: Path) -> bytes:
    return _read(path)[0]


def read_pair(path: Path) -> tuple[bytes, bytes]:
    """The public key and the secret one."""
    public, secret = _read(path)
    if secret is None:
        raise InputError(f"{path}: holds no secret key. Give the .key_secret file made with it.")
    return public, secret


def _read(path: Path) -> tuple[bytes, bytes | None]:
    cure = "Give a file made by `lipwire keys new`."
    try:
        if not path.is_file() or path.stat().st_size > _LARGEST_BYTES:
            raise ValueError
        public, secret = zmq.auth.load_certificate(os.fspath(path))
        if not all(_Z85_KEY.fullmatch(key) for key in (public, secret or public)):
            raise ValueError
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check its owner and mode.") from error
    except (ValueError, IndexError) as error:
        problem = "is not a key file" if path.exists() else "does not exist"
        raise InputError(f"{path}: {problem}. {cure}") from error
    return public, secret
