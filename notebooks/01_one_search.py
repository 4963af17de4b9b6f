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
# # How sure can one search be, if nobody knows how often the answers are wrong?
#
# One of 24 lines in the plane is the truth. We may ask on which side of it any point lies, and a quarter of the
# answers are wrong. The search is not told that: it has only a prior on the rate, with a mean near 0.2.

# %%
import warnings

warnings.filterwarnings("ignore", message="IProgress not found")
warnings.filterwarnings("ignore", module="arviz")  # Before version 1, it warns of its own future.

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import numpyro.distributions as dist

import bayes_gbs as gbs
from bayes_gbs import diagnostics, plots

rng = np.random.default_rng(3)
angle = rng.uniform(0, 2 * np.pi, 24)
normals, offsets = np.column_stack([np.cos(angle), np.sin(angle)]), rng.uniform(-1, 1, 24)
problem = gbs.families.halfspaces(normals, offsets, cube=True, noise=dist.Beta(2, 8))
problem

# %%
TRUTH, TRUE_NOISE = 7, 0.25
search = gbs.Search(problem, confidence=0.99, seed=0)
search.run(gbs.oracles.noisy(problem, TRUTH, noise=TRUE_NOISE, seed=1))

# %% [markdown]
# ## Where it asked
#
# Colour is the weighted vote W of the final posterior. The first ten cells asked are numbered.

# %%
figure, (left, right) = plt.subplots(1, 2, figsize=(12, 4.6), layout="constrained")
plots.arrangement(search, ax=left)
plots.neighbors(search, ax=right)
plt.show()
# %% [markdown]
# ## How the posterior moved

# %%
figure, axes = plt.subplots(1, 3, figsize=(12, 3.4), layout="constrained")
for plot, ax in zip((plots.posterior, plots.entropy, plots.odds), axes, strict=True):
    plot(search, ax=ax)

# %% [markdown]
# ## What it learned of the noise
#
# The search keeps the exact joint posterior of the hypothesis and the rate. NUTS, with the hypothesis summed
# out, must agree with it.

# %%
run = diagnostics.sample_noise(search, seed=0)
exact = search.marginal("noise")
print(f"exact posterior mean {exact.index @ exact:.3f}")
az.summary(diagnostics.to_arviz(run), var_names=["noise"], round_to=3)

# %%
az.plot_trace(diagnostics.to_arviz(run), var_names=["noise"])
plt.show()

# %%
figure, (left, right) = plt.subplots(1, 2, figsize=(12, 3.4), layout="constrained")
left.hist(run["posterior"]["noise"].values.ravel(), 30, density=True, color="#56B4E9", label="NUTS")
left.plot(exact.index, exact / np.gradient(exact.index), color="#0072B2", label="exact")
left.axvline(TRUE_NOISE, color="#D55E00", label="truth")
left.set(xlabel="flip rate", ylabel="posterior density")
left.legend(frameon=False)
plots.leave_one_out(search, ax=right)
plt.show()
# %%
doubts = diagnostics.leave_one_out(search)
doubts["was_wrong"] = doubts["answer"] != problem.signs[TRUTH, doubts["query"]]
doubts.groupby("was_wrong")["probability_wrong"].agg(["count", "min", "max"]).round(3)

# %% [markdown]
# ## Would a rate fixed too low have been noticed?
#
# Give the same answers to a search that believes only 2% are wrong, and check both against their own predictions.

# %%
naive = gbs.Search(problem.replace(noise=0.02))
for query, answer in search.history:
    naive.tell(query, answer)

figure, (left, right) = plt.subplots(1, 2, figsize=(12, 3.4), layout="constrained")
plots.predictive_check(search, ax=left).set_title("unknown rate", loc="left")
plots.predictive_check(naive, ax=right).set_title("rate fixed at 0.02", loc="left")
plt.show()
# %% [markdown]
# One search is an anecdote. Here are 1,000, each with its own truth and its own rate from the prior.

# %%
study = diagnostics.compare(
    problem, noises={"unknown": problem.noise, "0.02": 0.02}, steps=40, trials=1000, seed=0
)
ax = None
for name in ("unknown", "0.02"):
    ax = plots.calibration(study.sel(beta=name), ax=ax, label=f"rate {name}")
diagnostics.comparison(study)[["confident", "queries", "error", "error_se"]].round(3)

# %% [markdown]
# ## What the figures show
#
# - The queries gather along the true line, in the cells where W changes sign.
# - The search is right although a quarter of its answers are wrong. It learns the rate on the way, NUTS agrees
#   with the exact posterior, and the answers that it doubts are the ones that were in fact wrong.
# - A rate fixed at 0.02 fails its predictive check. Over many searches it stops early and is wrong about four
#   times in ten while claiming 95%. With the rate unknown the claims lie on the diagonal, and the price is more
#   queries: a fifth of the searches, the noisiest, are still unsure after 40.
