"""The columns beside the predictions, such as a text, by which an example is known again in an edited table."""

from __future__ import annotations

import re
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np

from bayes_gbs._support.packing import pack, unpack

#: The hash of an empty cell.
BLANK = 0
_WHOLE = re.compile(r"[0-9]{1,15}")
#: A whole number of more digits is no count or rank.
_MOST_DIGITS = 8
#: A corrected text is at least this like the old one, by `SequenceMatcher.ratio`.
_LEAST_SIMILARITY = 0.8


@dataclass(frozen=True, eq=False)
class HashedColumn:
    """A 64-bit hash of each cell. A saved file lacks the ``texts``.

    A column that ``counts_rows`` or ``has_numbers`` may be worked out anew, as an index or a rank is.
    """

    hashes: np.ndarray
    counts_rows: bool
    has_numbers: bool
    texts: Sequence[str] | None = None

    @classmethod
    def of(cls, texts: Sequence[str]) -> HashedColumn:
        counts = counts_rows(texts)
        has_numbers = counts or all(text.isdecimal() and len(text) <= _MOST_DIGITS for text in texts if text)
        return cls(hashed(texts), counts, has_numbers, texts)

    @cached_property
    def distinct(self) -> np.ndarray:
        """The different hashes in order, without that of a blank."""
        ordered = np.sort(self.hashes)
        return ordered[np.append(True, ordered[1:] != ordered[:-1]) & (ordered != BLANK)]

    @property
    def is_text(self) -> bool:
        """Whether most rows have a cell of their own, which is more than a number."""
        return not self.has_numbers and 2 * len(self.distinct) > len(self.hashes)

    @property
    def is_numbering(self) -> bool:
        """Whether every row has a number of its own."""
        return self.has_numbers and len(self.distinct) == len(self.hashes)

    @property
    def is_mostly_blank(self) -> bool:
        return bool(2 * np.count_nonzero(self.hashes == BLANK) > len(self.hashes))


@dataclass(frozen=True, eq=False)
class Content:
    """The ``columns`` by their headings, the heading of the ids, and those that the user ``set_aside`` as no models."""

    columns: dict[str, HashedColumn] = field(default_factory=dict)
    id_heading: str | None = None
    set_aside: tuple[str, ...] = ()

    def of_row(self, row: int) -> dict[str, str]:
        """The cells of a row by their headings, as far as they are at hand."""
        return {
            heading: column.texts[row]
            for heading, column in self.columns.items()
            if column.texts is not None and not column.counts_rows
        }

    def packed(self) -> dict[str, Any]:
        """The parts that it has, as JSON values."""
        columns = {
            heading: {
                "hashes": pack(column.hashes),
                "counts_rows": column.counts_rows,
                "has_numbers": column.has_numbers,
            }
            for heading, column in self.columns.items()
        }
        parts = {"columns": columns, "id_heading": self.id_heading, "set_aside": list(self.set_aside)}
        return {name: part for name, part in parts.items() if part}

    @classmethod
    def unpacked(cls, packed: dict[str, Any]) -> Content:
        """The inverse of `packed`."""
        columns = {
            heading: HashedColumn(
                unpack(column["hashes"]), bool(column["counts_rows"]), bool(column["has_numbers"])
            )
            for heading, column in packed.get("columns", {}).items()
        }
        return cls(columns, packed.get("id_heading"), tuple(packed.get("set_aside", ())))


def hashed(texts: Iterable[str]) -> np.ndarray:
    """The CRC-32 and the Adler-32 of each text, as one integer."""
    encoded = [text.encode(errors="replace") for text in texts]
    high = np.fromiter(map(zlib.crc32, encoded), np.int64, len(encoded))
    return high << 32 | np.fromiter(map(zlib.adler32, encoded, repeat(0)), np.int64, len(encoded))


def counts_rows(names: Sequence[Any]) -> bool:
    """Whether each is the whole number after the last, as in an index that may have been counted anew."""
    if not _WHOLE.fullmatch(first := str(names[0])):
        return False
    return all(str(name) == str(number) for number, name in enumerate(names, int(first)))


def is_similar(one: str, other: str) -> bool:
    """Whether one text may be the other with a slip put right."""
    return one == other or SequenceMatcher(None, one[:2000], other[:2000], False).ratio() >= _LEAST_SIMILARITY
