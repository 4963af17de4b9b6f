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
# # Where is an observer's threshold, when the slope and the lapse rate are unknown too?
#
# Write the experiment as a NumPyro model: draw what is unknown, then the answer. Here that is whether an observer
# sees a stimulus of intensity x, which may be any number from −3 to 3. Particles carry the posterior.

# %%
import warnings

warnings.filterwarnings("ignore", message="IProgress not found")

import tempfile
from pathlib import Path

import jax
import matplotlib.pyplot as plt
import numpy as np
import numpyro
import numpyro.distributions as dist

import bayes_gbs as gbs
from bayes_gbs import diagnostics, plots


def chance(x, threshold, slope, lapse):
    return lapse + (1 - 2 * lapse) * jax.nn.sigmoid(slope * (x - threshold))


def observer(x):
    threshold = numpyro.sample("threshold", dist.Normal(0, 1))
    slope = numpyro.sample("slope", dist.LogNormal(1.5, 0.5))
    lapse = numpyro.sample("lapse", dist.Beta(1, 30))
    numpyro.sample("seen", dist.Bernoulli(chance(x, threshold, slope, lapse)))


problem = gbs.from_numpyro(observer, dist.Uniform(-3, 3), target="threshold")
problem

# %% [markdown]
# ## Ask until the threshold is known to 0.08
#
# The observer is simulated. With a real one, show the stimulus of `search.ask()` and `search.tell` the response.

# %%
truth, rng = {"threshold": 0.7, "slope": 5, "lapse": 0.02}, np.random.default_rng(1)
search = gbs.Search(problem, precision={"threshold": 0.08}, budget=100, seed=1)
search.run(lambda x: rng.random() < chance(x, **truth))

# %%
search.summary().round(3)

# %%
plots.marginals(search, truth=truth)
figure, (left, right) = plt.subplots(1, 2, figsize=(11, 3.6), layout="constrained")
plots.curve(search, ax=left)
plots.joint(search, "threshold", "slope", ax=right)
plt.show()

# %% [markdown]
# `search.draws()` gives the posterior as ArviZ data, with each answer's log-likelihood.
#
# ## The same answers on a grid
#
# A saved experiment lists its designs and answers, and can be reanalysed under another model, prior or grid. This
# grid of slopes is too narrow, and the result says so.

# %%
stimuli = np.linspace(-3, 3, 61)
grid = {
    "threshold": np.linspace(-3.5, 3.5, 71),
    "slope": np.linspace(1, 3, 5),
    "lapse": np.linspace(0.005, 0.115, 4),
}
with tempfile.TemporaryDirectory() as folder:
    search.save(path := Path(folder) / "observer.json")
    narrow = gbs.from_numpyro(observer, stimuli, grid=grid, target="threshold")
    print(gbs.load(path, problem=narrow, reanalyse=True).result)

# %% [markdown]
# ## Is choosing the stimuli worth it, and do the intervals hold?
#
# Three hundred observers from the prior, under the policy that aims at the threshold and under random stimuli. A
# wider grid runs them all at once. Their true values lie between its points.

# %%
wide = gbs.from_numpyro(
    observer, stimuli, grid=grid | {"slope": np.geomspace(1.2, 16, 7)}, target="threshold"
)
study = diagnostics.compare(wide, policies=["information", "random"], steps=30, trials=300, seed=0)
figure, (left, right) = plt.subplots(1, 2, figsize=(11, 3.6), layout="constrained")
plots.recovery(study, "threshold", ax=left)
plots.recovery(study, "threshold", "coverage", ax=right).set_ylim(0.7, 1)
diagnostics.recovery(study).sel(site="threshold", step=30, drop=True).to_dataframe().round(3)

# %% [markdown]
# ## What the figures show
#
# - The stimuli soon settle around the threshold, and its interval closes on the truth.
# - The slope stays vague and the lapse rate keeps most of its prior. They are nuisance, so the search spends trials
#   on them only where that helps with the threshold.
# - After thirty trials, chosen stimuli leave less than half the error of random ones.
# - Under either policy the error matches the posterior SD, and about nine in ten of the 90% intervals hold.
