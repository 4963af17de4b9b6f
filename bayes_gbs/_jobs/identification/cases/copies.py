"""Cases that are so alike that they are probably of one subject, in a file that names no subjects."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from bayes_gbs._jobs.identification.cases.cases import Answers
from bayes_gbs._jobs.identification.keys.measurements import NumericColumn
from bayes_gbs._math.cells import distinct
from bayes_gbs._support.progress import progress

if TYPE_CHECKING:
    from scipy.sparse import csr_array

#: A case's copies are looked for among this many of its nearest neighbors.
_NEIGHBORS = 24
#: A file has copies if this share of a sample of its cases have neighbors that are set off by the clear gap, beyond
#: twice the share that would by chance. Gaps are ratios of squared distances.
_SAMPLE, _SHARE, _CLEAR_GAP = 300, 0.1, 6.0
#: Or else, if the share with any clear gap is this much more than by chance.
_SURPLUS = 0.45
#: In such a file, this gap is enough.
_GAP = 2.0
_MOSTLY_UNIQUE = 0.9
_MOST_DENSE = 3 * 10**7


def near_copies(answers: Answers, label: np.ndarray, *, exact_too: bool) -> np.ndarray:
    """A number for each case, which it shares with its near copies.

    These are the cases of its label that lie much nearer to it than all the others do, and it to them. They are looked
    for only if they are common. With ``exact_too``, equal cases are copies anyway, if most cases are like no other.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    n, rows = len(label), [np.arange(len(label))] * len(answers.columns)
    if _are_common(answers, rows, label):
        neighbors, n_near, gap = _nearest(_points(answers, rows), label, np.arange(n), _GAP)
        case, rank = np.nonzero((np.arange(neighbors.shape[1]) < n_near[:, None]) & (gap > _GAP)[:, None])
        links = coo_array((np.ones(len(case)), (case, neighbors[case, rank])), (n, n)).tocsr()
        return connected_components(links.multiply(links.T), directed=False)[1]
    if exact_too:
        equal = distinct(np.column_stack([label, *(column.codes for column in answers.columns)]))[1]
        if np.count_nonzero(np.bincount(equal) == 1) > _MOSTLY_UNIQUE * n:
            return equal
    return np.arange(n)


def _are_common(answers: Answers, rows: list[np.ndarray], label: np.ndarray) -> bool:
    """Whether many more cases have near copies than would by chance."""
    n, rng = len(label), np.random.default_rng(0)
    sample = np.sort(rng.permutation(n)[:_SAMPLE])
    least = _SHARE + 2 / np.sqrt(len(sample))  # A share of few cases is itself a matter of chance.
    far, any_gap = _shares_set_off(answers, rows, label, sample)
    if far < least and any_gap < _SURPLUS:
        return False
    # With few questions such gaps are common anyway. Answers that are shuffled within each label show how common.
    rank = np.argsort(np.argsort(label, kind="stable"))
    shuffled = [np.lexsort((rng.random(n), label))[rank] for _ in rows]
    far_by_chance, any_by_chance = _shares_set_off(answers, shuffled, label, sample)
    return bool(far >= least + 2 * far_by_chance or any_gap >= _SURPLUS + any_by_chance)


def _shares_set_off(
    answers: Answers, rows: list[np.ndarray], label: np.ndarray, sample: np.ndarray
) -> tuple[float, float]:
    """The shares of a ``sample`` of cases whose nearest neighbors are set off by a clear gap.

    The first counts only gaps to a case that differs in several answers, since with few possible answers equal cases
    are to be expected. ``rows`` is as for `_points`.
    """
    neighbors, n_near, gap = _nearest(_points(answers, rows), label, sample, _CLEAR_GAP)
    beyond = neighbors[np.arange(len(sample)), n_near]
    n_different = sum(
        column.codes[source[sample]] != column.codes[source[beyond]]
        for column, source in zip(answers.columns, rows, strict=True)
    )
    is_set_off = (gap > _CLEAR_GAP) & (beyond >= 0)
    return float(np.mean(is_set_off & (n_different > 1))), float(is_set_off.mean())


def _points(answers: Answers, rows: list[np.ndarray]) -> np.ndarray | csr_array:
    """The cases in a space where two states are 1 apart, and so are two random measurements, in the mean square.

    ``rows`` has, for each query, the row from which each case takes its answer.
    """
    from scipy import sparse

    parts = []
    observed = answers.observed.tocsc()
    for column, start, size, source in zip(answers.columns, answers.starts, answers.sizes, rows, strict=True):
        if isinstance(column, NumericColumn):
            values = np.ma.masked_invalid(column.middles()[column.codes[source]])
            parts.append(sparse.csr_array(((values - values.mean()) / values.std()).filled(0)[:, None]))
        else:
            parts.append(observed[:, start : start + size].tocsr()[source])
    points = sparse.hstack(parts, format="csr") / np.sqrt(2)
    return points.toarray() if np.prod(points.shape) <= _MOST_DENSE else points


def _nearest(
    points: np.ndarray | csr_array, label: np.ndarray, cases: np.ndarray, least: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each of ``cases``: its label's nearest, padded with -1; how many lie before a gap; and that gap.

    It is the furthest one over ``least``, since some of a case's copies may be nearer than others.
    """
    from sklearn.neighbors import NearestNeighbors

    neighbors, squares = np.full((len(cases), _NEIGHBORS + 1), -1), np.zeros((len(cases), _NEIGHBORS + 1))
    for each in progress(np.unique(label[cases]), "looking for near copies"):
        members, asking = np.flatnonzero(label == each), label[cases] == each
        count = min(len(members), _NEIGHBORS + 1)
        finder = NearestNeighbors(n_neighbors=count, algorithm="brute").fit(points[members])
        distances, places = finder.kneighbors(points[cases[asking]])
        neighbors[asking, :count], squares[asking, :count] = members[places], distances**2
        # Where a label's cases run out, the next would be a little further than the last.
        squares[asking, count:] = distances[:, -1:] ** 2 + 1
    squares += 1e-6
    gaps = squares[:, 2:] / squares[:, 1:-1]  # The nearest of all is the case itself.
    place = ((gaps > least) * np.arange(1, gaps.shape[1] + 1)).argmax(axis=1)
    return neighbors, place + 2, gaps[np.arange(len(gaps)), place]
