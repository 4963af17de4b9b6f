"""Which row of a grid of codes is its header, and whether it has just one."""

from __future__ import annotations

import re
from collections import Counter
from pathlib import Path

import numpy as np

from bayes_gbs._sheets.headings import is_name
from bayes_gbs._support import notation, units
from bayes_gbs._support.quantities import quantity
from bayes_gbs._support.text import quoted

_MOST_TITLE_ROWS = 30
#: A header is judged against this many rows and columns.
_SAMPLE = 200


def find(
    grid: np.ndarray, strings: list[str], rows: np.ndarray, lengths: np.ndarray, transposed: bool
) -> int:
    """The first row that names most of the columns, if the rows above it can only be titles."""
    usual = max(Counter(lengths.tolist()).items(), key=lambda item: item[::-1])[0]
    used = grid[lengths == usual].any(axis=0)
    width = used.sum()
    filled = grid[: min(_MOST_TITLE_ROWS, max(len(grid) - 1, 1)), used] != 0
    named = filled.sum(axis=1)
    lacks_only_corner = (named == width - 1) & ~filled[:, 0]
    top = int(np.argmax((named == width) | lacks_only_corner | (named > max(2, width / 2))))
    set_apart = top == 0 or rows[top] > rows[top - 1] + 1 or np.count_nonzero(grid[:top], axis=1).max() == 1
    top = top if set_apart or _could_head(grid, strings, top) else 0
    while top + 2 < min(len(grid), _MOST_TITLE_ROWS) and _is_title(grid, strings, rows, top, transposed):
        top += 1
    return top


def _could_head(grid: np.ndarray, strings: list[str], row: int) -> bool:
    """Whether a row holds only words that occur nowhere below them."""
    headings = [strings[code] for code in grid[row, 1:] if code]
    return not any(map(_is_value, headings)) and not ((grid[row + 1 :] == grid[row]) & (grid[row] != 0)).any()


def _is_title(grid: np.ndarray, strings: list[str], rows: np.ndarray, top: int, transposed: bool) -> bool:
    """Whether a row as wide as a header is a title all the same, since the next is more like one."""
    this, following = (notation.key(strings[code]) for code in grid[top : top + 2, 0])
    named, next_named = np.count_nonzero(grid[top : top + 2, 1:], axis=1)
    if next_named < named or not following or not _could_head(grid, strings, top + 1):
        return False
    if this.startswith("# ") or (following == "name" != this):
        return True
    if transposed:  # Its columns hold no one type, and its header may well be numbers.
        return False
    if this and is_name(this) and not is_name(following):
        return False
    below = grid[top + 2 : top + 2 + _MOST_TITLE_ROWS, 1:].T[grid[top + 1, 1:] != 0]
    typed = any(column.any() and all(_is_value(strings[code]) for code in column if code) for column in below)
    set_apart = rows[top + 1] > rows[top] + 1 and rows[top + 2] == rows[top + 1] + 1
    has_year = any(_is_value(strings[code]) for code in grid[top, 1:])
    return typed + set_apart + (next_named > named) + has_year >= 2


def _is_value(text: str) -> bool:
    is_mark = notation.is_unknown(text) or notation.yes_or_no(text) is not None
    return is_mark or notation.spans(text, notation.mark_in(text)) is not None


def is_short_header(grid: np.ndarray, strings: list[str], lengths: np.ndarray, like_r: bool) -> bool:
    """Whether the header leaves out the column of row names, as R writes it; ``like_r`` if with quotes or tabs."""
    if len(grid) < 2 or (lengths[1:] != lengths[0] + 1).any() or not grid[0, : lengths[0]].all():
        return False
    names = [strings[code] for code in grid[1:, 0].tolist()]
    are_names = len(set(names)) == len(names)
    if not (are_names and grid[1:, lengths[0]].any() and _could_head(np.roll(grid[:1], 1), strings, 0)):
        return False
    has_names = is_name(strings[grid[0, 0]])
    return all(name.isdecimal() for name in names) or (like_r and not has_names)


