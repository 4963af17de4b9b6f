"""The options of every command that reads a file of text."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any


def add_text_arguments(add: Callable[..., Any]) -> None:
    add("--encoding", metavar="NAME", help="that of the text files, such as cp1251 (default: found)")
    add("--sheet", metavar="NAME", help="of a workbook (default: the first that holds a table)")
    add("--separator", metavar="CHAR", help="between their columns, such as '|' or tab (default: found)")
