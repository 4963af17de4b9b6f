"""JSON with arrays in it, as one run of base 64, which no text can break out of. ``web/engine/unpack.js`` reads it.

Deflated, it holds the length of the JSON in 4 bytes, the JSON, and the arrays. An array is little-endian, with all its
first bytes before all its second ones: bytes in like places are alike, and so deflate better.
"""

from __future__ import annotations

import base64
import json
import zlib
from typing import Any

import numpy as np


def packed(content: Any) -> str:
    arrays = bytearray()

    def stored(value: np.ndarray | np.generic) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        kind = value.dtype if value.dtype.kind == "f" else np.min_scalar_type(int(value.max(initial=0)))
        flat = np.ascontiguousarray(value, kind.newbyteorder("<")).reshape(-1, 1)
        start = len(arrays)
        arrays.extend(flat.view(np.uint8).T.tobytes())
        return {"$array": kind.name, "start": start, "length": len(flat)}

    text = json.dumps(content, default=stored, allow_nan=False, separators=(",", ":")).encode()
    return base64.b64encode(zlib.compress(len(text).to_bytes(4, "little") + text + arrays)).decode()
