"""The number that a benchmark prints."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from bayes_gbs._jobs.bisection.git.logs import colourless
from bayes_gbs._support import notation

#: Benchmarks choose a unit by the size of the number, so one search can meet several of a kind.
_TIMES = {
    1e-12: "ps",
    1e-9: "ns nsec nanosecond nanoseconds",
    1e-6: "us µs μs usec microsecond microseconds",
    1e-3: "ms msec msecs millisecond milliseconds",
    1.0: "s sec secs second seconds",
    60.0: "m min mins minute minutes",
    3600.0: "h hour hours",
}
_SCALES = (
    {unit: size for size, units in _TIMES.items() for unit in units.split()},
    {"B": 1.0, "bytes": 1.0, "kB": 1e3, "KB": 1e3, "MB": 1e6, "GB": 1e9, "TB": 1e12}
    | {"KiB": 2.0**10, "MiB": 2.0**20, "GiB": 2.0**30, "TiB": 2.0**40},
)
_MULTIPLES = {"k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}
#: Digits within a name, as in p99, are no number. A version or a time of day matches whole, and is then refused.
_TOKEN = re.compile(
    r"(?<!\w)(?<!\w\.)(?:(\d+) ?h ?(?=[\d.,]+ ?(?:m|min|s)(?![a-z])))?(?:(\d+) ?m(?:in)? ?(?=[\d.,]+ ?s(?:ec)?\b))?"
    r"([-+−]?(?:\.?\d(?:[\d.,:]*\d)?(?:e[-+]?\d+)?|(?:nan|inf|infinity)\b))",
    re.IGNORECASE,
)
_UNIT = re.compile(r"\s*([^\W\d_]+)")


class Measured(NamedTuple):
    """A number, and its unit if that is one of time or of size."""

    value: float
    unit: str = ""

    def as_(self, unit: str) -> float:
        """In another unit of its kind; otherwise as it was printed."""
        scale = next((scale for scale in _SCALES if self.unit in scale and unit in scale), None)
        return self.value if scale is None else float(f"{self.value * scale[self.unit] / scale[unit]:.12g}")


def printed(lines: Iterable[str], pattern: re.Pattern[str] | None) -> Measured | None:
    """The last number, or that in the last match of ``pattern``: in its first group, if it has one."""
    last = None
    for line in map(colourless, lines):
        if pattern is None:
            last = next(((token, line, 0) for token in reversed(list(_TOKEN.finditer(line)))), last)
            continue
        for match in pattern.finditer(line):
            start, end = match.span(min(pattern.groups, 1))
            tokens = list(_TOKEN.finditer(line[start:end]))
            last = (tokens[-1], line, start) if tokens else None
    return None if last is None else _measured(last[0], last[1][last[2] + last[0].end() :])


def written(text: str) -> Measured | None:
    """A text that is one number, with or without a unit."""
    token = _TOKEN.match(text := text.strip())
    if token is None or re.search(r"\d", text[token.end() :]):
        return None
    return _measured(token, text[token.end() :])


def _measured(token: re.Match[str], following: str) -> Measured | None:
    if (value := notation.number(token[3], ".")) is None:
        return None
    word = match[1] if (match := _UNIT.match(following)) else ""
    if word in _MULTIPLES:
        return Measured(float(f"{value * _MULTIPLES[word]:.12g}"))
    value += (3600 * int(token[1] or 0) + 60 * int(token[2] or 0)) / _SCALES[0].get(word, 1)
    return Measured(value, word * any(word in scale for scale in _SCALES))
