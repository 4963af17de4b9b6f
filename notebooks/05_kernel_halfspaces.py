# %% [markdown]
# # Kernel halfspaces, and which labels to ask for
#
# One label in ten is wrong. **Can we still find the boundary, say how sure we are of it, and get there with
# fewer labels by choosing them?**

# %%
import warnings

warnings.filterwarnings("ignore", message="IProgress not found")
warnings.filterwarnings("ignore", module="arviz")  # Before version 1, it warns of its own future.

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_moons
from sklearn.metrics import log_loss

import bayes_gbs as gbs

plt.style.use("tableau-colorblind10")
BLUE, ORANGE = "#0072B2", "#D55E00"


def noisy_moons(n, seed):
    X, y = make_moons(n, noise=0.2, random_state=seed)
    wrong = np.random.default_rng(seed).permutation(n) < n // 10
    return X, y ^ wrong, wrong


X, y, wrong = noisy_moons(150, seed=0)
X_test, y_test = make_moons(1000, noise=0.2, random_state=1)

# %% [markdown]
# ## Two learners
#
# The first minimises the absolute loss over a ball in the space of the kernel 1/(1 − ⟨x, x′⟩/2). The second puts
# a Gaussian prior on the halfspace, and priors on the steepness of the transfer function and on the flip rate.

# %%
erm = gbs.KernelHalfspaceClassifier().fit(X, y)
bayes = gbs.BayesianKernelHalfspace(random_state=0).fit(X, y)

print(f"ERM: B = {erm.B_:,.0f}, training loss {erm.objective_:.3f}, duality gap {erm.duality_gap_:.0e}")
print(f"Bayesian: flip rate {bayes.noise_:.2f}, steepness {bayes.steepness_:.1f}")
for kernel, weight in zip(bayes.kernels_, bayes.kernel_weights_, strict=True):
    print(f"  {kernel}: posterior weight {weight:.2f}")
for name, model in {"ERM": erm, "Bayesian": bayes}.items():
    loss = log_loss(y_test, model.predict_proba(X_test))
    print(f"{name}: test accuracy {model.score(X_test, y_test):.3f}, log loss {loss:.2f}")

# %%
across, up = np.meshgrid(np.linspace(-1.8, 2.8, 60), np.linspace(-1.3, 1.8, 45))
grid = np.column_stack([across.ravel(), up.ravel()])
panels = [
    ("ERM: f, clipped", erm.predict_proba(grid)[:, 1], "PuOr_r", 1),
    ("Bayesian: P(label 1)", bayes.predict_proba(grid)[:, 1], "PuOr_r", 1),
    ("Bayesian: spread of P over draws", bayes.draws(grid, 500).probability.std(axis=0), "Greys", 0.5),
]
figure, axes = plt.subplots(1, 3, figsize=(13, 3.9), sharey=True, layout="constrained")
for axis, (title, values, colours, top) in zip(axes, panels, strict=True):
    surface = axis.contourf(across, up, values.reshape(up.shape), np.linspace(0, top, 11), cmap=colours)
    figure.colorbar(surface, ax=axis)
    axis.scatter(*X[y == 0].T, c=BLUE, marker="o", edgecolors="white", label="label 0")
    axis.scatter(*X[y == 1].T, c=ORANGE, marker="^", edgecolors="white", label="label 1")
    axis.scatter(*X[wrong].T, s=130, facecolors="none", edgecolors="black", label="flipped")
    axis.set(title=title, xlabel="feature 1")
axes[0].set_ylabel("feature 2")
figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
plt.show()

# %% [markdown]
# ## Is the fast approximation right?
#
# That fit used expectation propagation (EP). NUTS samples the same model, and ArviZ says
# whether its chains can be trusted.

# %%
sampled = gbs.BayesianKernelHalfspace("nuts", random_state=0).fit(X, y)
with warnings.catch_warnings(action="ignore", category=UserWarning):  # the Pareto k is printed instead
    print({name: round(value, 3) for name, value in sampled.diagnose().items()})
print(f"EP's own elpd_loo: {bayes.diagnose()['elpd_loo']:.1f}")
chains = gbs.diagnostics.to_arviz(sampled.posterior_)
az.summary(chains, var_names=["steepness", "noise"], round_to=3)

