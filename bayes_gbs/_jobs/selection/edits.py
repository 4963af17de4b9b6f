"""What has changed between two tables of predictions whose rows are matched."""

from __future__ import annotations

import numpy as np

from bayes_gbs._core.resuming import count_changed, edit_notes, names_changed
from bayes_gbs._jobs.selection.alignment import NOWHERE
from bayes_gbs._jobs.selection.matching import Matching
from bayes_gbs._jobs.selection.shared_columns import namesakes
from bayes_gbs._jobs.selection.votes import MISSING, Label, Predictions
from bayes_gbs._support.text import counted, listing, quoted


def renamed_classes(then: Predictions, now: Predictions, rows: np.ndarray) -> dict[Label, Label]:
    """The new names of classes, if some name is gone and the models that kept theirs differ in nothing else."""
    models = namesakes(then, now)
    found = np.flatnonzero(rows != NOWHERE)
    if all(now.code(label) is not None for label in then.classes) or not len(found):
        return {}
    unchanged = []
    for old, new in models.items():
        pairs = np.unique(then.codes[found, old].astype(np.int64) << 16 | now.codes[rows[found], new] + 1)
        becomes = dict(zip((pairs >> 16).tolist(), ((pairs & 0xFFFF) - 1).tolist(), strict=True))
        if len(pairs) == len(set(becomes.values())) <= len(found) / 2:
            unchanged.append(becomes)
    merged = {old: new for becomes in unchanged for old, new in becomes.items()}
    if 2 * len(unchanged) <= len(models) or not all(one.items() <= merged.items() for one in unchanged):
        return {}
    return {
        then.classes[old]: now.classes[new]
        for old, new in merged.items()
        if MISSING not in (old, new) and now.code(then.classes[old]) != new
    }


def described(matching: Matching, renamed: dict[Label, Label]) -> list[str]:
    """The line that says how the predictions have changed, if they have."""
    then, now = matching.then, matching.now
    if then.digest == now.digest and list(map(str, then.names)) == list(map(str, now.names)):
        return []
    phrases = _models(matching) + _rows(matching)
    headings = [[*votes.content.columns, *filter(None, [votes.content.id_heading])] for votes in (then, now)]
    # A state that holds no content may not have known of any.
    if headings[0]:
        phrases += names_changed("column", *map(sorted, headings))
    rows = matching.rows
    if edited := [new for (_, new), pair in matching.shared.content.items() if 0 < pair.agreement(rows) < 1]:
        phrases.append(f"other entries in {listing(edited, 3)}")
    phrases += [f"the class {quoted(new)} for {quoted(old)}" for old, new in list(renamed.items())[:5]]
    return edit_notes("the table of predictions", phrases)


def _models(matching: Matching) -> list[str]:
    then, now = ([str(name) for name in votes.names] for votes in (matching.then, matching.now))
    phrases = names_changed("model", then, now)
    if (matching.rows != NOWHERE).any():
        pairs = matching.shared.predictions.items()
        if retrained := [then[old] for old, pair in pairs if pair.agreement(matching.rows) < 1]:
            phrases.append(f"other predictions of {listing(retrained, 3)}")
    return phrases


def _rows(matching: Matching) -> list[str]:
    found = matching.rows[matching.rows != NOWHERE]
    n_lost, n_gained = len(matching.then.codes) - len(found), len(matching.now.codes) - len(found)
    phrases = count_changed("row", n_gained - n_lost)
    if n_unmatched := min(n_lost, n_gained):
        phrases.append(f"{counted(n_unmatched, 'row')} changed or not told apart")
    if (np.diff(found) < 0).any():
        phrases.append("rows in another order")
    return phrases