def stacked(grid: np.ndarray, strings: list[str], rows: np.ndarray, top: int, spanning: set[int]) -> range:
    """The rows of a header: where its cells are merged, those of the headings below them too."""
    first = last = top
    while first and rows[first - 1] in spanning and rows[first - 1] + 1 == rows[first]:
        first -= 1
    while rows[last] in spanning and last + 2 < len(grid) and rows[last + 1] == rows[last] + 1:
        shares_a_cell = ((grid[last] == grid[last + 1]) & (grid[last] != 0)).any()
        groups = (grid[last, 1:] == grid[last, :-1]).any() and _could_head(grid, strings, last + 1)
        if not (shares_a_cell or groups or not grid[last : last + 2, 0].all()):
            break
        last += 1
    return range(first, last + 1)


def check_one_header(path: Path, grid: np.ndarray, strings: list[str], rows: np.ndarray) -> None:
    """A ValueError if the first row holds entries, or a later one headings."""
    header = [strings[code] for code in grid[0, :_SAMPLE]]
    columns = [[strings[code] for code in column if code] for column in grid[1:_SAMPLE, :_SAMPLE].T]
    if _is_data(header, columns):
        raise ValueError(
            f"{path}, row {rows[0]}: it holds entries such as {quoted(header[1])}, so the header is missing; "
            'add a first row that names the columns, or if this is it, head its first column "name"'
        )
    again = [row for row in np.flatnonzero(grid[:, -1] == grid[0, -1])[1:] if (grid[row] == grid[0]).all()]
    if again and grid.shape[1] > 1:
        raise ValueError(f"{path}, row {rows[again[0]]}: it repeats the header; delete it")
    if len(grid) > 3 and grid[1, 1:].any() and _could_head(grid[:_SAMPLE, :_SAMPLE], strings, 1):
        typed = [
            column[0]
            for code, column in zip(grid[1, 1:], columns[1:], strict=False)
            if code and len(column) > 2 and all(map(_is_entry, column[1:])) and not _is_entry(column[0])
        ]
        groups = len({heading for heading in header[1:] if heading}) < len(header) - 1
        are_units = all(units.is_known(text.strip("()[]")) for text in typed) and (
            len(typed) > 1 or columns[0][0].lower().startswith("unit")
        )
        same_corner = grid[1, 0] == grid[0, 0] != 0
        if same_corner or (typed and (groups or are_units or not grid[1, 0])) or len(set(typed)) > 3:
            raise ValueError(
                f"{path}, row {rows[1]}: it looks like a second row of headings; join the two into one header, "
                'with headings such as "leaf length (mm)"'
            )


def _is_entry(text: str) -> bool:
    return _is_value(text) or quantity(text, ".") is not None


def _is_data(header: list[str], columns: list[list[str]]) -> bool:
    """Headings can be numbers or letters, so it takes one that is surely an entry, and none that is surely not."""
    if is_name(header[0]):
        return False
    sure = alike = 0
    for heading, cells in zip(header[1:], columns[1:], strict=True):
        word, kinds = notation.key(heading), {kind_of(text) for text in set(cells)} - {"gap"}
        if kinds and "word" not in kinds:
            if kind_of(heading) not in kinds | ({"gap", "digit"} if "number" in kinds else {"gap"}):
                return False
            has_words = not all(map(_is_entry, header[1:]))
            is_range = bool(re.search(r"\d\.+\d", word)) and has_words
            sure += (
                (kind_of(heading) in ("yes or no", "gap") and word not in "xyntf")
                or header.count(heading) > 1
                or is_range
            )
            alike += 1
        elif heading in cells and set(cells) - {"none", "no", "-", heading}:
            # With no other word, as in "crest" over "crest" and "none", it would be a heading.
            sure, alike = sure + (len(word) > 1), alike + 1
        else:
            sure += "|" in word
    return sure > 0 and alike >= (len(header) - 1) / 2


def kind_of(text: str) -> str:
    """What a cell holds: "gap", "digit" for 0 and 1, "yes or no", "number" or "word"."""
    if notation.is_unknown(text) or notation.is_inapplicable(text):
        return "gap"
    if notation.yes_or_no(text) is not None:
        return "digit" if any(map(str.isdecimal, text)) else "yes or no"
    return "number" if _is_entry(text) else "word"


def may_be_entries(grid: np.ndarray, strings: list[str]) -> bool:
    """Whether the first row has numbers just where the others do, and words too, as a row of entries would."""
    if is_name(strings[grid[0, 0]]):
        return False
    numeric = [[kind_of(strings[code]) in ("number", "digit") for code in row] for row in grid[:3, 1:_SAMPLE]]
    return any(numeric[0]) and not all(numeric[0]) and all(row == numeric[0] for row in numeric)
