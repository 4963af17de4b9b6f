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


def patients(n, seed=0):
    """Invented people, of whom an eighth have the rarest of three diagnoses. Their signs tell it only in part."""
    rng = np.random.default_rng(seed)
    label = rng.choice(3, n, p=[0.5, 0.375, 0.125])
    columns = {
        "diagnosis": np.array(["flu", "gout", "mumps"])[label],
        "age": rng.integers(18, 80, n),
        "weight": (70 + 5 * label + 12 * rng.normal(size=n)).round(),
        "sex": rng.choice(["F", "M"], n),
        "town": rng.choice(["Ely", "Deal", "Ashby", "Corby"], n),
        "job": rng.choice(["nurse", "clerk", "driver"], n),
    }
    for own, sign in enumerate(["fever", "sore toe", "swelling"]):
        columns[sign] = np.where(rng.random(n) < np.where(label == own, 0.7, 0.2), "yes", "no")
    return pd.DataFrame(columns)


def visits(frame, count, seed=0):
    """Each patient several times, at a weight that moves a little. The index is the patient."""
    frame = pd.concat([frame] * count)
    return frame.assign(weight=frame["weight"] + np.random.default_rng(seed).integers(-1, 2, len(frame)))
