"""Arrays and names as JSON values, and fingerprints of what JSON cannot hold."""

from __future__ import annotations

import base64
import hashlib
import json
import math
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from bayes_gbs._support.text import quoted

MAX_ARRAY_BYTES = 2**31
#: An array of more bytes than this is deflated only if a sample of it shrinks to this share.
_LARGE = 2**24
_WORTH_DEFLATING = 0.8
_DTYPES = ("|b1", "|i1", "|u1", "<i2", "<u2", "<i4", "<u4", "<i8", "<f4", "<f8")


def pack(array: np.ndarray) -> dict[str, Any]:
    """A numeric array, exactly, as deflated little-endian bytes in base 64."""
    array = np.ascontiguousarray(array, dtype=array.dtype.newbyteorder("<"))
    raw = array.reshape(-1).view(np.uint8)
    data = base64.b64encode(zlib.compress(raw.data, _level(raw))).decode()
    return {"dtype": array.dtype.str, "shape": list(array.shape), "data": data}


def _level(raw: np.ndarray) -> int:
    """zlib's level: 1, or 0 for large data that hardly shrink, such as embeddings, which are slow to deflate."""
    if len(raw) <= _LARGE:
        return 1
    sample = np.concatenate([part[: 2**14] for part in np.array_split(raw, 16)])
    return int(len(zlib.compress(sample.data, 1)) < _WORTH_DEFLATING * len(sample))


def unpack(packed: dict[str, Any]) -> np.ndarray:
    """The inverse of `pack`. It never inflates more than the stated shape holds."""
    if packed["dtype"] not in _DTYPES:
        raise ValueError(f"an array has the unknown type {quoted(packed['dtype'])}")
    shape = [int(length) for length in packed["shape"]]
    size = math.prod(shape) * np.dtype(packed["dtype"]).itemsize
    if min(shape, default=0) < 0 or size > MAX_ARRAY_BYTES:
        raise ValueError(f"an array claims the shape {quoted(shape)}; the limit is 2 GB")
    inflater = zlib.decompressobj()
    try:
        data = inflater.decompress(base64.b64decode(packed["data"]), size + 1)
    except (zlib.error, ValueError):
        data = b""
    if len(data) != size or not inflater.eof:
        raise ValueError("an array is damaged")
    return np.frombuffer(data, dtype=packed["dtype"]).reshape(shape).copy()


def to_plain(name: Any) -> Any:
    """A name as JSON holds it: text, a number, a truth value or a tuple of those."""
    if isinstance(name, np.generic):
        name = name.item()
    if isinstance(name, tuple):
        return [to_plain(part) for part in name]
    if isinstance(name, str | int) or (isinstance(name, float) and math.isfinite(name)):
        return name
    raise TypeError(f"the name {quoted(name)} cannot be saved; use text, numbers or tuples of them")


def from_plain(value: Any) -> Any:
    """The inverse of `to_plain`."""
    if value is None or isinstance(value, dict):
        raise ValueError(f"{quoted(value)} is not a name")
    return tuple(from_plain(part) for part in value) if isinstance(value, list) else value


def digest(value: Any) -> str:
    """A hash of a JSON value."""
    return hashlib.sha256(json.dumps(value, default=str).encode()).hexdigest()


def names_digest(names: Sequence[Any]) -> str:
    return f"{len(names)} numbered" if isinstance(names, range) else digest([str(name) for name in names])


def checksum(values: np.ndarray) -> float:
    """A number that moves with any of ``values``, but only slightly with their rounding.

    It is a weighted sum. The weights never repeat, so that values which change places move it too.
    """
    flat = values.ravel()
    return float(flat @ (2 + np.cos(np.arange(len(flat), dtype=float) ** 1.5)))


def differences(now: dict[str, Any], then: dict[str, Any]) -> list[str]:
    """The parts in which two fingerprints disagree; a `checksum` may differ by rounding."""

    def same(one: Any, other: Any) -> bool:
        if isinstance(one, float) and isinstance(other, float):
            return math.isclose(one, other, rel_tol=1e-11)
        return one == other

    return [part for part in now if not same(now[part], then[part])]
