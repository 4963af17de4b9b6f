"""What makes one model better than another: accuracy, balanced accuracy or F1."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_gbs._jobs.selection.votes import Label, Predictions, as_label, class_counts, spelling
from bayes_gbs._support.text import listing, quoted

_WORDS = {"accuracy": "accuracy", "balanced_accuracy": "balanced accuracy", "f1": "macro F1"}
METRICS = tuple(_WORDS)
#: A metric that weighs classes keeps draws of a count for each class and model.
MAX_COUNTS = 50_000


@dataclass(frozen=True, eq=False)
class Metric:
    """A function of tallies, shaped (kind, model + 1, ...): each model's right answers, and last the examples.

    Attributes
    ----------
    kinds
        The row of the tallies that each class counts in. Accuracy needs only one.
    predicted
        How often each model predicts each kind, shaped (kind, model).
    """

    name: str
    positive: Label | None
    kinds: np.ndarray
    predicted: np.ndarray
    n_examples: int

    @classmethod
    def named(cls, name: Any, positive: Any, predictions: Predictions) -> Metric:
        """Without a ``positive`` class, F1 is that of 1 among 0/1 or ±1, and otherwise the mean over the classes."""
        if not isinstance(name, str) or name not in METRICS:
            raise ValueError(f"metric must be one of {listing(METRICS)}, not {quoted(name)}")
        classes = predictions.classes
        n_examples, n_models = predictions.codes.shape
        if positive is not None and name != "f1":
            raise ValueError(f"only the metric 'f1' has a positive class; leave it out for {quoted(name)}")
        if name == "f1" and positive is None and set(map(spelling, classes)) in ({"0", "1"}, {"-1", "1"}):
            positive = 1
        if positive is not None:
            if (code := predictions.code(as_label(positive))) is None:
                raise ValueError(
                    f"no model predicts the positive class {quoted(positive)}; name one of {listing(classes)}"
                )
            positive = classes[code]
            kinds = (np.arange(len(classes)) != code).astype(int)
        else:
            kinds = np.arange(len(classes)) * (name != "accuracy")
        if (kinds.max() + 1) * n_models > MAX_COUNTS:
            raise ValueError(
                f"{_WORDS[name]} is limited to {MAX_COUNTS:,} classes × models, and there are "
                f"{len(classes):,} × {n_models:,}; drop some models, or use accuracy"
            )
        predicted = np.zeros((kinds.max() + 1, len(predictions.groups)))
        for model, group in enumerate(predictions.groups if name == "f1" else ()):
            predicted[:, model] = _kind_counts(predictions.codes[:, group[0]], kinds)
        return cls(name, positive, kinds, predicted, n_examples)

    @property
    def words(self) -> str:
        return _WORDS[self.name] if self.positive is None else f"F1 of {quoted(self.positive)}"

    @property
    def is_linear(self) -> bool:
        """Whether every example counts alike, so that those on which all models agree cannot change their order."""
        return self.name == "accuracy"

    def value(self, tallies: np.ndarray, n_novel: int, predicted: np.ndarray | None = None) -> np.ndarray:
        """The metric as (model, draw), where ``n_novel`` classes that no model predicts have examples.

        ``predicted``, shaped (kind, model, draw), takes the place of the pool's own counts.
        """
        predicted = self.predicted[..., None] if predicted is None else predicted
        terms, counted = self._terms(tallies[:, :-1], tallies[:, -1:], predicted)
        averages = not self.is_linear and self.positive is None
        return terms.sum(axis=0) / np.maximum(counted.sum(axis=0) + averages * n_novel, 1)

    def of(self, codes: np.ndarray, truth: np.ndarray) -> np.ndarray:
        """The metric of each column of ``codes``. A negative number in ``truth`` is a class that no model predicts."""
        n_kinds = len(self.predicted)
        known = truth >= 0
        right = [*(codes[known] == truth[known, None]).T, known[known]]
        tallies = np.column_stack([np.bincount(self.kinds[truth[known]], hits, n_kinds) for hits in right])
        if self.is_linear:
            return tallies[0, :-1] / len(truth)
        predicted = np.column_stack(
            [_kind_counts(predicted_codes, self.kinds) for predicted_codes in codes.T]
        )
        return self.value(tallies[..., None], np.unique(truth[~known]).size, predicted[..., None])[:, 0]

    def gains(self, tallies: np.ndarray) -> np.ndarray:
        """What one more example of each kind adds to a model that gets it wrong, or right: (2, kind, model)."""
        right, total = tallies[:, :-1], tallies[:, -1:]
        now, counted = self._terms(right, total, self.predicted)
        later = [self._terms(right + hit, total + 1, self.predicted)[0] for hit in (0, 1)]
        return (np.array(later) - now) / np.maximum(counted.sum(axis=0), 1)

    def _terms(
        self, right: np.ndarray, total: np.ndarray, predicted: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each kind's score, and whether it counts in the mean."""
        if self.is_linear:
            return right / self.n_examples, np.ones_like(total)
        size = (total + predicted) / 2 if self.name == "f1" else total
        counted = size > 0
        if self.positive is not None:
            counted[1:] = False
        return counted * right / np.maximum(size, 1e-9), counted


def _kind_counts(column: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    return np.bincount(kinds, class_counts(column, len(kinds)))
