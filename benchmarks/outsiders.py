"""Specimens that are in no row of their table."""

import csv
import tempfile
from pathlib import Path

import numpy as np

import bayes_gbs as gbs
from benchmarks.harness import Figure, data

NOISE, OUTSIDERS = 0.05, 0.05
#: Each table is searched about this often for its own rows, and this often with the true row left out.
INSIDE, OUTSIDE = 2000, 400
TABLES = {
    "wiser": {},
    "zoo": {"ignore": ["type"]},
    "minerals": {},
    "mushroom_species": {},
    "guess_who": {},
    "disease_symptom": {},
    "flex_coverage": {},
    "ant_genera": {},
    "grass_genera": {},
}


def specimen(problem, row, rng):
    """An oracle that has one true value of each character, drawn from the row's entry, and errs anew each time."""
    likelihood, values = problem.likelihood, {}

    def answer(query):
        index = problem.queries.index(query)
        column = likelihood.columns[index]
        outcomes = column.outcomes(2048)
        fit, miss = (own[column.codes[row]] for own in column.masses(outcomes))
        true = values.setdefault(query.rstrip("'"), rng.choice(len(fit), p=fit / fit.sum()))
        if not column.known[column.codes[row]]:
            miss = 1.0 * (np.arange(len(fit)) != true) if column.kind != "numeric" else miss
        pieces = outcomes[rng.choice(len(miss), p=miss / miss.sum()) if rng.random() < NOISE else true]
        if column.kind != "numeric" or np.isnan(pieces[0][0]):
            return column.spell(pieces)
        reach = (column.high - column.low) / 4
        ends = np.round(np.clip(pieces[0], column.low - reach, column.high + reach) * column.per_unit)
        return rng.integers(ends[0], ends[1] + 1) / column.per_unit

    return answer


def ending(problem, oracle, truth, seed):
    """Whether it stopped on a name, its claim, whether that was right, and its questions."""

    def tolerant(query):  # A state that only the missing row has is no option, and is skipped.
        try:
            return problem.likelihood.parse(problem.queries.index(query), oracle(query))
        except ValueError:
            return None

    result = gbs.Search(problem, seed=seed).run(tolerant)
    return result.reason == "confident", result.probability, truth in result.best, result.n_queries


def trial(name, repeats):
    """The share of outsiders that get a name; the claim and accuracy of stops on a name; and the questions."""
    path = gbs.examples.MINERALS if name == "minerals" else data(f"tables/{name}.csv")
    with open(path, encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    header += [heading + "'" * copy for copy in range(1, repeats) for heading in header[1:]]
    rows = [[f"row {place}", *row[1:] * repeats] for place, row in enumerate(rows)]
    with tempfile.TemporaryDirectory() as folder:

        def read(kept):
            with open(Path(folder, "table.csv"), "w", encoding="utf-8", newline="") as file:
                csv.writer(file).writerows([header, *kept])
            return gbs.read_table(file.name, noise=NOISE, none_of_these=OUTSIDERS, **TABLES[name])

        whole, inside, outside = read(rows), [], []
        for place, (truth, *_) in enumerate(rows):
            without = read(rows[:place] + rows[place + 1 :])
            for problem, found, count in (whole, inside, INSIDE), (without, outside, OUTSIDE):
                for seed in range(round(count / len(rows))):
                    oracle = specimen(whole, place, np.random.default_rng([place, seed]))
                    found.append(ending(problem, oracle, truth, seed))
    weight = np.repeat([(1 - OUTSIDERS) / len(inside), OUTSIDERS / len(outside)], [len(inside), len(outside)])
    named, claimed, right, questions = np.array(inside + outside, float).T
    stops = [np.average(own, weights=weight * named) if named.any() else np.nan for own in (claimed, right)]
    return [named[len(inside) :].mean(), *stops, weight @ questions]


def left_out():
    """One search in twenty is for a row that was left out of the table."""
    for name, repeats in [*((name, 1) for name in TABLES), ("wiser", 3)]:
        said = "{:.0%} of outsiders named; stops claim {:.1%} and are {:.1%} right; {:.1f} questions"
        what = name + ", each question three times" * (repeats > 1)
        yield Figure(what, said.format(*trial(name, repeats)))


BENCHMARKS = [left_out]
