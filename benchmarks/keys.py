"""Keys in their own formats: the real ones, and the speed of a large one."""

import tempfile
from pathlib import Path

import numpy as np

import bayes_gbs as gbs
from benchmarks.harness import Figure, alone, data, in_fresh_process
from benchmarks.tables import LARGE


def own_descriptions():
    """Each question is answered with the taxon's whole entry, and skipped where that is unknown."""
    folder = data("keys")
    for path in sorted([*folder.glob("*_*"), *folder.glob("nexus/*"), *folder.glob("sdd/*")]):
        problem, missed, asked = gbs.read_table(path), [], []
        columns = dict(zip(problem.queries, problem.likelihood.columns, strict=True))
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
        )


def random_delta(n_taxa, n_characters, seed):
    """A tenth of the characters are measurements, and a fifth depend on another. Entries vary, and have comments."""
    rng = np.random.default_rng(seed)
    sizes = np.where(np.arange(n_characters) % 10 == 9, 0, rng.integers(2, 7, n_characters))

    def value(size):
        low, width = rng.integers(5, 500, 2)
        if not size:
            return f"{low / 10}-{(low + width) / 10}" + f"(-{low + width})" * (rng.random() < 0.2)
        states = rng.choice(size, 1 + (rng.random() < 0.2), replace=False) + 1
        return "/".join(map(str, states)) + f"<as in \\i{{}}specimen {low}\\i0{{}}>" * (rng.random() < 0.1)

    types = " ".join(f"{j + 1},{'OM' if size else 'RN'}" for j, size in enumerate(sizes) if size in (0, 5))
    conditions = " ".join(f"{j + 1},1:{j + 2}-{j + 3}" for j in range(0, n_characters - 2, 10))
    chars = [
        f"#{j + 1}. part {j} <form>/\n"
        + ("".join(f"  {k + 1}. state {k}/\n" for k in range(size)) or "  mm/\n")
        for j, size in enumerate(sizes)
    ]
    items = [
        f"# Taxon {i}/\n"
        + " ".join(f"{j + 1},{value(size)}" for j, size in enumerate(sizes) if rng.random() < 0.9)
        for i in range(n_taxa)
    ]
    return {
        "specs": f"*CHARACTER TYPES {types}\n*DEPENDENT CHARACTERS {conditions}\n",
        "chars": "*CHARACTER LIST\n" + "".join(chars),
        "items": "*ITEM DESCRIPTIONS\n" + "\n".join(items),
    }


@alone
def large():
    with tempfile.TemporaryDirectory() as folder:
        for name, text in random_delta(500, 430, 0).items():
            Path(folder, name).write_text(text)
        printed, memory = in_fresh_process(LARGE.format(path=folder, truth="Taxon 7"))
    loading, asking = map(float, printed.split())
    yield Figure(
        "DELTA, 500 taxa × 430 characters",
        f"loads in {loading:.1f} s and {memory:.2f} GB; slowest question {asking:.3f} s",
    )


BENCHMARKS = [own_descriptions, large]
