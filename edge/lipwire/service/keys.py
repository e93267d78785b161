"""CURVE keys, kept in ZeroMQ's certificate files: NAME.key to hand out, and NAME.key_secret to keep."""

import re
import tempfile
from contextlib import suppress
from pathlib import Path

from lipwire.errors import InputError
from lipwire.files import make_folder, write_atomically
from lipwire.text import quoted, suggestion

_LARGEST_BYTES = 16_384  # a certificate is 400 bytes
_REVOKED = "revoked.txt"
_Z85_KEY = re.compile(rb"[0-9a-zA-Z.\-:+=^!/*?&<>()\[\]{}@%$#]{40}")


def create(folder: Path, name: str) -> tuple[Path, Path]:
    """Make a key pair, and return its public file and its secret one."""
    import zmq.auth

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


def listed(folder: Path) -> list[Path]:
    """The public key files in a folder."""
    return sorted(folder.glob("*.key"))


def clients(folder: Path) -> dict[Path, bytes]:
    """Each listed file's key. A folder that would admit nobody is a mistake."""
    if not (paths := listed(folder)):
        raise InputError(f"{folder}: lists no client. Add one with `lipwire keys allow CLIENT.key`.")
    return {path: read_public(path) for path in paths}


def allow(key: Path, folder: Path) -> Path:
    """List a client's public key in `folder`."""
    public, secret = _read(key)
    if secret:
        raise InputError(f"{key}: is secret, and belongs on the client alone. Give its .key file.")
    target = folder / f"{key.stem}.key"
    if target.exists() and read_public(target) != public:
        raise InputError(f"{target}: is another client's key. Revoke that first, or rename {key.name}.")
    make_folder(folder)
    write_atomically(target, key.read_bytes())
    return target


def revoke(name: str, folder: Path) -> None:
    paths = {path.stem: path for path in listed(folder)}
    if (path := paths.get(name.removesuffix(".key"))) is None:
        raise InputError(f"{folder}: lists no {quoted(name)}. {suggestion(name, paths)}")
    try:
        with suppress(InputError, OSError):  # neither a damaged file nor a full disk may keep a client in
            key = read_public(path)
            with (folder / _REVOKED).open("ab") as record:
                record.write(key + b"\n")
        path.unlink()
    except OSError as error:
        raise InputError(f"{path}: cannot be removed ({error.strerror}). Try with sudo.") from error


def revoked(folder: Path) -> set[str]:
    """Every key that was ever revoked there. Only the listed keys decide who is admitted."""
    record = folder / _REVOKED
    return set(record.read_text(errors="replace").split()) if record.exists() else set()


def read_public(path: Path) -> bytes:
    return _read(path)[0]


def read_pair(path: Path) -> tuple[bytes, bytes]:
    """The public key and the secret one."""
    public, secret = _read(path)
    if secret is None:
        raise InputError(f"{path}: holds no secret key. Give the .key_secret file made with it.")
    return public, secret


def _read(path: Path) -> tuple[bytes, bytes | None]:
    import zmq.auth  # brings in asyncio, which a client without keys has no use for

    cure = "Give a file made by `lipwire keys new`."
    try:
        if not path.is_file() or path.stat().st_size > _LARGEST_BYTES:
            raise ValueError
        public, secret = zmq.auth.load_certificate(path)
        if not all(_Z85_KEY.fullmatch(key) for key in (public, secret or public)):
            raise ValueError
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check its owner and mode.") from error
    except (ValueError, IndexError) as error:
        problem = "is not a key file" if path.exists() else "does not exist"
        raise InputError(f"{path}: {problem}. {cure}") from error
    return public, secret
