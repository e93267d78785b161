"""The .lwm file: a signature, a format version, a SHA-256 of the rest, and the model as MessagePack."""

import hashlib
import stat
import struct
from pathlib import Path

import msgspec

from lipwire.bundled import BUILTIN_MODEL
from lipwire.errors import InputError
from lipwire.files import write_atomically
from lipwire.model import codec
from lipwire.model.migration import from_format_1
from lipwire.model.schema import Model

FORMAT_VERSION = 2
LARGEST_BYTES = 128 << 20  # ten times a model with every pretrained part
_SIGNATURE = b"\x89LWM\r\n\x1a\n"  # as in PNG, a transfer in text mode shows at once
_CURE = "Give a .lwm file made by `lipwire export`, or `builtin`."
_HEADER = struct.Struct("<8sI32s")


def dump_model(model: Model, *, quantise: bool = True) -> bytes:
    body = codec.encode(model, quantise=quantise)
    return _HEADER.pack(_SIGNATURE, FORMAT_VERSION, hashlib.sha256(body).digest()) + body


def parse_model(content: bytes, name: str = "the model") -> Model:
    if len(content) < _HEADER.size or not content.startswith(_SIGNATURE):
        problem = "is not a lipwire model" if content else "is empty"
        raise InputError(f"{name}: {problem}. {_CURE}")
    _, version, digest = _HEADER.unpack_from(content)
    if version > FORMAT_VERSION:
        raise InputError(f"{name}: has model format {version}, newer than {FORMAT_VERSION}. Upgrade lipwire.")
    body = memoryview(content)[_HEADER.size :]
    if not version or hashlib.sha256(body).digest() != digest:
        raise InputError(f"{name}: is damaged or cut short (wrong checksum). Copy or export it again.")
    try:
        return codec.decode(from_format_1(body) if version == 1 else body, Model)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"{name}: is not a valid model ({error}). Export it again.") from error


def save_model(model: Model, path: Path, *, quantise: bool = True) -> None:
    content = dump_model(model, quantise=quantise)
    parse_model(content, str(path))  # never replace a good file by one that would not load
    write_atomically(path, content)


def load_model(source: str | Path) -> Model:
    """Read a model file, or the one named `builtin`."""
    path = BUILTIN_MODEL if str(source) == "builtin" else Path(source)
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise InputError(f"{path}: is not a file. {_CURE}")
        if status.st_size > LARGEST_BYTES:
            raise InputError(f"{path}: is over {LARGEST_BYTES >> 20} MB, so not a lipwire model. {_CURE}")
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). {_CURE}") from error
    return parse_model(content, str(path))