# %%
az.plot_trace(chains, var_names=["steepness", "noise"])
plt.gcf().set_layout_engine("constrained")
plt.show()

# %%
by_nuts, by_ep = sampled.predict_proba(X_test)[:, 1], bayes.predict_proba(X_test)[:, 1]
posterior = sampled.posterior_["posterior"]

figure, axes = plt.subplots(1, 2, figsize=(10, 3.5), layout="constrained")
axes[0].hist(posterior["noise"].values.ravel(), bins=40, density=True)
axes[0].axvline(0.1, color="black", linestyle="--", label="the true rate")
axes[0].set(title="The flip rate", xlabel="flip rate", ylabel="posterior density")
axes[0].legend()
axes[1].scatter(by_nuts, by_ep, s=6)
axes[1].axline((0, 0), slope=1, color="black", linewidth=0.8)
distance = np.abs(by_nuts - by_ep).mean()
axes[1].set(title=f"Mean distance {distance:.3f}", xlabel="P(label 1) by NUTS", ylabel="P(label 1) by EP")
plt.show()

# %% [markdown]
# ## Choosing the labels
#
# `ActiveLearner` is generalized binary search with such a posterior as the hypotheses: of the points where they
# disagree most, it asks for the one expected to correct the most predictions. Beside it is the same learner,
# told the labels of random points.

# %%
COUNTS = range(10, 61, 10)


def learn(seed, active):
    pool, labels, _ = noisy_moons(500, seed)
    learner, errors = gbs.ActiveLearner(pool, seed=seed), []
    for count in range(1, COUNTS[-1] + 1):
        row = learner.ask() if active else count  # the pool is shuffled
        learner.tell(row, labels[row])
        if count in COUNTS:
            errors.append(np.mean(learner.predict(X_test) != y_test))
    return learner, errors


figure, (left, right) = plt.subplots(1, 2, figsize=(11, 3.8), layout="constrained")
for name, active, colour, style in [("chosen", True, BLUE, "-"), ("random", False, ORANGE, "--")]:
    errors = np.array([learn(seed, active)[1] for seed in range(2, 14)])
    mean, error = errors.mean(axis=0), errors.std(axis=0, ddof=1) / len(errors) ** 0.5
    left.plot(COUNTS, mean, style, color=colour, label=name)
    left.fill_between(COUNTS, mean - error, mean + error, color=colour, alpha=0.2)
    print(f"{name} labels: test error {mean[2]:.3f} after 30, {mean[-1]:.3f} after 60")
left.set(title="Mean of 12 pools ± standard error", xlabel="labels", ylabel="test error", ylim=(0, None))
left.legend()

learner, _ = learn(2, active=True)
pool, labels, _ = noisy_moons(500, 2)
asked = np.array([row for row, _ in learner.history])
right.scatter(*pool.T, s=6, c="0.75", label="pool")
right.scatter(*pool[asked[labels[asked] == 0]].T, c=BLUE, marker="o", label="told 0")
right.scatter(*pool[asked[labels[asked] == 1]].T, c=ORANGE, marker="^", label="told 1")
right.contour(across, up, learner.predict_proba(grid)[:, 1].reshape(up.shape), [0.5], colors="black")
right.set(title="The 60 questions of one run, and its boundary", xlabel="feature 1", ylabel="feature 2")
right.legend(loc="lower left")
plt.show()

# %% [markdown]
# ## What the figures show
#
# - Both learners find the boundary between the moons. ERM, at the large B that cross-validation picks here, is
#   also certain far from any data and bends to reach a stray flipped label. The Bayesian fit returns to 1/2 out
#   there, and has the better accuracy and log loss.
# - The chains mix with no divergences, and the posterior of the flip rate is centred near the true 10%, though 150
#   labels leave it wide. EP's probabilities are about 0.01 from those of NUTS. The worst Pareto k is above 0.7, so
#   ArviZ's LOO is rough; EP's own estimate is close to it.
# - The questions gather along the boundary and at the tips of the moons. 30 chosen labels do about as well as 60
#   random ones. By 60 the error is under 5%.
