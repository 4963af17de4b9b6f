"""Telling apart the workflows or jobs in a file of results from CI, since only one of them is the test."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from bayes_gbs._support import notation
from bayes_gbs._support.text import listing

#: Headings, without case or punctuation.
_NAMING = re.compile(
    "(?:ci)?(?:workflow|job|check|pipeline|stage|step|suite|task|context|test(?:case|suite)?|benchmark)(?:name)?"
    "|name|workflow(?:database)?id"
)


def chosen_rows(
    path: Path,
    columns: Sequence[tuple[str, Sequence[str]]],
    commits: Sequence[str | None],
    chosen: Collection[str],
) -> tuple[list[int], list[str]]:
    """The places of the rows that are of one test, and the names that the file gives it; or a ValueError.

    ``columns`` has the heading and the cells of all but the commits and the results. ``chosen`` names the workflows
    or jobs to take.
    """
    # Where a file was typed or passed through a spreadsheet, one name may be spelled in several ways.
    spellings = {notation.key(name): name for name in chosen}
    columns = [
        (heading, [spellings.setdefault(notation.key(cell), cell) for cell in cells])
        for heading, cells in columns
    ]
    naming = [
        (heading, cells)
        for heading, cells in columns
        if not set(chosen).isdisjoint(cells) or _names_tests(heading, cells, commits)
    ]
    # A name says more than an id, and a workflow comes before its jobs.
    naming.sort(key=lambda column: (column[0].endswith("id"), not column[0].startswith("workflow")))
    rows = list(range(len(commits)))
    for _, cells in naming:
        if not set(chosen).isdisjoint(cells):
            rows = [row for row in rows if cells[row] in chosen]
    found = [sorted({cells[row] for row in rows if commits[row]} - {""}) for _, cells in naming]
    if chosen and naming and not any(name in cells for _, cells in naming for name in chosen):
        raise ValueError(
            f"{path} has no workflow or job {listing(list(chosen))}; choose among {listing(found[0], 30)}"
        )
    for names in found:
        if len(names) > 1 and not set(names) <= set(chosen):
            raise ValueError(
                f"{path} has results of several workflows or jobs: {listing(names, 30)}; "
                "choose that of this test with --workflow NAME, or repeat the option to count several"
            )
        if set(names) <= set(chosen) and len(names) > 1:
            break  # They are pooled on purpose, whatever their ids.
    return rows, found[0] if found else []


def _names_tests(heading: str, cells: Sequence[str], commits: Sequence[str | None]) -> bool:
    """Whether a column tells tests apart, and not just runs, as ids, dates and "nightly 12" do."""
    if heading.startswith("workflow") and _NAMING.fullmatch(heading):
        return True
    patterns = {re.sub(r"[0-9a-f]{7,}|\d+", "", cell) for cell in cells}
    if not any(map(str.isalpha, "".join(patterns))) or (
        len(patterns) == 1 and 1 < len(set(cells)) == len(cells)
    ):
        return False
    if heading:
        return _NAMING.fullmatch(heading) is not None
    pairs = {(commit, cell) for commit, cell in zip(commits, cells, strict=True) if commit and cell}
    return len(pairs) > len(dict(pairs))
