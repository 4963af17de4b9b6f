"""A key's pictures: those in its folder go into the page, and those on the web stay addresses."""

from __future__ import annotations

import base64
import io
import re
import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np
from PIL import Image, ImageOps

from bayes_gbs._jobs.identification.keys.key import Picture
from bayes_gbs._support.notation import key
from bayes_gbs._support.progress import progress
from bayes_gbs._support.text import counted, listing

#: The most bytes of all the pictures as the page holds them, and of one file.
MAX_BYTES, MAX_FILE_BYTES = 15 * 10**6, 100 * 10**6
#: The longer side of a picture, in pixels: the first of these at which all fit.
SIDES = (1200, 900, 640, 480, 320, 200)
#: A note names this many of the pictures that are left out. A key that came without its folder has hundreds.
MOST_NAMED = 20

_REMOTE = re.compile(r"https?://[^\s/\\]", re.IGNORECASE)
#: A path that held only on the machine where the key was written.
_FOREIGN = re.compile(r"[/\\]|\w+:|\.\.")
#: Pillow would hand some others to outside programs.
_FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "BMP", "TIFF")
#: Where a relative name is looked for. DELTA's programs look in "images".
_FOLDERS = ("", "images")
#: The number of that tag in a TIFF file.
_BITS_PER_SAMPLE = 258
#: What bears on how an SVG file looks. The attribute "content" is where draw.io keeps a diagram's source.
_DRAWN_TAG = re.compile(
    r"\{http://www.w3.org/(2000/svg|1999/xhtml|1998/Math/MathML)\}(?!(metadata|title|desc)$)"
)
_DRAWN_ATTRIBUTE = re.compile(
    r"(?!content$|data-)\w|\{http://www.w3.org/(1999/xlink\}href|XML/1998/namespace\}space)"
)
_EMPTY_TAG = "{http://www.w3.org/2000/svg}metadata"


class Album:
    """Collects the pictures that a page shows. ``folders`` hold the local ones; with none, it takes no picture at all.

    A key may come from anyone, and its page may be published. So nothing outside these folders is read.
    """

    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = [folder.resolve() for folder in folders]
        self._places: dict[str | Path, int] = {}
        self._missing: dict[str, None] = {}
        self._listings: dict[Path, dict[str, Path]] = {}

    def add(self, picture: Picture) -> int | None:
        """The picture's place among the `addresses`; None if it cannot be shown."""
        if not self._folders:
            return None
        source = picture.source
        if (found := source if _REMOTE.match(source) else self._find(picture)) is None:
            self._missing[source] = None
            return None
        return self._places.setdefault(found, len(self._places))

    @property
    def files(self) -> list[Path]:
        return [source for source in self._places if isinstance(source, Path)]

    def addresses(self) -> tuple[list[str | None], list[str]]:
        """The address of each picture, or None for a file that holds none; and notes."""
        side, embedded = next(filter(None, map(self._embedded, SIDES)), (0, None))
        if embedded is None:
            raise ValueError(
                f"{counted(len(self.files), 'picture')} take over {MAX_BYTES // 10**6} MB, the limit, even at "
                f"{SIDES[-1]} pixels; leave some out of the folder, or all with --no-pictures"
            )
        notes = []
        if side < SIDES[0]:
            notes.append(f"Pictures are reduced to {side} pixels, to fit in {MAX_BYTES // 10**6} MB.")
        if self._missing:
            notes.append(
                f"Left out {counted(len(self._missing), 'picture')}, found neither in the key's folder nor at an "
                f"http or https address: {listing(list(self._missing), MOST_NAMED)}. --pictures names another folder."
            )
        if damaged := [file.name for file, address in embedded.items() if address is None]:
            notes.append(
                "Left out what is too large, or no picture in JPEG, PNG, GIF, WebP, BMP, TIFF or SVG: "
                f"{listing(damaged, MOST_NAMED)}. Save each as a JPEG or PNG."
            )
        return [embedded[source] if isinstance(source, Path) else source for source in self._places], notes

    def _embedded(self, side: int) -> tuple[int, dict[Path, str | None]] | None:
        """The side, and each file's data address at that size; None as soon as they prove too large."""
        found, size = {}, 0
        with warnings.catch_warnings(action="ignore"), ThreadPoolExecutor(4) as threads:
            made = zip(self.files, threads.map(partial(_data_address, side=side), self.files), strict=True)
            for file, address in progress(made, f"pictures at {side} pixels", len(self.files)):
                found[file] = address
                size = size + len(address or "")
                if size > MAX_BYTES:
                    threads.shutdown(cancel_futures=True)
                    return None
        return side, found

    def _find(self, picture: Picture) -> Path | None:
        """The file that a picture names, if any. Keys written on Windows have backslashes and any letter case.

        A relative path keeps its folders, but for those that lead to a root: "1.jpg" is not "owl/1.jpg". The
        folder of the file that names it comes first.
        """
        beside = picture.folder and picture.folder.resolve()
        for root in sorted(self._folders, key=lambda path: path != beside):
            for name in dict.fromkeys((picture.source, unquote(picture.source))):
                parts = [part for part in re.split(r"[/\\]", name) if part not in ("", ".")]
                for start in range(len(parts)):
                    if start and not _FOREIGN.match(name) and key(parts[start - 1]) != key(root.name):
                        continue
                    for folder in _FOLDERS:
                        file = self._within(root, [folder, *parts[start:]] if folder else parts[start:])
                        if file is not None and any(map(file.is_relative_to, self._folders)):
                            return file
        return None

    def _within(self, path: Path, parts: list[str]) -> Path | None:
        for part in parts:
            if path not in self._listings:
                entries = sorted(path.iterdir()) if path.is_dir() else []
                self._listings[path] = {key(entry.name): entry for entry in entries} | {
                    entry.name: entry for entry in entries
                }
            if (found := self._listings[path].get(part) or self._listings[path].get(key(part))) is None:
                return None
            path = found
        return path.resolve() if path.is_file() else None


