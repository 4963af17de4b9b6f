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
# # How should a pendulum be pushed, to learn its mass and length?
#
# Each push changes what the next one will show. So the model takes a state, here the angle and the speed, and returns
# the next. Both are seen after every step, and both are jostled by noise.

# %%
import warnings

warnings.filterwarnings("ignore", message="IProgress not found")

import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
import numpyro
import numpyro.distributions as dist

import bayes_gbs as gbs

STEP, STEPS = 0.05, 40


def pendulum(torque, state):
    mass = numpyro.sample("mass", dist.LogNormal(0, 0.1))
    length = numpyro.sample("length", dist.LogNormal(0, 0.1))
    angle, speed = state
    acceleration = -1.5 * 9.81 * jnp.sin(angle) / length + 3 * (torque - 0.1 * speed) / (mass * length**2)
    return numpyro.sample("seen", dist.Normal(state + STEP * jnp.stack([speed, acceleration]), 0.022))


problem = gbs.from_numpyro(pendulum, dist.Uniform(-1, 1), state=np.zeros(2))
problem

# %% [markdown]
# ## One step ahead, and forty
#
# The greedy rule asks for the torque whose own answer tells most. With a state and a budget, the default is instead to
# look ahead: before each push it plans all those that are left, and takes the first. Both meet the same pendulum,
# which the model itself plays.

# %%
TRUTH = {"mass": 1.1, "length": 0.95}
searches = {
    "greedy": gbs.Search(problem, policy="information", budget=STEPS, seed=0),
    "looking ahead": gbs.Search(problem, budget=STEPS, seed=0),
}
for name, search in searches.items():
    print(f"{name}: {search.run(search.belief.oracle(TRUTH, np.random.default_rng(0)))}")

# %% [markdown]
# ## A protocol fixed in advance
#
# If the torques must be programmed before the start, `plan` chooses them all at once.

# %%
protocol = gbs.plan(problem, STEPS)
print(f"expected to tell {protocol.worth:.2f} ± {protocol.se:.2f} nats")

searches["fixed plan"] = fixed = gbs.Search(problem, seed=0)
push = fixed.belief.oracle(TRUTH, np.random.default_rng(0))
for torque in protocol:
    fixed.tell(torque, push(torque))

# %% [markdown]
# ## The three together

# %%
figure, (*torques, angles, errors) = plt.subplots(
    5, sharex=True, figsize=(8, 7), height_ratios=[1, 1, 1, 3, 3], layout="constrained"
)
seconds = STEP * np.arange(STEPS + 1)
for (name, search), torque, colour in zip(searches.items(), torques, ("C0", "C1", "C2"), strict=True):
    designs, answers = zip(*search.history, strict=True)
    torque.stairs(designs, seconds, fill=True, color=colour, label=name)
    torque.set(ylabel="torque")
    angles.plot(seconds, [0, *(angle for angle, _ in answers)], colour)
    errors.plot(seconds, gbs.diagnostics.trajectory(search)["sd"].sel(site="length"), colour)
angles.set(ylabel="angle, in radians")
errors.set(xlabel="seconds", ylabel="SD of the length", ylim=0)
figure.legend(loc="outside upper center", ncols=3)

# %% [markdown]
# The greedy rule keeps turning the torque about, since that tells most at once, and so the pendulum hardly moves. The
# other two push with the swing. They learn a little less at first, and far more by the end: only a wide swing tells
# the length from the mass.
