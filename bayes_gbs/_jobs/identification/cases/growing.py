"""Growing a generative forest, after Correia, Peharz and de Campos, *Joints in Random Forests*."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bayes_gbs._jobs.identification.cases.cases import ENOUGH_WEIGHT, FEWEST_SUBJECTS, Cases
from bayes_gbs._jobs.identification.cases.forest import Forest
from bayes_gbs.models._constants.identification import IMAGINED_CASES

if TYPE_CHECKING:
    from sklearn.tree import ExtraTreeClassifier

N_TREES, _THREADS = 16, 2
#: The share of the features that a split tries, and the fewest cases in a leaf.
_TRIED, _LEAF = 0.6, 3
#: A node's answers start from this many cases that answer like its parent's of the same label.
SMOOTHING = 4.0
#: A root's answers start from this share of a larger smoothing, since it has all of its label's cases.
_AT_ROOTS = 1 / 64
#: What is left of an answer's chance outside the region that a path allows.
_OUTSIDE = 0.003
#: Trees split on this many of a query's states, the commonest.
_MOST_STATES = 32
#: A question costs time in proportion to rows × outcomes. Past 10,000 cases these limits grow with them.
_ENTRIES, _ROWS, _MOST_GROWTH = 7 * 10**6, 20_000, 4


class _TreeRows(NamedTuple):
    """The rows of one tree: their answers' chances, their labels, and their numbers of cases."""

    chances: np.ndarray
    label: np.ndarray
    counts: np.ndarray


class Features(NamedTuple):
    """What trees split on: a measurement's bin, or whether a state was given.

    ``values`` is cases by features, NaN without an answer. ``of_outcomes`` gives the value that each of the
    feature's own query's outcomes has.
    """

    values: np.ndarray
    query: np.ndarray
    of_outcomes: list[np.ndarray]

    @classmethod
    def of(cls, cases: Cases) -> Features:
        answers, observed = cases.answers, cases.observed.tocsc()
        values, queries, of_outcomes = [], [], []
        for query, (start, size) in enumerate(zip(answers.starts, answers.sizes, strict=True)):
            block, codings = observed[:, start : start + size], np.arange(size)[None]
            if answers.columns[query].kind != "numeric" and size > 2:
                codings = np.argsort(-block.sum(axis=0), kind="stable")[:_MOST_STATES, None] == codings
            values.append(
                np.where(block.sum(axis=1)[:, None] > 0, block @ codings.T, np.nan).astype(np.float32)
            )
            queries += [query] * len(codings)
            of_outcomes += list(codings)
        return cls(np.hstack(values), np.array(queries), of_outcomes)


