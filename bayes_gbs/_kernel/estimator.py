"""What the two scikit-learn estimators share: checked inputs, any labels, and all-or-nothing fitting."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from bayes_gbs._kernel.inputs import MOST_CLASSES, Matrix, canonical
from bayes_gbs._support.text import counted, listing


class KernelClassifier(ClassifierMixin, BaseEstimator, ABC):
    """A subclass supplies `_fit` on labels that are indices into ``classes_``, and `predict_proba`."""

    _most_points: ClassVar[int]

    @abstractmethod
    def _fit(self, points: Matrix, labels: np.ndarray) -> None:
        """Set the fitted attributes."""

    @abstractmethod
    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each of ``classes_``, one row per point."""

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from points ``X`` (dense or sparse, one row each) and labels ``y``. A failed fit changes nothing."""
        _check_complete(y)
        before = dict(vars(self))
        try:
            points, labels = validate_data(
                self, X, y, accept_sparse="csr", dtype=np.float64, order="C", copy=True
            )
            check_classification_targets(labels)
            self.classes_, labels = np.unique(labels, return_inverse=True)
            self._check_sizes(len(labels))
            self._fit(canonical(points) if issparse(points) else points, labels)
        except BaseException:
            self.__dict__ = before
            raise
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The most probable label of each point."""
        chosen = self.predict_proba(X).argmax(axis=1)
        return self.classes_[chosen]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _checked(self, X: Any) -> Matrix:
        check_is_fitted(self)
        points = validate_data(self, X, accept_sparse="csr", dtype=np.float64, order="C", reset=False)
        return canonical(points) if issparse(points) else points

    def _check_sizes(self, n_points: int) -> None:
        if len(self.classes_) == 1:
            raise ValueError(
                f"y holds only one class, {listing(self.classes_.tolist())}; give examples of two"
            )
        if len(self.classes_) > MOST_CLASSES:
            raise ValueError(
                f"y holds {len(self.classes_):,} classes, over the limit of {MOST_CLASSES}; "
                "merge the rare ones, or use a regressor if y is a quantity"
            )
        if n_points > self._most_points:
            raise ValueError(
                f"X has {n_points:,} rows, over the limit of {self._most_points:,}; fit a sample"
            )


def _check_complete(y: Any) -> None:
    """Look for gaps before NumPy does, since it turns a NaN among text into the class "nan"."""
    labels = np.asarray(y, dtype=object)
    if labels.ndim and (rows := np.nonzero(pd.isna(labels))[0]).size:
        raise ValueError(
            f"y has no label (None, NaN or NA) in {counted(rows.size, 'row')}: {listing(rows.tolist())}; "
            "drop them from X and y, or give the partly labelled pool to an ActiveLearner"
        )
