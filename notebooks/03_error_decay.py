# ---
# jupyter:
#   jupytext:
#     formats: ipynb,py:percent
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # How close do the algorithms come to their theorems?
#
# There are 64 thresholds, and each answer is wrong with probability α = 0.1. The soft-decision searches assume
# β = 0.25, the value that makes Theorem 4 strongest.

# %%
import warnings

warnings.filterwarnings("ignore", message="IProgress not found")

import matplotlib.pyplot as plt
import numpy as np

import bayes_gbs as gbs
from bayes_gbs import algorithms, bounds, diagnostics, plots

ALPHA, STEPS = 0.1, 72
problem = gbs.families.thresholds(64, noise=bounds.best_noise(ALPHA))
certificate = gbs.certify(problem, true_noise=ALPHA)
certificate

# %% [markdown]
# ## Four algorithms
#
# GBS believes every answer. NGBS repeats each query as often as Theorem 2 asks for an error of 0.05.

# %%
repeats = bounds.ngbs_repeats(6, ALPHA, 0.05)
shared = {"steps": STEPS, "true_noise": ALPHA, "seed": 0}
runs = {
    "GBS": gbs.simulate(problem, trials=500, algorithm=lambda p, seed: algorithms.GBS(p), **shared),
    f"NGBS, R = {repeats}": gbs.simulate(
        problem, trials=500, algorithm=lambda p, seed: algorithms.NGBS(p, repeats=repeats), **shared
    ),
    "SGBS": gbs.simulate(problem, trials=20_000, policy="sgbs", **shared),
    "modified SGBS": gbs.simulate(problem, trials=20_000, policy="modified_sgbs", **shared),
}

figure, ax = plt.subplots(figsize=(9, 5), layout="constrained")
for name, run in runs.items():
    plots.error_decay(run, certificate, ax=ax, label=name, theory=name == "modified SGBS")
plain = [bounds.sgbs_error(np.sqrt(64 * 63 / 2), 0.5, ALPHA, problem.noise, n) for n in range(STEPS + 1)]
ax.plot(plain, "--", color="#009E73", label="bound on plain SGBS")
ax.plot(6 * repeats, bounds.ngbs_error(6, repeats, ALPHA), "v", color="#D55E00", label="Theorem 2's bound")
ax.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
plt.show()
# %%
for name in ("SGBS", "modified SGBS"):
    decay, stops = diagnostics.decay(runs[name]), diagnostics.stops(runs[name], 0.95)
    rate = f"{decay['fitted_rate']:.3f} ± {decay['fitted_rate_se']:.3f}"
    print(
        f"{name}: the error shrinks by {rate} a query; 95% sure after {stops['queries'].mean():.1f} queries"
    )
print(
    f"Theorem 4 promises {certificate.decay_rate:.3f}, and an error of 0.05 after {certificate.modified_sgbs_queries}"
)

# %% [markdown]
# ## The odds against the truth, and the choice of β
#
# The proof follows C, the odds against the truth. Lemma 2 says that no query raises its expectation, as long
# as β ≥ α. The check uses the exact one-step ratio, because a sample mean of C is dominated by rare trials.

# %%
study = diagnostics.compare(
    problem, noises=[0.25, 0.1, 0.05], true_noise=ALPHA, steps=40, trials=4000, seed=0
)
figure, axes = plt.subplots(1, 3, figsize=(13, 3.8), layout="constrained")
for plot, ax in zip((plots.log_C, plots.supermartingale, plots.stops), axes, strict=True):
    plot(study, ax=ax)
table = diagnostics.comparison(study)[["queries", "error", "error_se"]].round(3)
table.assign(lemma_2_holds=diagnostics.supermartingale(study)["holds"])

# %% [markdown]
# ## What the figures show
#
# - GBS ends after six queries and is wrong almost half the time. NGBS meets Theorem 2's bound, which is tight, to
#   within Monte Carlo error, but takes 42 queries to reach an error that soft decisions reach in about 21.
# - Plain and modified SGBS are hard to tell apart. Both remove about 21% of the error with each query, twice what
#   Theorem 4 promises, and both stay between the information floor and their bounds.
# - β = α stops soonest among the settings that keep Lemma 2, with a ratio of exactly 1. A larger β is slower
#   and safer. A smaller one breaks the lemma, which the check flags, and doubles the error for little gain.
