"""A key for use on paper: one decision tree of the cases, since no one can follow a forest by hand."""

from __future__ import annotations

import math
from typing import Any

import networkx as nx
import numpy as np
from sklearn.tree import DecisionTreeClassifier

from bayes_gbs._jobs.identification.cases.cases import Cases
from bayes_gbs._jobs.identification.cases.growing import Features, many_labels
from bayes_gbs._jobs.identification.cases.likelihood import Learned

#: Splits must gain this many bits each, summed over their cases, to be more than chance. They are pruned
#: afterwards, since an answer may gain nothing until the next one.
_LEAST_GAIN = 2.0
#: Pruning takes time in the square of this, and no one prints a longer key.
_MOST_LEAVES = 10_000


def key_of(likelihood: Learned, prior: np.ndarray) -> nx.DiGraph:
    """A decision tree of the cases, as `algorithms.decision_tree` returns it. A leaf names the likeliest label."""
    cases, features = likelihood.cases, Features.of(likelihood.cases)
    assert likelihood.askable is not None
    if not likelihood.askable.any():
        raise ValueError("no query may be asked; allow at least one in the file of questions")
    # The best of more splits gains more by chance.
    gain = max(_LEAST_GAIN, math.log2(cases.answers.sizes.sum()) / 2)
    tree = DecisionTreeClassifier(
        criterion="entropy", ccp_alpha=gain / len(cases), max_leaf_nodes=_MOST_LEAVES, random_state=0
    )
    outcomes = _one_outcome_each(cases) * likelihood.askable
    values = np.column_stack(
        [
            coding[outcomes[:, query]]
            for coding, query in zip(features.of_outcomes, features.query, strict=True)
        ]
    )
    with many_labels():
        nodes = tree.fit(values, cases.label, sample_weight=(prior / cases.prior())[cases.label]).tree_
    verdicts = [{int(label)} for label in tree.classes_[nodes.value[:, 0].argmax(axis=1)]]
    for node in np.flatnonzero(nodes.children_left >= 0)[::-1]:
        verdicts[node] = verdicts[nodes.children_left[node]] | verdicts[nodes.children_right[node]]

    def branches(node: int, query: int, outcomes: np.ndarray | bool) -> list[tuple[int, np.ndarray]]:
        """The next nodes and the outcomes that lead to each. Splits in a row on one query are one step."""
        if len(verdicts[node]) == 1 or features.query[nodes.feature[node]] != query:
            return [(node, np.asarray(outcomes))]
        goes_left = features.of_outcomes[nodes.feature[node]] <= nodes.threshold[node]
        left = branches(nodes.children_left[node], query, outcomes & goes_left)
        return left + branches(nodes.children_right[node], query, outcomes & ~goes_left)

    graph, depths = nx.DiGraph(), []
    graph.add_node(0)
    pending: list[tuple[int, int, int, dict[int, np.ndarray]]] = [(0, 0, 0, {})]
    while pending:
        place, node, depth, left_over = pending.pop()
        if len(verdicts[node]) == 1:
            graph.nodes[place]["hypotheses"] = tuple(cases.labels[label] for label in verdicts[node])
            depths.append((depth, nodes.weighted_n_node_samples[node] / nodes.weighted_n_node_samples[0]))
            continue
        query = int(features.query[nodes.feature[node]])
        graph.nodes[place]["query"] = cases.answers.queries[query]
        for child, side in branches(node, query, left_over.get(query, True)):
            pending.append((len(graph), child, depth + 1, left_over | {query: side}))
            graph.add_edge(place, len(graph), answer=_branch(likelihood, query, side))
    graph.graph.update(
        worst_depth=max(depths)[0], mean_depth=math.fsum(depth * mass for depth, mass in depths)
    )
    return graph


def _one_outcome_each(cases: Cases) -> np.ndarray:
    """Cases by queries. Whoever follows a key must answer, so a gap counts as the commonest or the middle answer."""
    answers, observed, found = cases.answers, cases.observed.tocsc(), []
    for column, start, size in zip(answers.columns, answers.starts, answers.sizes, strict=True):
        counts = (block := observed[:, start : start + size]).sum(axis=0)
        usual = (counts.cumsum() >= counts.sum() / 2 if column.kind == "numeric" else counts).argmax()
        found.append(np.where(block.sum(axis=1) > 0, block.argmax(axis=1), usual))
    return np.column_stack(found)


def _branch(likelihood: Learned, query: int, taken: np.ndarray) -> str:
    """The answer that stands for some outcomes, which for a measurement are neighbors."""
    column, outcomes = likelihood.columns[query], likelihood.cases.answers.outcomes[query]
    pieces: list[Any] = [piece for place in np.flatnonzero(taken) for piece in outcomes[place]]
    if column.kind != "numeric":
        return str(column.spell(sorted(pieces)))
    bins = [place for place in np.flatnonzero(taken).tolist() if not math.isnan(outcomes[place][0][0])]
    limits = [f"over {outcomes[bins[0] - 1][0][1]:.12g}"] if bins and bins[0] else []
    if bins and bins[-1] + 1 < sum(not math.isnan(outcome[0][0]) for outcome in outcomes):
        limits.append(f"{outcomes[bins[-1]][0][1]:.12g} or less")
    said = [" and ".join(limits) or "any number"] if bins else []
    return "|".join([*said, "n/a"] if len(bins) < len(pieces) else said)
