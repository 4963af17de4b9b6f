"""Users' text and probabilities, made safe and short for messages, terminals and notebooks."""

from __future__ import annotations

import html
import re
from collections.abc import Iterable, Sequence
from typing import Any

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(value: object) -> str:
    """One line in which control characters are spelled out, so that a terminal shows and never obeys them."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), str(value))


def quoted(value: Any, width: int = 80) -> str:
    """A repr that fits in a message."""
    if getattr(value, "shape", None) == ():
        value = value.item()
    text = printable(repr(value))
    return text if len(text) <= width else text[: width - 3] + "..."


def listing(values: Sequence[Any], most: int = 8) -> str:
    """The first few values, and how many more there are."""
    shown = ", ".join(quoted(value) for value in values[:most])
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"


def percent(probability: float) -> str:
    """A percentage that never rounds doubt away to 100% or to 0%."""
    if 0.999 < probability < 1:
        return ">99.9%"
    return "<0.1%" if 0 < probability < 0.001 else f"{probability:.1%}"


def counted(count: int, singular: str, plural: str | None = None) -> str:
    """``1 row``, ``2 rows``."""
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def html_table(title: str, rows: Iterable[tuple[str, Any]]) -> str:
    """A two-column table for a notebook."""
    left = 'style="text-align:left"'
    body = "".join(
        f"<tr><th {left}>{html.escape(key)}</th><td {left}>{html.escape(str(value))}</td></tr>"
        for key, value in rows
    )
    return f"<table><caption {left}><b>{html.escape(title)}</b></caption>{body}</table>"
