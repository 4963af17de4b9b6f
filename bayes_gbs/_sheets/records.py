"""What a text file and a workbook are both read into, and how large either may be."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

MAX_FILE_BYTES = 500 * 10**6
MAX_CELLS = 5 * 10**7


@dataclass
class Records:
    """``rows`` yields each record's row number and fields. A workbook has no ``separator`` or ``encoding``.

    Attributes
    ----------
    like_r
        Whether it has tabs or begins with a quotation mark.
    spanning
        The rows in which merged cells begin, once they have been yielded.
    hint
        The end of a message that no table was found.
    """

    rows: Iterator[tuple[int, list[str]]]
    separator: str | None
    notes: list[str] = field(default_factory=list)
    encoding: str | None = None
    like_r: bool = False
    spanning: set[int] = field(default_factory=set)
    hint: str = ""


def too_many_cells(path: Path) -> ValueError:
    return ValueError(f"{path} has more cells than the limit of {MAX_CELLS:,}; leave out rows or columns")
