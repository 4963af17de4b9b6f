"""A commit graph, checked and numbered."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from operator import length_hint
from typing import Any

import numpy as np

from bayes_gbs._jobs.bisection.ancestry import Ancestry, numbering
from bayes_gbs._support.checks import distribution
from bayes_gbs._support.packing import from_plain, pack, to_plain, unpack
from bayes_gbs._support.text import listing, quoted

MAX_COMMITS = 2_000_000


class History:
    """Commits numbered with the good sources first, parents before children, and the bad sink last.

    ``parents`` maps every commit's name to the names of its parents.
    """

    def __init__(self, parents: Mapping[Any, Iterable[Hashable]]) -> None:
        check_size(len(parents))
        if None in parents:
            raise ValueError(
                "history holds None, which is what ask() returns at the end; give it another name"
            )
        given = list(parents)
        place = {name: i for i, name in enumerate(given)}
        links = [[place[parent] for parent in dict.fromkeys(names)] for names in parents.values()]
        has_child = {parent for linked in links for parent in linked}
        sinks = [i for i in range(len(given)) if i not in has_child]
        if len(sinks) > 1:
            raise ValueError(
                f"history has {len(sinks):,} commits without children, {listing([given[i] for i in sinks])}; "
                "keep only the bad commit and its ancestors, with edges from parent to child"
            )
        order = numbering(links, sinks[0]) if sinks else None
        if order is None:
            raise ValueError("history has a cycle; no commit can be its own ancestor, so remove that edge")
        number = np.argsort(order).tolist()
        self.names: list[Hashable] = [given[i] for i in order]
        self.numbers = {name: i for i, name in enumerate(self.names)}
        #: The parents of each commit, by number.
        self.parents = [[number[parent] for parent in links[i]] for i in order]
        self.ancestry = Ancestry(self.parents)
        #: The names of all commits, in the order in which they were given.
        self.given = given
        #: The names of the commits that are not sources, in the order in which they were given.
        self.suspects: Sequence[Any] = [name for name, linked in zip(given, links, strict=True) if linked]
        #: Says what the answers are answers to, for a caller that resumes from a file.
        self.key: str | None = None

    @classmethod
    def from_graph(cls, graph: Any) -> History:
        """From a networkx DiGraph with edges from parent to child, or from a list with the oldest first."""
        if hasattr(graph, "pred"):
            check_size(len(graph))
            return cls({name: list(graph.predecessors(name)) for name in graph})
        if not hasattr(graph, "tolist") and (
            not isinstance(graph, Sequence) or isinstance(graph, str | bytes)
        ):
            raise ValueError(
                "history must be a networkx DiGraph with edges from parent to child, or a list with the oldest "
                f"first, not {quoted(graph)}"
            )
        check_size(length_hint(graph))
        items = graph.tolist() if hasattr(graph, "tolist") else list(graph)
        try:
            twice = [item for item, count in Counter(items).items() if count > 1]
        except TypeError:
            raise ValueError(
                "history holds items that cannot be names; use text, numbers or tuples"
            ) from None
        if twice:
            raise ValueError(
                f"history lists {listing(twice)} more than once; give each item a name of its own"
            )
        return cls({item: items[max(place - 1, 0) : place] for place, item in enumerate(items)})

    def parents_of(self, name: Hashable) -> list[Any]:
        """The names of a commit's parents."""
        return [self.names[parent] for parent in self.parents[self.numbers[name]]]

    @cached_property
    def suspect_numbers(self) -> np.ndarray:
        return np.array([self.numbers[name] for name in self.suspects])

    def prior(self, weights: Any) -> np.ndarray:
        """A user's weights by number, 0 at the sources."""
        n_sources = self.ancestry.n_sources
        prior = np.zeros(len(self.names))
        if weights is None:
            prior[n_sources:] = 1 / len(self.suspects)
            return prior
        sources = set(self.names[:n_sources])
        if not isinstance(weights, Mapping) and length_hint(weights) == len(prior):
            weights = dict(zip(self.given, distribution("prior", weights, self.given), strict=True))
        if isinstance(weights, Mapping):
            weights = {name: weight for name, weight in weights.items() if name not in sources}
        prior[self.suspect_numbers] = distribution("prior", weights, self.suspects)
        return prior

    @cached_property
    def saved(self) -> dict[str, Any]:
        """The history as JSON values, from which `from_saved` gives every commit the same number again."""
        edges = [(parent, child) for child, parents in enumerate(self.parents) for parent in parents]
        return {"commits": [to_plain(name) for name in self.names], "edges": pack(np.array(edges, np.int32))}

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> History:
        """The inverse of `saved`."""
        names, edges = [from_plain(name) for name in saved["commits"]], unpack(saved["edges"])
        parents: dict[Hashable, list[Hashable]] = {name: [] for name in names}
        for parent, child in edges.tolist():
            parents[names[child]].append(names[parent])
        history = cls(parents)
        if history.names != names or edges.min() < 0 or len(np.unique(edges, axis=0)) < len(edges):
            raise ValueError("its commit graph is damaged; restore a copy")
        return history


def check_size(n_commits: int) -> None:
    """Refuse a history that is too short to search, or too long."""
    if n_commits < 2:
        raise ValueError(
            "history needs at least two commits: a good one, and a bad one that descends from it"
        )
    if n_commits > MAX_COMMITS:
        raise ValueError(
            f"history has over {MAX_COMMITS:,} commits; follow first parents only, or start from a later good commit"
        )