def grow(cases: Cases, smoothing: float = SMOOTHING, n_trees: int = N_TREES) -> Forest:
    """Extremely randomised trees, each on all the cases. Size limits their leaves, and then their number."""
    from sklearn.tree import ExtraTreeClassifier

    answers, features, n_labels = cases.answers, Features.of(cases), len(cases.labels)
    frequencies = cases.frequencies(max(SMOOTHING, _AT_ROOTS * smoothing))
    typical, overall = (part.astype(np.float32) for part in frequencies)
    most_rows = int(min(_ENTRIES / len(overall), _ROWS) * np.clip(len(cases) / 10_000, 1, _MOST_GROWTH))
    most_leaves = max(most_rows // (2 * N_TREES), 32)  # A leaf has about two labels.

    def grown(seed: int) -> _TreeRows:
        tree = ExtraTreeClassifier(
            criterion="entropy",
            max_features=_TRIED,
            min_samples_leaf=_LEAF if len(cases) > 10 * _LEAF * n_labels else 1,
            min_weight_fraction_leaf=min(FEWEST_SUBJECTS / cases.weight.sum(), 0.5) if cases.private else 0,
            max_leaf_nodes=most_leaves,
            random_state=seed,
        ).fit(features.values, cases.label, cases.weight)
        roots = _TreeRows(typical, np.arange(n_labels), np.full(n_labels, IMAGINED_CASES))
        leaves = _leaves(tree, features, cases, typical, smoothing)
        return _TreeRows(*(np.concatenate([root, leaf]) for root, leaf in zip(roots, leaves, strict=True)))

    # Small trees are grown mostly by Python itself, which threads only slow down.
    with many_labels(), ThreadPoolExecutor(_THREADS if features.values.size > 50_000 else 1) as threads:
        trees = [grown(0)]
        trees += threads.map(grown, range(1, min(n_trees, int(1.25 * most_rows / len(trees[0].label)))))
    return _gathered(trees, overall, answers.starts)


@contextmanager
def many_labels() -> Iterator[None]:
    """Silence scikit-learn, to which many labels with few cases each look like a regression."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")
        yield


def _leaves(
    tree: ExtraTreeClassifier, features: Features, cases: Cases, typical: np.ndarray, smoothing: float
) -> _TreeRows:
    """A row for each label in each leaf, or for each group of `_pooled`, worked out from the root down."""
    from scipy.sparse import csr_array

    nodes, answers, n_labels = tree.tree_, cases.answers, len(typical)
    leaf, depth = tree.apply(features.values), nodes.compute_node_depths()
    parent_of = np.zeros(nodes.node_count, int)
    for children in (nodes.children_left, nodes.children_right):
        parent_of[children[children >= 0]] = np.flatnonzero(children >= 0)
    home = _pooled(leaf, parent_of, depth, cases) if cases.private else leaf
    keys, row_of = np.unique(home * n_labels + cases.label, return_inverse=True)
    leaf_counts = answers.blurred(cases.suppressed(cases.totals(row_of, len(keys), np.float32)))
    # Each row's node and all above it; at the depths below its own, -1.
    path = np.full((depth.max() + 1, len(keys)), -1)
    node = keys // n_labels
    for level in range(depth.max(), 0, -1):
        path[level] = np.where(depth[node] == level, node, -1)
        node = np.where(depth[node] == level, parent_of[node], node)
    chances = typical[keys % n_labels]
    # At each depth: every row's place among the (node, label) pairs above it, and the same of the nodes alone.
    above, parents = keys % n_labels, typical
    allowed, allowed_of = np.ones((1, typical.shape[1]), bool), np.zeros(len(keys), int)
    for level in range(2, depth.max() + 1):
        node = path[level, rows := np.flatnonzero(path[level] >= 0)]
        if not rows.size:
            break
        children_now, one, allowed_now = np.unique(node, return_index=True, return_inverse=True)
        allowed = allowed[allowed_of[rows[one]]]
        for region, child, parent in zip(allowed, children_now, parent_of[children_now], strict=True):
            feature = nodes.feature[parent]
            goes_left = features.of_outcomes[feature] <= nodes.threshold[parent]
            start = answers.starts[features.query[feature]]
            region[start : start + len(goes_left)] &= goes_left == (child == nodes.children_left[parent])
        _, one, pair = np.unique(
            node * n_labels + keys[rows] % n_labels, return_index=True, return_inverse=True
        )
        members = csr_array((np.ones(len(rows), np.float32), (pair, rows)), (len(one), len(keys)))
        counts = members @ leaf_counts + smoothing * parents[above[rows[one]]]
        counts *= np.where(allowed, np.float32(1), np.float32(_OUTSIDE))[allowed_now[one]]
        parents = np.maximum(answers.shares(counts), 1e-9)  # No answer rules a row out, even by rounding.
        above[rows], allowed_of[rows] = pair, allowed_now
        ends = node == keys[rows] // n_labels
        chances[rows[ends]] = parents[pair[ends]]
    return _TreeRows(chances, keys % n_labels, np.bincount(row_of, cases.weight))


def _pooled(leaf: np.ndarray, parent_of: np.ndarray, depth: np.ndarray, cases: Cases) -> np.ndarray:
    """The node of each case, once each label's cases have moved up the tree until enough subjects are together.

    The few that reach the root, and are still too few, join their label's broadest group.
    """
    node, n_labels = leaf.copy(), len(cases.labels)

    def too_few() -> np.ndarray:
        group = np.unique(node * n_labels + cases.label, return_inverse=True)[1]
        return np.bincount(group, cases.weight)[group] < ENOUGH_WEIGHT

    for level in range(depth.max(), 1, -1):
        moves = (depth[node] == level) & too_few()
        node[moves] = parent_of[node[moves]]
    left = too_few()
    for label in np.unique(cases.label[left]):
        if (homes := node[(cases.label == label) & ~left]).size:
            node[(cases.label == label) & left] = homes[depth[homes].argmin()]
    return node


def _gathered(trees: list[_TreeRows], overall: np.ndarray, starts: np.ndarray) -> Forest:
    """The forest of these trees. It empties the list as it copies, so that the forest is not held twice."""
    label = np.concatenate([tree.label for tree in trees])
    counts = np.concatenate([tree.counts for tree in trees])
    sizes = np.array([np.bincount(tree.label) for tree in trees]).T
    order = np.argsort(label, kind="stable")
    places, chances = np.argsort(order), np.empty((len(overall), len(label) + 1), np.float32)
    chances[:, -1] = overall
    while trees:
        rows = trees.pop().chances
        chances[:, places[-len(rows) :]], places = rows.T, places[: -len(rows)]
    return Forest(chances, counts[order], np.ascontiguousarray(sizes), starts)
