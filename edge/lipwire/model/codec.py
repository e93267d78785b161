"""Structs of arrays to bytes and back, as MessagePack. There is no pickle, so loading runs no code."""

from typing import Any, TypeVar

import msgspec
import numpy as np
from msgspec import Struct

T = TypeVar("T")
_DTYPES = {"<f2", "<f4", "<f8", "<i4", "<i8", "|u1"}


class _StoredArray(Struct, array_like=True):
    dtype: str
    shape: tuple[int, ...]
    data: bytes
    column_ranges: bytes | None = None  # float32 lows, then highs, that bytes 0 and 255 stand for


def encode(value: object, *, quantise: bool = False) -> bytes:
    """With `quantise`, a float32 matrix keeps one byte a number, spread over each column's range."""

    def store(array: Any) -> _StoredArray:
        if not (quantise and array.dtype == np.float32 and array.ndim == 2 and array.size):
            return _StoredArray(array.dtype.str, array.shape, array.tobytes())
        low, high = ranges = np.stack((array.min(axis=0), array.max(axis=0)))
        codes = np.rint(255 * (array - low) / np.where(high > low, high - low, 1)).astype(np.uint8)
        return _StoredArray(codes.dtype.str, array.shape, codes.tobytes(), ranges.tobytes())

    return msgspec.msgpack.encode(value, enc_hook=store)


def decode(content: bytes | memoryview, kind: type[T]) -> T:
    """Raises `msgspec.DecodeError` unless the content is a valid `kind`, with every number finite."""
    return msgspec.msgpack.decode(content, type=kind, dec_hook=_restore)


def _restore(_: type, value: object) -> Any:
    stored = msgspec.convert(value, _StoredArray)
    if stored.dtype not in _DTYPES:
        raise ValueError(f"unknown number type {stored.dtype!r}")
    array = np.frombuffer(stored.data, stored.dtype).reshape(stored.shape)
    if stored.column_ranges is not None:
        low, high = np.frombuffer(stored.column_ranges, "<f4").reshape(2, -1)
        share = array / np.float32(255)
        array = low * (1 - share) + high * share  # exact at both ends, so saving again changes nothing
    if not np.isfinite(array).all():
        raise ValueError("a parameter is not finite")
    return array
