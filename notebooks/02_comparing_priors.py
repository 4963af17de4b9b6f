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
# # What does a good prior save, and what does a confidently wrong one cost?
#
# The truth is one of 128 thresholds and usually lies near 90. One answer in ten is wrong. We compare a uniform
# prior, one that knows where truths lie, one that is sure of the wrong place, and that same wrong prior with
# a tenth of its mass spread evenly.

# %%
import warnings

warnings.filterwarnings("ignore", message="IProgress not found")
warnings.filterwarnings("ignore", module="arviz")  # Before version 1, it warns of its own future.

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import numpyro
import numpyro.distributions as dist
from scipy import stats

import bayes_gbs as gbs
from bayes_gbs import diagnostics, plots

problem = gbs.families.thresholds(128, noise=0.1)
place = np.arange(128)
world, wrong = stats.norm(90, 6).pdf(place), stats.norm(50, 6).pdf(place)
priors = {
    "uniform": np.full(128, 1 / 128),
    "informed": world,
    "wrong": wrong,
    "wrong, hedged": 0.9 * wrong + 0.1 / 128,
}

figure, ax = plt.subplots(figsize=(6.4, 3), layout="constrained")
for (name, prior), colour in zip(priors.items(), ("#0072B2", "#D55E00", "#009E73", "#CC79A7"), strict=True):
    ax.plot(place, prior, color=colour, label=name)
ax.set(xlabel="threshold", ylabel="prior probability", yscale="log", ylim=(1e-12, 1))
ax.legend(frameon=False)
plt.show()
# %% [markdown]
# Every prior meets the same truths and the same wrong answers, so differences between them are paired.

# %%
run = gbs.compare_priors(problem, priors, truth=world, steps=90, trials=2000, seed=0)
table = diagnostics.comparison(run, confidence=0.95)
table[["confident", "queries", "queries_difference", "queries_difference_se", "error", "final_error"]].round(
    3
)

# %%
figure, axes = plt.subplots(2, 2, figsize=(11, 7), layout="constrained")
plots.error_decay(run, ax=axes[0, 0])
plots.log_C(run, ax=axes[0, 1])
plots.comparison(run, ax=axes[1, 0])
plots.comparison(run, "error", ax=axes[1, 1])
plt.show()

# %% [markdown]
# Each trial is a draw, so ArviZ's own plots apply. Here is the spread of the queries needed to reach 95%.

# %%
az.plot_forest(diagnostics.to_arviz(diagnostics.stops(run)), var_names=["queries"], combined=True)
plt.show()

# %% [markdown]
# ## One finished search
#
# Run under the wrong prior, with the truth at 90. How would the same answers read under the other priors?

# %%
search = gbs.Search(problem.replace(prior=wrong), seed=0)
search.run(gbs.oracles.noisy(problem, 90, seed=0))

# %%
plots.prior_sensitivity(search, priors)
diagnostics.prior_sensitivity(search, priors).round(3)

# %% [markdown]
# ## Priors as distributions, and a prior from past searches
#
# A prior may be a NumPyro distribution, for the hypothesis or for any named site, such as the noise. And where the
# world is not known, `learn_prior` estimates it: here from twenty past searches under the uniform prior.

# %%
past = [gbs.Search(problem, seed=seed) for seed in range(20)]
truths = np.random.default_rng(0).choice(place, len(past), p=world / world.sum())
for seed, (earlier, truth) in enumerate(zip(past, truths, strict=True)):
    earlier.run(gbs.oracles.noisy(problem, truth, seed=seed))

others = {
    "uniform": None,
    "learned": gbs.learn_prior(past),
    "Normal(90, 6)": dist.Normal(90, 6),
    "the same, noise unknown": {"hypothesis": dist.Normal(90, 6), "noise": dist.Beta(2, 8)},
}
second = gbs.compare_priors(problem, others, truth=world, steps=60, trials=500, seed=0)

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 3.4), layout="constrained")
left.plot(place, world, color="#666666", linestyle="--", label="the world")
left.plot(others["learned"], color="#0072B2", label="learned")
left.plot(truths, np.zeros(len(truths)), "|", color="#D55E00", markersize=12, label="past truths")
left.set(xlabel="threshold", ylabel="prior probability")
left.legend(frameon=False)
plots.comparison(second, ax=right)
diagnostics.comparison(second)[["queries", "queries_difference", "queries_difference_se", "error"]].round(3)

# %% [markdown]
# ## The priors of your own model
#
# Here the unknown is continuous: the level at which a sensor's reading crosses its midpoint. Each search goes on until
# that level has an SD of 0.1. C is now the odds against lying within a tolerance of the truth, by default twice that
# precision.


# %%
def sensor(x):
    level = numpyro.sample("level", dist.Normal(0, 2))
    numpyro.sample("on", dist.Binomial(4, logits=3 * (x - level)))


model = gbs.from_numpyro(sensor, np.linspace(-4, 4, 16), particles=1000)
beliefs = {"vague": None, "informed": dist.Normal(1, 0.15), "wrong": dist.Normal(0, 0.15)}
third = gbs.compare_priors(
    model,
    beliefs,
    truth={"level": dist.Normal(1, 0.15)},
    precision={"level": 0.1},
    steps=16,
    trials=24,
    seed=0,
)

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 3.6), layout="constrained")
plots.log_C(third, ax=left)
plots.stops(third, ax=right)
diagnostics.comparison(third)[
    ["confident", "queries", "queries_difference_se", "error", "final_error"]
].round(2)

# %% [markdown]
# ## What the figures show
#
# - The informed prior saves between four and five of about sixteen queries, with no more errors.
# - The confidently wrong prior costs about 29 more, and its claims are false: three stops in ten at 95% are wrong.
#   Given enough answers it does recover, since log C falls at much the same slope from a far higher start.
# - Spreading a tenth of that prior evenly removes most of the cost and nearly all the false claims.
# - For one finished search, the conclusion holds under every prior though its probability moves, and the evidence
#   singles out the wrong prior by about twenty nats.
# - Twenty past searches give a prior that saves nearly as many queries as knowing the world does.
# - On a model of your own, the informed prior reaches the precision in half the queries. The wrong one mostly reaches
#   it too, but in the wrong place: its odds against the truth are still above even when it stops.
