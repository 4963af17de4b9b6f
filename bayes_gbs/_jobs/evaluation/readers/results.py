"""Scores from files of any kind that is understood, joined."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np

from bayes_gbs._jobs.evaluation.pairs import Scale
from bayes_gbs._jobs.evaluation.readers.cells import ScoreCells
from bayes_gbs._jobs.evaluation.readers.log_files import is_log, read_folder, read_logs
from bayes_gbs._jobs.evaluation.readers.logs import runs_in_logs
from bayes_gbs._jobs.evaluation.readers.runs import ScoredRuns, joined
from bayes_gbs._jobs.evaluation.readers.samples import Log, NoScores
from bayes_gbs._jobs.evaluation.readers.sheets import runs_in_sheet
from bayes_gbs._jobs.evaluation.readers.systems import name_apart
from bayes_gbs._sheets.sheet import read_sheet
from bayes_gbs._support import notation
from bayes_gbs._support.names import places_of
from bayes_gbs._support.text import listing, printable

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Results:
    """Runs that were made. A pair may have several, or none."""

    #: As they first appear, those of sheets first, with any that have no score.
    systems: tuple[str, ...]
    items: tuple[str, ...]
    #: Each (system, item, score), on the scale that was stated.
    runs: ScoredRuns
    #: What the user should know of how the files were read.
    notes: tuple[str, ...] = ()
    #: The (system, item) of each run in a log that gave no score.
    failed: Sequence[tuple[str, str]] = ()

    def frame(self) -> pd.DataFrame:
        """Each pair's mean score, with a row for each item and a column for each system; NaN where there is none."""
        import pandas as pd

        pairs, indexes = self.runs.pairs, self.runs.indexes
        means = np.bincount(indexes, self.runs.scores, len(pairs)).astype(float, copy=False)
        with np.errstate(invalid="ignore"):
            means /= np.bincount(indexes, minlength=len(pairs))
        # Rounding can put the mean of equal scores just past them, and so off the scale.
        if len(indexes):
            means.clip(self.runs.scores.min(), self.runs.scores.max(), out=means)
        items, systems = pd.Index(self.items, name="item"), pd.Index(self.systems, name="system")
        return pd.DataFrame(means.reshape(pairs.shape).T, items, systems, copy=False)


def read_results(
    paths: Sequence[Path],
    *,
    scale: Scale,
    metric: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    sheet: str | None = None,
) -> Results:
    """The runs in some sheets, logs and folders of logs, or a ValueError that names the cause and the fix.

    A path may be written NAME=PATH, to name the system whose scores it holds.
    """
    if not paths:
        raise ValueError("there is no file of scores to read; name one")
    notes: list[str] = []
    parts: list[tuple[Path, ScoredRuns]] = []
    logs: list[Log] = []
    unnamed: list[Log] = []
    refusals: dict[Path, NoScores] = {}
    was_read: set[tuple[str | None, Path]] = set()
    for name, path in map(_name_and_path, paths):
        found = []
        if (name, path.resolve()) in was_read:
            notes.append(f"{path} is given twice, and read once.")
        elif path.is_dir():
            found = read_folder(path, encoding, notes)
        elif is_log(path):
            try:
                found = read_logs(path, encoding)
            except NoScores as refusal:
                refusals[path.resolve()] = refusal
        else:
            table = read_sheet(path, encoding=encoding, separator=separator, sheet=sheet, headed=False)
            cells = ScoreCells(table, scale)
            parts.append((path, runs_in_sheet(cells, metric, name)))
            notes += [f"{path}: {note}" for note in cells.notes]
        found = [log for log in found if (name, log.path.resolve()) not in was_read]
        was_read |= {(name, each.resolve()) for each in (path, *(log.path for log in found))}
        logs += found
        if name is None:
            unnamed += found
        else:
            name_apart(found, notes, name)
    # A pattern such as out/* gives the harness's totals along with the samples that they belong to.
    companions = {log.companion.resolve() for log in logs if log.companion}
    if unused := [refusal for path, refusal in refusals.items() if path not in companions]:
        raise unused[0]
    name_apart(unnamed, notes)
    logged, failed = runs_in_logs(logs, scale, metric, notes)
    runs = joined(parts + logged, notes)
    systems, items = cast(tuple[tuple[str, ...], ...], (runs.pairs.systems, runs.pairs.items))
    notes += [*_notes_on_spelling("systems", systems), *_notes_on_spelling("items", items)]
    return Results(systems, items, runs, tuple(map(printable, notes)), failed)


def _notes_on_spelling(what: str, names: Sequence[str]) -> list[str]:
    """A note if some names differ only in case or spacing, and so may have been meant as one."""
    groups = places_of(map(notation.key, names)).values()
    alike = [names[place] for group in groups if len(group) > 1 for place in group]
    return (
        [f"These are read as different {what}, though spelled nearly alike: {listing(alike)}."]
        if alike
        else []
    )


def _name_and_path(given: Path) -> tuple[str | None, Path]:
    """The two parts of NAME=PATH. A file whose own name has an equals sign is taken as it is."""
    name, _, rest = str(given).partition("=")
    if name.strip() and rest and not Path(given).exists():
        return name.strip(), Path(rest).expanduser()
    return None, Path(given)
