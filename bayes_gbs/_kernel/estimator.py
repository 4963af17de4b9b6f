"""What the two scikit-learn estimators share: checked inputs, two classes, and all-or-nothing fitting."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from bayes_gbs._support.text import listing


class BinaryClassifier(ClassifierMixin, BaseEstimator, ABC):
    """A subclass supplies `_fit` on labels of 0 and 1, and `predict_proba`."""

    _most_points: ClassVar[int]

    @abstractmethod
    def _fit(self, points: np.ndarray, labels: np.ndarray) -> None:
        """Set the fitted attributes."""

    @abstractmethod
    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each of ``classes_``, one row per point."""

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from points ``X`` (one row each) and any two labels ``y``. A failed fit changes nothing."""
        before = dict(vars(self))
        try:
            points, labels = validate_data(self, X, y, dtype=np.float64, order="C", copy=True)
            check_classification_targets(labels)
            self.classes_, labels = np.unique(labels, return_inverse=True)
            self._check_sizes(len(points))
            self._fit(points, labels.astype(float))
        except BaseException:
            self.__dict__ = before
            raise
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The more probable label of each point."""
        chosen = self.predict_proba(X).argmax(axis=1)
        return self.classes_[chosen]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _checked(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, dtype=np.float64, order="C", reset=False)

    def _check_sizes(self, n_points: int) -> None:
        names = listing(self.classes_.tolist())
        if len(self.classes_) == 1:
            raise ValueError(f"y holds only one class, {names}; give examples of two")
        if len(self.classes_) > 2:
            raise ValueError(
                f"Only binary classification is supported. y holds {names}; "
                "wrap the estimator in sklearn.multiclass.OneVsRestClassifier"
            )
        if n_points > self._most_points:
            raise ValueError(
                f"X has {n_points:,} rows, over the limit of {self._most_points:,}; fit a sample"
            )
