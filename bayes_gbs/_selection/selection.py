"""Pick the most accurate of many trained models with few labels."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_gbs._core.belief import Summary
from bayes_gbs._core.loop import Loop, conclusion
from bayes_gbs._core.result import Reason, Result
from bayes_gbs._core.stopping import is_sure, when_sure
from bayes_gbs._selection.belief import LabelBelief, most_decisive
from bayes_gbs._selection.metrics import Metric
from bayes_gbs._selection.votes import Label, Predictions, read_votes
from bayes_gbs._support.checks import seed_from, within

if TYPE_CHECKING:
    from pandas import DataFrame


class ModelSelection(Loop[LabelBelief]):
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

    kind = "model_selection"

    def __init__(
        self,
        predictions: Any,
        *,
        budget: int | None = None,
        confidence: float | None = None,
        margin: float = 0.01,
        seed: int | None = None,
        metric: str = "accuracy",
        positive: Label | None = None,
    ) -> None:
        margin, seed = within("margin", margin, 0, 1, "[)"), seed_from(seed)
        predictions = predictions if isinstance(predictions, Predictions) else read_votes(predictions)
        belief = LabelBelief.start(predictions, margin, seed, Metric.named(metric, positive, predictions))
        super().__init__(
            belief,
            policy=most_decisive,
            stop=_when_confirmed,
            confidence=confidence,
            budget=budget,
            seed=seed,
        )

    @property
    def result(self) -> Result:
        """The leader, its probability, the number of answers and the reason for stopping."""
        return conclusion(self, self._estimate())

    @property
    def classes(self) -> tuple[Label, ...]:
        """The classes that some model predicts, as they first appear."""
        return self.initial.predictions.classes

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
        belief = self._estimate()
        standings, metric = belief.standings, belief.metric.name
        low = np.quantile(standings.scores, tail, axis=1, method="lower")
        high = np.quantile(standings.scores, 1 - tail, axis=1, method="higher")
        models = [belief.models([group]) for group in range(len(belief.hypotheses))]
        columns = {
            metric: standings.expected,
            "low": np.clip(low, 0, 1),
            "high": np.clip(high, 0, 1),
            "p_best": standings.p_best,
            "p_within_margin": standings.p_within_margin,
            "models": models,
        }
        index = pd.Index([names[0] for names in models], name="model", tupleize_cols=False)
        return pd.DataFrame(columns, index=index).sort_values(metric, ascending=False, kind="stable")

    def settings(self) -> dict[str, Any]:
        """The predictions and the margin."""
        return {"margin": self.initial.margin, "predictions": self.initial.predictions.packed}

    def _estimate(self) -> LabelBelief:
        """From one set of draws while the search goes on, and from several where it may end."""
        belief = self.belief
        spent = self.budget is not None and len(belief.labels) >= self.budget
        return belief.confirmed if spent or _may_stop(belief, self.confidence) else belief


def restore(settings: dict[str, Any]) -> ModelSelection:
    """A fresh selection from its saved settings."""
    options = {name: settings[name] for name in ("budget", "confidence", "margin", "seed")}
    return ModelSelection(Predictions.unpacked(settings["predictions"]), **options)


def _may_stop(belief: LabelBelief, confidence: float | None) -> bool:
    standings = belief.standings
    return belief.exhausted or is_sure(standings.p_within_margin[standings.expected.argmax()], confidence)


def _when_confirmed(belief: Any, summary: Summary, confidence: float | None) -> Reason | None:
    reason = when_sure(belief, summary, confidence)
    return reason if reason is None or belief.careful or _may_stop(belief.confirmed, confidence) else None
