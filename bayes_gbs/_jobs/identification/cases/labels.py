"""Labels that differ only in case, spacing or a final full stop, which may be slips or may be different labels."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from bayes_gbs._jobs.identification.cases.cases import Answers
from bayes_gbs._support import notation
from bayes_gbs._support.names import places_of
from bayes_gbs._support.text import listing

SPELLINGS = ("auto", "merge", "apart")
#: Cases clearly differ if none of this many shuffles of their spellings sets them as far apart.
_SHUFFLES, _MOST_CASES = 999, 300


def labelled(
    texts: Sequence[str], answers: Answers, spellings: str
) -> tuple[tuple[str, ...], np.ndarray, list[str]]:
    """The labels in order of appearance, each row's place among them, and notes."""
    rows = places_of(texts)
    alike: dict[str, list[list[str]]] = defaultdict(list)
    for text in sorted(rows, key=lambda spelling: -len(rows[spelling])):
        groups = alike[notation.stem(text)]
        for group in groups if spellings != "apart" else ():
            if spellings == "merge" or not _differ(answers, rows[group[0]], rows[text]):
                group.append(text)
                break
        else:
            groups.append([text])
    every = [
        sorted(group, key=lambda spelling: rows[spelling][0]) for groups in alike.values() for group in groups
    ]
    every.sort(key=lambda group: rows[group[0]][0])
    place = {text: number for number, group in enumerate(every) for text in group}
    merged = [group for group in every if len(group) > 1]
    apart = [[group[0] for group in groups] for groups in alike.values() if len(groups) > 1]
    notes = []
    for sets, what, how in (
        (merged, "are read as one label", "do not clearly"),
        (apart, "are kept apart", "clearly"),
    ):
        if sets:
            said = "; ".join(map(listing, sets[:8])) + (" and more" if len(sets) > 8 else "")
            why = f"since their cases {how} differ; the option spellings changes that"
            notes.append(f"The spellings {said} {what}, {why if spellings == 'auto' else 'as asked'}.")
    return tuple(group[0] for group in every), np.array([place[text] for text in texts]), notes


def _differ(answers: Answers, some: list[int], others: list[int]) -> bool:
    """Whether two groups answer differently, by a permutation test on all outcomes and on the most unlike."""
    rng = np.random.default_rng(0)
    first, second = (rng.permutation(rows)[:_MOST_CASES] for rows in (some, others))
    given = answers.blurred(answers.observed[np.append(first, second)].toarray())
    # A gap counts as the mean answer: who left gaps may well be who spelled the label that way.
    answered = answers.by_query(given)[:, answers.query_of]
    given -= answered * given.sum(axis=0) / np.maximum(answered.sum(axis=0), 1)
    given /= given.std(axis=0) + 0.05
    is_second = np.arange(len(given)) >= len(first)
    gaps = (np.vstack([is_second, rng.permuted(np.tile(is_second, (_SHUFFLES, 1)), axis=1)]) @ given) ** 2
    return any(
        statistic[0] > statistic[1:].max() * (1 + 1e-9) for statistic in (gaps.sum(axis=1), gaps.max(axis=1))
    )
