"""Draw the README's figure: ``python docs/error_decay.py [FILE.png]``."""

import sys
from pathlib import Path

from matplotlib.figure import Figure

import bayes_gbs as gbs

problem = gbs.families.thresholds(64, noise=0.25)
shared = {"steps": 70, "trials": 20_000, "true_noise": 0.1, "seed": 0}
figure = Figure(figsize=(8, 3.6), layout="constrained")
ax = figure.subplots()
gbs.plots.error_decay(
    gbs.simulate(problem, **shared), gbs.certify(problem, true_noise=0.1), ax=ax, label="modified SGBS"
)
gbs.plots.error_decay(
    gbs.simulate(problem, policy="random", **shared), ax=ax, label="random queries", theory=False
)
ax.set_title("64 thresholds, one answer in ten wrong, 20,000 searches", fontsize="medium")
ax.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
figure.savefig(sys.argv[1] if sys.argv[1:] else Path(__file__).with_suffix(".png"), dpi=110)