def _data_address(file: Path, side: int) -> str | None:
    """A file as a data address; None if it is too large or no picture."""
    try:
        if file.stat().st_size > MAX_FILE_BYTES:
            return None
        return _encoded(file.read_bytes(), side, is_svg=file.suffix.lower() == ".svg")
    except (OSError, ValueError, SyntaxError, LookupError, RecursionError, Image.DecompressionBombError):
        return None


def _encoded(data: bytes, side: int, *, is_svg: bool) -> str:
    """A picture's data address, without where and by whom it was made. In an img, SVG runs nothing."""
    kind, data = ("svg+xml", _bare_drawing(data, side)) if is_svg else ("webp", _reduced(data, side))
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def _bare_drawing(data: bytes, side: int) -> bytes:
    """An SVG file with only what is drawn: no comments, metadata, editor's marks or paths of other files."""
    root = ElementTree.fromstring(data)
    for element in list(root.iter()):
        if not _DRAWN_TAG.match(element.tag):
            element.tag, element.text, element.attrib, element[:] = _EMPTY_TAG, None, {}, []
        for name, value in list(element.items()):
            is_link = name.endswith(("href", "src"))
            if not _DRAWN_ATTRIBUTE.match(name) or (is_link and not value.startswith(("#", "data:"))):
                del element.attrib[name]
            elif is_link and (held := re.match(r"data:([^,]*;base64),(.*)", value, re.DOTALL)):
                element.set(name, _encoded(base64.b64decode(unquote(held[2])), side, is_svg="svg" in held[1]))
    return ElementTree.tostring(root, "utf-8")


def _reduced(data: bytes, side: int) -> bytes:
    with Image.open(io.BytesIO(data), formats=_FORMATS) as opened:
        opened.draft(None, (side, side))
        bits = np.max(getattr(opened, "tag_v2", {}).get(_BITS_PER_SAMPLE, 8))
        picture = ImageOps.exif_transpose(opened)
    if picture.mode[0] in "IF" or (bits > 8 and picture.mode == "RGB"):
        picture = _stretched(picture)
    picture = picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    picture.thumbnail((side, side))
    picture.save(buffer := io.BytesIO(), "WEBP", quality=75, method=2)
    return buffer.getvalue()


def _stretched(picture: Image.Image) -> Image.Image:
    """A picture in 8 bits, from black at its least value to white at its greatest.

    Microscopes write 16 bits or floating point, and use any part of that range: 0 to 4,095, say, or 0 to 1.
    """
    values = np.asarray(picture, np.float32)
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0, 0)
    shares = (values - low) / (high - low) if high > low else np.full_like(values, 0.5)
    return Image.fromarray((255 * np.nan_to_num(shares).clip(0, 1)).round().astype(np.uint8))
