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
# Any NumPyro model with a finite answer can be searched. This one is a Weibull psychometric function: the chance
# of seeing a stimulus of log intensity x.

# %%
import warnings

warnings.filterwarnings("ignore", message="IProgress not found")

import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
import numpyro
import numpyro.distributions as dist

import bayes_gbs as gbs
from bayes_gbs import plots


def chance(x, threshold, slope, lapse):
    return 1 - lapse - (0.98 - lapse) * jnp.exp(-(10 ** (slope * (x - threshold))))


def observer(x):
    threshold = numpyro.sample("threshold", dist.Uniform(-2, 0))
    slope = numpyro.sample("slope", dist.Uniform(0.5, 8))
    lapse = numpyro.sample("lapse", dist.Uniform(0, 0.04))
    numpyro.sample("seen", dist.Bernoulli(chance(x, threshold, slope, lapse)))


stimuli = np.linspace(-2, 0, 41).round(2)
grid = {"threshold": stimuli, "slope": np.linspace(0.5, 8, 6), "lapse": np.linspace(0, 0.04, 5)}
problem = gbs.from_numpyro(observer, stimuli, grid=grid, target="threshold")
problem

# %% [markdown]
# ## Forty trials with a simulated observer

# %%
truth, rng = {"threshold": -0.7, "slope": 3.5, "lapse": 0.02}, np.random.default_rng(0)
search = gbs.Search(problem, confidence=None, budget=40, seed=0)
search.run(lambda x: rng.random() < chance(x, **truth))

# %%
figure, axes = plt.subplots(1, 4, figsize=(13, 3.2), layout="constrained", width_ratios=[2, 1.4, 1, 1])
x, seen = np.array(search.history).T
for answer, marker, colour, label in ((1, "^", "#0072B2", "seen"), (0, "v", "#D55E00", "missed")):
    axes[0].scatter(
        np.flatnonzero(seen == answer) + 1, x[seen == answer], marker=marker, color=colour, label=label
    )
axes[0].axhline(truth["threshold"], color="grey", label="true threshold")
axes[0].set(xlabel="trial", ylabel="log intensity")
axes[0].legend(frameon=False, ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1), fontsize="small")
for ax, site in zip(axes[1:], truth, strict=True):
    marginal = search.marginal(site)
    ax.bar(marginal.index, marginal, 0.8 * np.diff(marginal.index)[0], color="#0072B2")
    ax.axvline(truth[site], color="#D55E00")
    ax.set(xlabel=site, ylabel="posterior probability")

# %% [markdown]
# ## Is choosing the stimuli worth it?
#
# A thousand observers from the prior, under the policy that aims at the threshold and under random stimuli. An
# error is any estimate but the exact grid point.

# %%
study = gbs.diagnostics.compare(problem, policies=["information", "random"], steps=40, trials=1000, seed=0)
figure, (left, right) = plt.subplots(1, 2, figsize=(11, 3.6), layout="constrained")
plots.error_decay(study, ax=left, theory=False).set(yscale="linear", ylim=(0, 1))
plots.calibration(study.sel(policy="information"), ax=right)
gbs.diagnostics.comparison(study)[
    ["final_error", "final_error_difference", "final_error_difference_se"]
].round(3)

# %% [markdown]
# ## What the figures show
#
# - Within ten trials the stimuli settle around the threshold, and after forty it is known to about one grid step
#   of 0.05.
# - The slope stays vague and the lapse rate keeps its prior. They are nuisance, so the search spends trials on
#   them only where that helps with the threshold.
# - Chosen stimuli find the exact grid point about twice as often as random ones, and the claimed probabilities
#   match the share that is right.
