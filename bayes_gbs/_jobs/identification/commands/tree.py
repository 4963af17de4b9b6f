"""``bayes-gbs tree``: print a table as an identification key."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from bayes_gbs._console.output import note, print_json, say
from bayes_gbs._finite.problem import Problem
from bayes_gbs._jobs.identification.commands.tables import add_table_arguments, are_cases, read_problem
from bayes_gbs._jobs.identification.keys.likelihood import Described
from bayes_gbs._jobs.identification.keys.measurements import NumericColumn
from bayes_gbs._support.text import counted, printable
from bayes_gbs.algorithms._shortest import shortest_tree

if TYPE_CHECKING:
    from networkx import DiGraph


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_table_arguments(parser)
    parser.add_argument(
        "--format", choices=("text", "dot"), default="text", help="numbered steps, or Graphviz"
    )


def run(args: argparse.Namespace) -> int:
    import networkx as nx

    problem = read_problem(args)
    tree = shortest_tree(problem)
    for _, about in tree.nodes(data=True):
        if "query" in about:
            about["wording"] = (
                problem.likelihood.prompt(problem.query_index(about["query"]))[0] or about["query"]
            )
    tree = tree if args.json else _phrased(tree, problem)
    order = list(nx.dfs_preorder_nodes(tree, 0))
    if args.json:
        nodes = [
            {"id": node, **tree.nodes[node], "answers": {e["answer"]: to for to, e in tree[node].items()}}
            for node in order
        ]
        print_json(tree.graph | {"nodes": nodes})
    else:
        say(*(_dot if args.format == "dot" else _key)(tree, order))
        note(_length(**tree.graph))
        if are_cases(args):
            note("An ending names only the likeliest label; `bayes-gbs ask` says how likely it is.")
    return 0


def _length(worst_depth: int, mean_depth: float, mean_cost: float | None, entropy_floor: float | None) -> str:
    """How long the key is, and how much shorter any could be."""
    costing = "" if mean_cost is None else f" at a cost of {mean_cost:.3g}"
    said = f"At most {counted(worst_depth, 'question')}, {mean_depth:.2f} on average{costing}, if no answer is wrong."
    if entropy_floor is None:
        return said
    if (excess := mean_depth - entropy_floor) < 0.005:
        return f"{said} That is the entropy floor."
    return f"{said} That is {excess:.2f} above the entropy floor of {entropy_floor:.2f}."


def _phrased(tree: DiGraph, problem: Problem) -> DiGraph:
    """The tree with each answer as a person would say it, and with states in the order of their options.

    A count is held to what the steps above have left.
    """
    phrased = tree.__class__(**tree.graph)
    assert isinstance(problem.likelihood, Described)
    phrased.add_nodes_from(tree.nodes(data=True))
    pending = [(0, dict[int, Any]())]
    while pending:
        node, earlier = pending.pop()
        if "query" not in tree.nodes[node]:
            continue
        query = problem.query_index(tree.nodes[node]["query"])
        column = problem.likelihood.columns[query]
        branches = []
        for child, edge in tree[node].items():
            if isinstance(column, NumericColumn):
                pieces = column.read(edge["answer"].replace("any number", "<0|>=0"))
                branches.append((child, child, column.within(pieces, earlier.get(query, []))))
            else:
                pieces = column.read(edge["answer"])
                branches.append(
                    (min(column.options().index(column.spell([piece])) for piece in pieces), child, pieces)
                )
        for _, child, pieces in sorted(branches):
            phrased.add_edge(node, child, answer=column.phrase(pieces))
            pending.append((child, earlier | {query: pieces}))
    return phrased


def _label(about: dict[str, Any]) -> str:
    return str(about["wording"]) if "query" in about else " or ".join(map(str, about["hypotheses"]))


def _key(tree: DiGraph, order: list[int]) -> Iterator[str]:
    number = {node: place for place, node in enumerate((node for node in order if tree[node]), 1)}
    if not number:
        yield _label(tree.nodes[0])
    for node, place in number.items():
        back = "".join(f" (from {number[parent]})" for parent in tree.pred[node])
        yield f"{place}) {_label(tree.nodes[node])}{back}"
        for child, edge in tree[node].items():
            then = f"go to {number[child]}" if child in number else _label(tree.nodes[child])
            yield f"     {edge['answer']} -> {then}"


def _dot(tree: DiGraph, order: list[int]) -> Iterator[str]:
    def text(label: str) -> str:
        """Graphviz reads backslashes as escapes and ampersands as entities, even between quotes."""
        return '"' + printable(label).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") + '"'

    yield "digraph key {"
    for node in order:
        yield f"  {node} [label={text(_label(tree.nodes[node]))}, shape={'ellipse' if tree[node] else 'box'}];"
        for child, edge in tree[node].items():
            yield f"  {node} -> {child} [label={text(edge['answer'])}];"
    yield "}"
