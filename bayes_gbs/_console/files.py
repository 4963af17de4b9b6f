"""The options of every command that reads a file of text."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from bayes_gbs._sheets.files import csv_text
from bayes_gbs._support.disk import replace_file


def add_text_arguments(add: Callable[..., Any]) -> None:
    add("--encoding", metavar="NAME", help="that of the text files, such as cp1251 (default: found)")
    add("--sheet", metavar="NAME", help="of a workbook (default: the first that holds a table)")
    add("--separator", metavar="CHAR", help="between their columns, such as '|' or tab (default: found)")


def write_csv(path: Path, rows: Iterable[Iterable[object]]) -> None:
    """Write rows for a spreadsheet, whole or not at all."""
    text = csv_text(rows)
    # Without the mark, Excel takes UTF-8 for the computer's own code page.
    replace_file(path, text.encode("ascii" if text.isascii() else "utf-8-sig", "backslashreplace"))
