"""The one way of printing: results to standard output, everything else to standard error."""

from __future__ import annotations

import json
import math
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from bayes_gbs._support.text import percent, printable

if TYPE_CHECKING:
    from bayes_gbs._core.result import Result


def say(*lines: Any) -> None:
    """Print lines of a result."""
    for line in lines:
        print(printable(line))


def note(*lines: Any) -> None:
    """Print lines that are no part of the result."""
    for line in lines:
        print(printable(line), file=sys.stderr, flush=True)


def print_json(content: dict[str, Any]) -> None:
    """Print one object of strict JSON, in which a number that is not finite is null."""
    print(json.dumps(_plain(content), allow_nan=False))


def print_csv(rows: Sequence[Sequence[Any]]) -> None:
    """Print rows as CSV. For a terminal, control characters are spelled out."""
    from bayes_gbs._sheets.files import csv_text

    if sys.stdout.isatty():
        rows = [[printable(cell) if isinstance(cell, str) else cell for cell in row] for row in rows]
    sys.stdout.write(csv_text(rows))


def print_result(result: Result, as_json: bool, fields: dict[str, Any], lines: Iterable[str] = ()) -> None:
    """Print a search's result, with a job's own ``fields`` as JSON or its own ``lines`` as text."""
    if as_json:
        print_json(vars(result) | fields)
    else:
        say(*str(result).split("\n"), *lines)


def candidates(leaders: Iterable[tuple[Sequence[Any], float]]) -> list[str]:
    """A line for each (tied names, probability)."""
    return [f"  {percent(probability):>6}  {together(names)}" for names, probability in leaders]


def together(names: Sequence[Any], most: int = 6, word: str = " or ") -> str:
    """Names on one line."""
    more = [f"{len(names) - most:,} more"] if len(names) > most else []
    return word.join([*map(str, names[:most]), *more])


def aligned(rows: Sequence[Sequence[Any]]) -> list[str]:
    """Rows as indented lines with their columns lined up."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [min(max(map(len, column)), 48) for column in zip(*cells, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def _plain(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
