"""`bench.choose`: race models on data in memory, and refit the recommended one."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from bench.api.in_memory import FeatureTable, run_in_memory
from bench.api.selection import select_recommended_cell
from bench.data.labels import decode_labels
from bench.runtime.operation import Array
from bench.utils.errors import UserError
from bench.utils.types import Floats


def choose(
    X: FeatureTable,
    y: ArrayLike | str,
    *,
    budget_s: float = 60,
    groups: ArrayLike | str | None = None,
    **options: Any,
) -> RaceClassifier:
    """Race models within a time budget, and refit the recommended one on all rows.

    The notes on the data are printed. Nothing is written to disk or to MLflow.

    Parameters
    ----------
    X : DataFrame, array-like or sparse matrix of shape (n_rows, n_columns)
        Raw values: numbers, categories, text, dates and missing values.
    y : array-like of shape (n_rows,) or str
        The class labels, or the name of the column of `X` that holds them.
    budget_s : float, default=60
        Wall-clock seconds for the race. The refit is not included.
    groups : array-like of shape (n_rows,) or str, default=None
        Group labels, or the name of a column of `X`. A group is never split between folds.
    **options
        As for `bench.compare`, except that a list gives the options to race.

    Returns
    -------
    RaceClassifier
        The fitted model.

    Raises
    ------
    UserError
        If an option is invalid, no cell finishes, or no cell meets a limit such as
        `max_latency_us`.

    See Also
    --------
    bench.compare : Cross-validate every combination of the options.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> import bench
    >>> X, y = load_wine(return_X_y=True)
    >>> model = bench.choose(X, y, learner="lda", strategy="native", imbalance="none", workers=1)
    >>> model.predict(X[[0, 100, 177]])
    array([0, 1, 2])
    >>> bool(model.expected_score_ > 0.9)
    True
    """
    model = RaceClassifier(budget_s, options).fit(X, y, groups=groups)
    for note in model.notes_:
        print(note)
    return model


class RaceClassifier(ClassifierMixin, BaseEstimator):
    """A classifier whose `fit` races models and refits the recommended one on all rows.

    It includes the parsing and encoding of columns, so it predicts from raw rows.

    Parameters
    ----------
    budget_s : float, default=60
        Wall-clock seconds for the race. The refit is not included.
    options : dict, default=None
        The keyword options of `bench.choose`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels of `y`.
    model_ : RuntimeModel
        The refitted model, in the form that `bench export` saves.
    cells_ : DataFrame
        Every cell of the race, with the columns that `bench.compare` returns.
    cell_ : str
        The recommended cell, a value of `cells_["cell"]`.
    expected_score_ : float
        The score to expect on new rows, on the race's metric, corrected for selection bias.
    notes_ : list of str
        The dropped columns, how the data was read and split, and any possible target leakage.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from bench.api.choose import RaceClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> options = {"learner": "lda", "strategy": "native", "imbalance": "none", "workers": 1}
    >>> model = RaceClassifier(options=options).fit(X, y)
    >>> model.predict_proba(X).shape
    (178, 3)
    """

    def __init__(self, budget_s: float = 60, options: Mapping[str, Any] | None = None) -> None:
        self.budget_s = budget_s
        self.options = options

    def fit(
        self, X: FeatureTable, y: ArrayLike | str, groups: ArrayLike | str | None = None
    ) -> Self:
        """Run the race, and refit the recommended cell on all rows.

        Parameters
        ----------
        X : DataFrame, array-like or sparse matrix of shape (n_rows, n_columns)
            Raw values.
        y : array-like of shape (n_rows,) or str
            The class labels, or the name of a column of `X`.
        groups : array-like of shape (n_rows,) or str, default=None
            Group labels, or the name of a column of `X`. A group is never split between folds.

        Returns
        -------
        self : RaceClassifier
        """
        keywords = {"experiment": "choose", "budget_s": self.budget_s, **(self.options or {})}
        result = run_in_memory(X, y, groups, keywords, "bench.choose")
        plan, records = result.plans[0], result.records
        if not any(record.status == "ok" for record in records):
            raise UserError(f"No cell finished. {records[0].message}")
        selection = select_recommended_cell(records, plan.metric, plan.limits)
        dataset = result.datasets[selection.record.data.fingerprint]
        self.model_ = selection.refit(dataset, plan.workers).model
        user_labels = pd.Series(np.ravel(X[y] if isinstance(y, str) else y)).dropna().unique()
        labels = decode_labels(dataset.classes, dataset.label_type, user_labels)
        self._labels = pd.Series(labels).to_numpy()  # in the class order of `model_`
        self.classes_ = np.sort(self._labels)
        self.cells_ = result.build_table()
        self.cell_ = selection.record.cell
        self.expected_score_ = selection.expected_scores[plan.metric]
        self.notes_ = result.format_dataset_notes()
        return self

    def predict(self, X: FeatureTable) -> Array:
        """Predict the class that is best for the race's metric, not always the most probable.

        Parameters
        ----------
        X : DataFrame, array-like or sparse matrix of shape (n_rows, n_columns)
            Raw values, as in `fit`.

        Returns
        -------
        ndarray of shape (n_rows,)
            Labels from `classes_`.
        """
        check_is_fitted(self)
        return self._labels[self.model_.decide(self.model_.parse_rows(X)).predicted]

    def predict_proba(self, X: FeatureTable) -> Floats:
        """Predict calibrated class probabilities.

        Parameters
        ----------
        X : DataFrame, array-like or sparse matrix of shape (n_rows, n_columns)
            Raw values, as in `fit`.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The columns are in the order of `classes_`.
        """
        check_is_fitted(self)
        return self.model_.predict_proba(X)[:, self._labels.argsort()]
