"""Cells that name picture files."""

from __future__ import annotations

import re

from bayes_gbs._support import notation

#: With the formats of phones and cameras, which a page cannot show but must not take for text.
_EXTENSION = (
    r"\.(?:jpe?g|jfif|png|gif|webp|svg|bmp|tiff?|hei[cf]|avif|jxl|jp2|psd|eps|dng|cr[23]|nef|arw|orf|raf|rw2)"
)
_PICTURE = re.compile(rf".+{_EXTENSION}(?:[?#]\S*)?", re.IGNORECASE)
mentions_a_picture = re.compile(_EXTENSION, re.IGNORECASE).search
_FILE = re.compile(r".+\.\w{2,5}(?:[?#]\S*)?")
_LIST_MARK = re.compile(rf"({_EXTENSION})\s*[,;\n]", re.IGNORECASE)


def picture_files(cell: str) -> list[str]:
    """The files that a cell of pictures names, with bars between them or, after an extension, commas."""
    files = []
    for part in notation.alternatives(cell):
        listed = notation.alternatives(_LIST_MARK.sub(r"\1|", part))
        files += listed if all(map(_FILE.fullmatch, listed)) else [part]
    return [file for file in files if not notation.is_gap(file) and notation.key(file) not in ("no", "none")]


def names_a_picture(cell: str) -> bool:
    """Whether any part of a cell is the name or the address of a picture file."""
    return bool(mentions_a_picture(cell)) and any(map(_PICTURE.fullmatch, picture_files(cell)))
