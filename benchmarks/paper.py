"""The paper's families, and the query rules on them."""

import numpy as np

import bayes_gbs as gbs
from bayes_gbs import families
from bayes_gbs.policies import SGBS, ModifiedSGBS
from benchmarks.harness import Figure, alone, seconds


@alone
def arrangements():
    rng = np.random.default_rng(0)
    for n, dimension in ((60, 2), (20, 3), (190, 2), (44, 3)):
        a, b, found = rng.normal(size=(n, dimension)), rng.normal(size=n), []
        took = seconds(lambda: found.append(gbs.certify(families.halfspaces(a, b))), 3)  # noqa: B023
        yield Figure(
            f"build and certify {n} hyperplanes in {dimension} dimensions",
            f"{found[0].n_cells:,} cells in {took:.2f} s",
        )


def rules():
    """Mean queries until the posterior is 0.99 sure, with α = 0.1 and β = 0.25."""
    rng = np.random.default_rng(0)
    problems = {
        "64 thresholds": families.thresholds(64, noise=0.25),
        "16 random lines": families.halfspaces(rng.normal(size=(16, 2)), rng.normal(size=16), noise=0.25),
        "8 disjoint intervals": families.intervals([(i / 8, (i + 0.5) / 8) for i in range(8)], noise=0.25),
    }
    policies = {
        "plain": SGBS(),
        "strict": ModifiedSGBS(strict=True),
        "τ = 1/2": ModifiedSGBS(),
        "τ = 0": ModifiedSGBS(0),
    }
    for name, problem in problems.items():
        run = gbs.diagnostics.compare(
            problem, policies=policies, true_noise=0.1, steps=100, trials=4000, seed=0
        )
        table = gbs.diagnostics.comparison(run, 0.99)
        measured = ", ".join(f"{policy} {queries:.1f}" for policy, queries in table["queries"].items())
        yield Figure(name, measured, f"standard error at most {table['queries_se'].max():.2f}")


BENCHMARKS = [arrangements, rules]
