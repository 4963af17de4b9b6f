"""Invented keys for the page: random ones, and a small one with pictures."""

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw

#: Two of its rows are equal.
BIRDS = """bird,colour,crest,crest shape,length (cm),family,photo
jay,blue|brown,yes,pointed,32..35,crows,jay.png
crow,black,no,,44..51,crows,
raven,black,no,,54..67,crows,
tit,blue|yellow,no,,10.5..12,tits,
hoopoe,brown,yes,fan,25..29,hoopoes,
rook,black,no,,44..51,crows,
"""
BIRD_QUESTIONS = """query,wording,help,picture,inapplicable_if,cost
colour,What colour is its back?,Look in good light.,backs.png,,
crest shape,,,https://pictures.invalid/crests.png,crest=no,
length (cm),How long is it?,,,,3
"""
COLOUR, LENGTH = "What colour is its back?", "How long is it?"
#: The end of a link with answers that identify it.
JAY = "q.colour=blue&q.crest=yes&q.length%20(cm)=33"


def picture(path, size=(300, 200), colour="steelblue", **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    drawn = Image.new("RGB", size, "ivory")
    ImageDraw.Draw(drawn).ellipse([size[0] / 4, size[1] / 4, size[0] * 0.75, size[1] * 0.75], colour)
    drawn.save(path, **options)
    return path


def birds(folder):
    """The arguments that read the key of birds, once it is written."""
    (folder / "birds.csv").write_text(BIRDS)
    (folder / "questions.csv").write_text(BIRD_QUESTIONS)
    picture(folder / "jay.png")
    picture(folder / "backs.png", colour="sienna")
    return [folder / "birds.csv", "--questions", folder / "questions.csv", "--ignore", "family"]


def random_table(folder, seed):
    """The path of a table with every kind of entry, and the reader's options, which vary with the seed."""
    rng = np.random.default_rng(seed)
    n = int(rng.integers(3, 25))

    def states(names):
        return ["|".join(rng.choice(names, 1 + (rng.random() < 0.3), replace=False)) for _ in range(n)]

    def measured(low, high):
        kinds = [f"{low}", f"{low}..{high}", f"{low}..{high}", f">{low}", f"<={high}", f"{low}|{high}", "n/a"]
        return kinds[rng.integers(len(kinds))]

    def spans(scale):
        ends = np.sort(rng.lognormal(0, 1, (n, 2)) * scale, axis=1).round(1)
        return [measured(*own) for own in ends]

    columns = {
        "wings": states(["yes", "no"]),
        "veins": states(["few", "many", "net"]),
        "spots": states(["none", "one", "rows", "rings"]),
        "hairy": rng.choice(["yes", "no"], n),
        "shade": states(["pale", "mid", "dark", "black"]),
        "span": spans(10),
        "mass": spans(1000),
        "legs": rng.choice([0, 2, 6, 8], n),
    }
    table = pd.DataFrame(columns).astype(str).mask(rng.random((n, len(columns))) < 0.1, "?")
    table.iloc[-1] = table.iloc[0]
    table.insert(0, "name", [f"kind {row}" for row in range(n)])
    table["order"], table["abundance"] = [f"order {row % 3}" for row in range(n)], rng.integers(1, 9, n)
    table.to_csv(folder / "table.csv", index=False)
    (folder / "questions.csv").write_text(
        "query,cost,noise,inapplicable_if,type,states\n"
        "veins,2,,wings=no,,\nspots,,0.2,veins=few,,\nspan,5,,wings=no,,\nmass,3,,,,\n"
        "shade,,,legs=0,ordered,pale|mid|dark|black\n"
    )
    options = {
        "noise": [0.05, 0.0, (0.01, 0.3), 0.2][seed % 4],
        "none_of_these": [0.05, 0.0, 0.4][seed % 3],
        "prior": "abundance",
    }
    options |= {"group": "order"} if seed % 5 < 2 else {"ignore": "order"}
    options |= {"questions": folder / "questions.csv"} if seed % 7 < 5 else {}
    return folder / "table.csv", options | ({"repeat": True} if seed % 6 == 3 else {})


def flags(options):
    """Those of the command line, for a reader's options."""
    said = {name: ",".join(map(str, own)) if isinstance(own, tuple) else own for name, own in options.items()}
    return [f"--{name.replace('_', '-')}" + f"={own}" * (own is not True) for name, own in said.items()]
