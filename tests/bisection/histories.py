"""Histories and tests for the bisections under test."""

import networkx as nx
import numpy as np

DIAMOND = nx.DiGraph([("good", "a"), ("good", "b"), ("a", "m"), ("b", "m"), ("m", "bad")])


def line(n_suspects):
    return nx.path_graph(n_suspects + 1, create_using=nx.DiGraph)


def tangle(seed, size):
    """Any graph with one sink: several sources, octopus merges, and nodes and edges in no order."""
    rng = np.random.default_rng(seed)
    edges = [
        (int(p), c) for c in range(1, size) for p in rng.integers(c, size=rng.choice([0, 1, 1, 1, 2, 3]))
    ]
    edges += [(tip, size) for tip in set(range(size)) - {parent for parent, _ in edges}]
    return nx.DiGraph([edges[i] for i in rng.permutation(len(edges))])


def suspects(graph):
    return [commit for commit in graph if graph.in_degree(commit)]


def flaky(graph, culprit, after, before=0.0, untestable=(), seed=0):
    rng, bad = np.random.default_rng(seed), nx.descendants(graph, culprit) | {culprit}
    return lambda commit: (
        None if commit in untestable else rng.random() < (after if commit in bad else before)
    )


def in_spells(test, length, rng):
    last = None

    def run(commit):
        nonlocal last
        last = test(commit) if last is None or rng.random() < 1 / length else last
        return last

    return run


def timed(culprit, shift, seed, drift=0):
    """One run in twenty stalls."""
    rng, level = np.random.default_rng(seed), 100.0

    def run(commit):
        nonlocal level
        level += drift * rng.normal()
        return level + shift * (commit >= culprit) + rng.normal() + 25 * (rng.random() < 0.05)

    return run


def told(search, runs):
    for run in runs:
        search.tell(*run)
    return search


def descends(graph):
    """The matrix that the NumPyro programs take."""
    return np.array(
        [[nx.has_path(graph, culprit, commit) for commit in graph] for culprit in suspects(graph)]
    )
