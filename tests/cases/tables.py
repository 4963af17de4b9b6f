"""Small files of cases, made from a seed."""

import numpy as np
import pandas as pd

import bayes_gbs as gbs

CASES = "fault,light,sound\nfan,red,hum\nfan,red,?\ndisk,green,click\ndisk,red,click\ndisk,green,hum\n"


def echoing(n, seed):
    """Two labels, told apart by one weak sign that six columns repeat."""
    rng = np.random.default_rng(seed)
    label = rng.integers(2, size=n)
    sign = label ^ (rng.random(n) < 0.25)
    return pd.DataFrame({"label": label} | {f"q{j}": sign ^ (rng.random(n) < 0.03) for j in range(6)})


def faults(n=90, seed=0):
    """Three labels, with states, yes and no, a measurement and gaps."""
    rng = np.random.default_rng(seed)
    label = np.arange(n) % 3

    def mostly(values):
        return np.array(values)[np.where(rng.random(n) < 0.7, label, rng.integers(3, size=n))]

    columns = {"light": mostly(["red", "green", "amber"]), "hums": mostly(["yes", "no", "no"])}
    columns["heat"] = (40 + 10 * label + 7 * rng.normal(size=n)).round(1).astype(str)
    frame = pd.DataFrame(columns).mask(rng.random((n, 3)) < 0.1, "?")
    frame.insert(0, "fault", np.array(["fan", "disk", "power"])[label])
    return frame


def searched(problem, frame, **options):
    """The means of (right, claimed, questions), each row answering for itself."""
    results = [
        (gbs.Search(problem, seed=0, **options).run(row.get), str(row.iloc[0])) for _, row in frame.iterrows()
    ]
    return np.mean([(own.best == (label,), own.probability, own.n_queries) for own, label in results], axis=0)
