"""Keys in their own formats: the real ones, and the speed of a large one."""

import tempfile
from pathlib import Path

import numpy as np

import bayes_gbs as gbs
from bayes_gbs._finite.problem import space_of
from benchmarks.harness import Figure, data, in_fresh_process
from benchmarks.tables import LARGE
from tests.formats.key_files import random_delta, written


def own_descriptions():
    """Each question is answered with the taxon's whole entry, and skipped where that is unknown."""
    folder = data("keys")
    for path in sorted([*folder.glob("*_*"), *folder.glob("nexus/*"), *folder.glob("sdd/*")]):
        problem, missed, asked = gbs.read_table(path), [], []
        columns = dict(zip(problem.queries, space_of(problem).likelihood.columns, strict=True))
        for row, taxon in enumerate(problem.hypotheses):
            search = gbs.Search(problem, seed=0)
            result = search.run(lambda query, row=row, columns=columns: columns[query].text(row))
            asked.append(result.n_queries)
            if taxon not in result.best:
                missed.append(
                    f"{taxon} at {search.posterior[taxon]:.1%}, against {search.posterior.max():.1%}"
                )
        yield Figure(
            f"{path.name}, {len(asked)} × {len(problem.queries)}",
            f"{len(asked) - len(missed)} end on themselves, in {np.mean(asked):.1f} answers",
            "; ".join(missed) or "all",
            not missed,
        )


def large():
    with tempfile.TemporaryDirectory() as folder:
        path = written(Path(folder), random_delta(500, 430, 0))
        printed, memory = in_fresh_process(LARGE.format(path=str(path), truth="Taxon 7"))
    loading, asking = map(float, printed.split())
    yield Figure(
        "DELTA, 500 taxa × 430 characters",
        f"loads in {loading:.1f} s and {memory:.2f} GB; slowest question {asking:.3f} s",
        "limits 3 s, 0.1 s",
        loading < 3 and asking < 0.1,
    )


BENCHMARKS = [own_descriptions, large]
