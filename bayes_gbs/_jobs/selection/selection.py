"""Pick the best of many trained models with few labels."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_gbs._core.belief import Summary
from bayes_gbs._core.loop import Loop, conclusion
from bayes_gbs._core.result import Reason, Result
from bayes_gbs._core.stopping import is_sure, when_sure
from bayes_gbs._jobs.selection.belief import LabelBelief, most_decisive
from bayes_gbs._jobs.selection.codings import FEWEST_EXAMPLES, check_label, other_coding
from bayes_gbs._jobs.selection.frames import read_votes
from bayes_gbs._jobs.selection.metrics import Metric
from bayes_gbs._jobs.selection.votes import Label, Predictions
from bayes_gbs._support.checks import seed_from, within

if TYPE_CHECKING:
    from pandas import DataFrame


class CodingWarning(UserWarning):
    """The labels look like another way to write the predictions' classes."""


class ModelSelection(Loop[LabelBelief]):
    """Find the best of many models by asking for the true labels of a few examples.

    The unknown labels are latent (`bayes_gbs.models.latent_labels`), and the best model is the one with the
    highest ``metric`` on the pool. A query is an example's id or row number, and its answer that example's true
    class, which may be one that no model predicts. "yes" is refused where the models predict 0 and 1. Labels that
    may be another coding, as 1 and 2 may, get a warning, and cannot make the search confident.

    ``result.best`` holds the model of the highest expected metric, with any that are identical to it.
    ``result.probability`` is the probability that it is within ``margin`` of the best.

    Parameters
    ----------
    predictions
        Examples × models, as classes in text or numbers: an array, a list of rows or a DataFrame. Models are
        named by the DataFrame's columns, or else numbered. At most 1,000 models and 50 million cells.
        A missing prediction counts as wrong, and a column of labels, ids or text is left out, each with a warning.
    budget
        The most labels to ask for.
    confidence
        Stop once ``result.probability`` reaches this. None never stops for being sure.
    margin
        The loss in the metric that does not matter; 0.01 is one point.
    seed
        Fixes the draws behind every choice and probability.
    metric
        "accuracy", "balanced_accuracy" or "f1".
    positive
        The class whose F1 counts. By default it is 1 among 0/1 or ±1; other classes get the macro average.
    ids
        What names the examples in place of their row numbers: a column, or a sequence such as ``frame.index``.
    models
        The columns that are models, whatever they look like. The others are left out.

    Examples
    --------
    >>> labels = ["cat", "dog", "dog"]
    >>> predictions = [["cat", "dog"], ["dog", "dog"], ["dog", "cat"]]
    >>> ModelSelection(predictions, seed=0).run(labels.__getitem__).best
    (0,)
    """

    kind = "model_selection"
    _warned = False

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
        ids: Any = None,
        models: Sequence[Any] | None = None,
    ) -> None:
        margin, seed = within("margin", margin, 0, 1, "[)"), seed_from(seed)
        if not isinstance(predictions, Predictions):
            predictions, notes = read_votes(predictions, models, ids)
            for note in notes:
                warnings.warn(note, stacklevel=2)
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
            The probability that a model's metric lies between its ``low`` and ``high``.

        Returns
        -------
        pandas.DataFrame
            The first column, named as the metric is, has its posterior mean on the whole pool. ``p_best`` is the
            probability of being the best, with ties shared, and ``p_within_margin`` that of being at most
            ``margin`` behind.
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
        """The predictions, the margin, and any metric other than accuracy."""
        belief = self.initial
        metric = {"metric": belief.metric.name, "positive": belief.metric.positive}
        settings = {"margin": belief.margin, "predictions": belief.predictions.packed}
        return settings if belief.metric.name == "accuracy" else metric | settings

    def _vet(self, query: int, answer: Label | None) -> None:
        if answer is None:
            return
        votes = self.initial.predictions
        check_label(votes, answer)
        if (
            not self._warned
            and len(votes.codes) >= FEWEST_EXAMPLES
            and (warning := coding_warning(self, {query: answer}))
        ):
            self._warned = True
            warnings.warn(warning, CodingWarning, stacklevel=3)

    def _estimate(self) -> LabelBelief:
        """From one set of draws while the search goes on, and from several where it may end."""
        belief = self.belief
        spent = self.budget is not None and len(belief.labels) >= self.budget
        return belief.confirmed if spent or _may_stop(belief, self.confidence) else belief


def restore(settings: dict[str, Any]) -> ModelSelection:
    """A fresh selection from its saved settings."""
    return ModelSelection(Predictions.unpacked(settings["predictions"]), **saved_options(settings))


def saved_options(settings: dict[str, Any]) -> dict[str, Any]:
    """The arguments of a saved selection, but for its predictions."""
    options = {name: settings[name] for name in ("budget", "confidence", "margin", "seed")}
    return options | {name: settings[name] for name in ("metric", "positive") if name in settings}


def coding_warning(selection: ModelSelection, more: dict[int, Label] | None = None) -> str | None:
    """What to say while the labels, with any ``more``, look coded unlike the predictions."""
    suspicion = other_coding(selection.belief.predictions, selection.belief.labels | (more or {}))
    if suspicion is None or suspicion.grade == "possible":
        return None
    return (
        f"So far {suspicion.message}, and correct the earlier labels. If they are right as they are, go on: "
        "the search will not call itself confident until other labels show it."
    )


def _may_stop(belief: LabelBelief, confidence: float | None) -> bool:
    standings = belief.standings
    return belief.exhausted or is_sure(standings.p_within_margin[standings.expected.argmax()], confidence)


def _when_confirmed(belief: Any, summary: Summary, confidence: float | None) -> Reason | None:
    reason = when_sure(belief, summary, confidence)
    if reason == "confident" and other_coding(belief.predictions, belief.labels) is not None:
        return None
    return reason if reason is None or belief.careful or _may_stop(belief.confirmed, confidence) else None
