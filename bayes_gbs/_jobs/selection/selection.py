"""Pick the most accurate of many trained models with few labels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from bayes_gbs._jobs.selection.ballots import Ballots
from bayes_gbs._jobs.selection.forecast import Evidence, Forecast
from bayes_gbs._jobs.selection.prior import NOVELTY, prior_belief
from bayes_gbs._jobs.selection.votes import Label, Votes, as_label, read_votes
from bayes_gbs._numerics.checks import whole, within
from bayes_gbs._numerics.progress import progress
from bayes_gbs._search.loop import Loop, Told, Verdict, pick_best

if TYPE_CHECKING:
    from pandas import DataFrame

#: A conclusion rests on this many fresh forecasts, so that a lucky one never stops the search.
_FINAL_FORECASTS = 4


class _Standings(NamedTuple):
    """Each distinct model's expected count of right answers, draws of it, and its two probabilities."""

    expected: np.ndarray
    counts: np.ndarray
    p_best: np.ndarray
    p_within_margin: np.ndarray


class ModelSelection(Loop[Evidence]):
    """Find the most accurate of many models by asking for the true labels of a few examples.

    The unknown labels are latent (`bayes_gbs.models.latent_labels`), and the best model is the one that gets
    most of the pool right. A query is a row number and its answer that example's true class, which may be
    one that no model predicts. An example on which all models agree is never asked.

    ``result.best`` holds the model of the highest expected accuracy, with any that are identical to it.
    ``result.probability`` is the probability that it is within ``margin`` of the best.

    Parameters
    ----------
    predictions
        Examples × models, as classes in text or numbers: an array, a list of rows or a DataFrame. Models are
        named by the DataFrame's columns, or else numbered. At most 1,000 models and 50 million cells.
    budget
        The most labels to ask for.
    confidence
        Stop once ``result.probability`` reaches this. None never stops for being sure.
    margin
        The loss of accuracy that does not matter; 0.01 is one point.
    seed
        Fixes the draws behind every choice and probability.

    Examples
    --------
    >>> labels = ["cat", "dog", "dog"]
    >>> predictions = [["cat", "dog"], ["dog", "dog"], ["dog", "cat"]]
    >>> ModelSelection(predictions, seed=0).run(labels.__getitem__).best
    (0,)
    """

    _kind = "model_selection"

    def __init__(
        self,
        predictions: Any,
        *,
        budget: int | None = None,
        confidence: float | None = None,
        margin: float = 0.01,
        seed: int | None = None,
    ) -> None:
        self._margin = within("margin", margin, 0, 1, "[)")
        self._votes = votes = predictions if isinstance(predictions, Votes) else read_votes(predictions)
        distinct = np.take(votes.codes, [group[0] for group in votes.groups], axis=1)
        self._ballots = Ballots(distinct, len(votes.classes))
        self._prior = prior_belief(self._ballots)
        super().__init__(confidence=confidence, budget=budget, seed=seed)

    @property
    def classes(self) -> tuple[Label, ...]:
        """The classes that some model predicts, as they first appear."""
        return self._votes.classes

    def report(self, interval: float = 0.9) -> DataFrame:
        """How every model stands, the leader first. Identical models share a row, indexed by the first.

        Parameters
        ----------
        interval
            The probability that an accuracy lies between its ``low`` and ``high``.

        Returns
        -------
        pandas.DataFrame
            ``accuracy`` is the posterior mean on the whole pool. ``p_best`` is the probability of being the
            most accurate, with ties shared, and ``p_within_margin`` that of being at most ``margin`` behind.
            ``models`` names all the models of the row.
        """
        import pandas as pd

        tail = (1 - within("interval", interval, 0, 1, "()")) / 2
        standings, size = self._standings(), self._ballots.n_examples
        low = np.quantile(standings.counts, tail, axis=1, method="lower")
        high = np.quantile(standings.counts, 1 - tail, axis=1, method="higher")
        models = [self._models([group]) for group in range(self._ballots.n_models)]
        columns = {
            "accuracy": standings.expected / size,
            "low": np.clip(low / size, 0, 1),
            "high": np.clip(high / size, 0, 1),
            "p_best": standings.p_best,
            "p_within_margin": standings.p_within_margin,
            "models": models,
        }
        index = pd.Index([names[0] for names in models], name="model", tupleize_cols=False)
        return pd.DataFrame(columns, index=index).sort_values("accuracy", ascending=False, kind="stable")

    def _start(self) -> Evidence:
        ballots = self._ballots
        everything = np.ones(ballots.n_examples, dtype=bool)
        return Evidence(self._prior, NOVELTY, np.zeros(ballots.n_models), everything, ballots.contested)

    def _update(self, state: Evidence, query: int, answer: Label | None) -> Evidence:
        state = state._replace(askable=_without(state.askable, query))
        if answer is None:
            return state
        state = state._replace(unlabelled=_without(state.unlabelled, query))
        (novel, familiar), code = state.novelty, self._votes.code(answer)
        if code is None:
            return state._replace(novelty=(novel + 1, familiar))
        features = self._ballots.features(np.array([query]))[:, 0]
        return state._replace(
            belief=state.belief.given(features, self._ballots.option(query, code)),
            novelty=(novel, familiar + 1),
            correct=state.correct + (self._ballots.codes[query] == code),
        )

    def _replay(self, answers: Sequence[Told]) -> Evidence:
        state = self._start()
        for query, answer in progress(answers, "replaying labels"):
            state = self._update(state, query, answer)
        return state

    def _move_to(self, state: Evidence) -> None:
        super()._move_to(state)
        self._forecasts: list[Forecast] = []

    def _exhausted(self, state: Evidence) -> bool:
        return not state.askable.any()

    def _choose(self, state: Evidence, rng: np.random.Generator) -> int | None:
        if self._exhausted(state):
            return None
        examples, worth = self._forecast(1)[0].worth()
        return int(examples[pick_best(worth, rng)])

    def _summarise(self, state: Evidence) -> Verdict:
        standings = self._standings()
        leader = int(standings.expected.argmax())
        leaders = (
            np.flatnonzero(state.correct == state.correct.max()).tolist() if self._settled() else [leader]
        )
        return Verdict(self._models(leaders), float(standings.p_within_margin[leader]))

    def _forecast(self, count: int) -> list[Forecast]:
        """The first ``count`` forecasts from the present state."""
        for number in range(len(self._forecasts), count):
            rng = np.random.default_rng([self._seed, len(self._log), number + 1])
            self._forecasts.append(Forecast(self._ballots, self._state, rng))
        return self._forecasts[:count]

    def _standings(self) -> _Standings:
        """From one forecast while the search goes on, and from several where it may end."""
        quick = self._pooled(self._forecast(1))
        spent = self._budget is not None and self._n_queries >= self._budget
        if (
            spent
            or self._exhausted(self._state)
            or self._sure(quick.p_within_margin[quick.expected.argmax()])
        ):
            return self._pooled(self._forecast(1 + _FINAL_FORECASTS)[1:])
        return quick

    def _pooled(self, forecasts: list[Forecast]) -> _Standings:
        counts = np.hstack([forecast.counts for forecast in forecasts])
        behind = counts.max(axis=0) - counts
        wins = (behind == 0) / (behind == 0).sum(axis=0)
        close = behind <= self._margin * self._ballots.n_examples + 1e-9
        # Draws never prove anything: while a label could still matter, one more draw is shared out evenly.
        doubt = 0 if self._settled() else 1
        total = counts.shape[1] + doubt
        return _Standings(
            np.mean([forecast.expected for forecast in forecasts], axis=0),
            counts,
            (wins.sum(axis=1) + doubt / len(counts)) / total,
            (close.sum(axis=1) + doubt / len(counts)) / total,
        )

    def _settled(self) -> bool:
        """Whether every example on which the models differ has its label."""
        return not (self._state.unlabelled & self._ballots.contested).any()

    def _models(self, groups: list[int]) -> tuple[Any, ...]:
        columns = sorted(column for group in groups for column in self._votes.groups[group])
        return tuple(self._votes.names[column] for column in columns)

    def _index(self, query: Any) -> int:
        return whole("the query, a row number,", query, most=self._ballots.n_examples - 1)

    def _name(self, query: int) -> int:
        return query

    def _parse(self, query: int, answer: Any) -> Label:
        try:
            label = as_label(answer)
        except ValueError as error:
            raise ValueError(f"{error}; give the label of example {query}, or None if it has none") from None
        code = self._votes.code(label)
        return label if code is None else self.classes[code]

    def _settings(self) -> dict[str, Any]:
        return {"margin": self._margin, "predictions": self._votes.packed}

    @classmethod
    def _rebuild(cls, settings: dict[str, Any], problem: Any, policy: Any) -> Self:
        if problem is not None or policy is not None:
            raise ValueError("a model selection holds its own predictions; leave out problem and policy")
        options = {name: settings[name] for name in ("budget", "confidence", "margin", "seed")}
        return cls(Votes.unpacked(settings["predictions"]), **options)


def _without(mask: np.ndarray, index: int) -> np.ndarray:
    mask = mask.copy()
    mask[index] = False
    return mask
