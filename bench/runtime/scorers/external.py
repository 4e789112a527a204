"""Scoring with an estimator that the runtime does not implement, through its own library."""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial, update_wrapper
from importlib import import_module
from typing import Any

import numpy as np

from ..operation import Array, require
from ..sparse import SparseRows
from .base import EncodedRows, Scorer

PREDICTION_METHODS: Sequence[str] = (
    "predict_joint_log_proba",
    "predict_proba",
    "decision_function",
    "predict",
)
BOOSTER_LIBRARIES = ("catboost", "lightgbm", "xgboost")


@dataclass(frozen=True, eq=False)
class ExternalEstimator(Scorer, kind="foreign"):
    """Wraps a fitted classifier that has scikit-learn's interface.

    The scores have one column for each class in sorted order, whatever the order of `classes_`.

    Attributes
    ----------
    learner : estimator
    method : str
        The element of `PREDICTION_METHODS` to call.
    is_binary : bool
        Return a single column, for the second class.
    """

    learner: Any
    method: str
    is_binary: bool

    def compute_scores(self, X: EncodedRows) -> Array:
        X = to_scipy(X)
        output = self._predict(to_sparse_matrix(X) if self._needs_sparse_matrix else X)
        output = output.toarray() if hasattr(output, "toarray") else np.asarray(output)
        if self.method == "predict":
            is_predicted = 1.0 * (output.reshape(-1, 1) == np.sort(self.learner.classes_))
            return 2 * is_predicted[:, 1:] - 1 if self.is_binary else is_predicted
        output = output.astype(float).reshape(len(output), -1)
        if output.shape[1] == 1:  # add the first class: 1 - probability, or -margin
            output = np.hstack([(self.method == "predict_proba") - output, output])
        output = output[:, self._column_order]
        if not self.is_binary:
            return output
        if self.method == "predict_joint_log_proba":
            return np.nan_to_num(np.diff(output))  # NaN if all training rows were identical
        return output[:, -1:]

    @cached_property
    def _column_order(self) -> Array | slice:
        classes = getattr(self.learner, "classes_", None)
        return slice(None) if classes is None else np.argsort(classes)

    @cached_property
    def _needs_sparse_matrix(self) -> bool:
        return needs_sparse_matrix(self.learner)

    @cached_property
    def _predict(self) -> Callable[[EncodedRows], Any]:
        if "catboost" in sys.modules:
            for model in iter_estimators(self.learner):
                if get_booster_library(model) == "catboost":
                    bind_thread_count(model)
        return getattr(self.learner, self.method)

    def check(self) -> None:
        require(self.method in PREDICTION_METHODS, f"unknown method {self.method!r}")


def iter_estimators(root: object) -> Iterator[Any]:
    """Yield each estimator reachable from `root` once: nested, fitted, or in a parameter grid."""
    pending, visited = [root], set[int]()
    while pending:
        if id(node := pending.pop()) in visited:
            continue
        visited.add(id(node))
        if isinstance(node, list | tuple | dict):
            pending += node.values() if isinstance(node, dict) else node
        elif hasattr(type(node), "get_params") or hasattr(type(node), "predict_proba"):
            yield node
            pending += getattr(node, "__dict__", {}).values()


def get_booster_library(model: object) -> str | None:
    """Return the entry of `BOOSTER_LIBRARIES` that defines the class of `model` or a base."""
    packages = (base.__module__.partition(".")[0] for base in type(model).__mro__)
    return next((package for package in packages if package in BOOSTER_LIBRARIES), None)


def bind_thread_count(model: Any) -> Any:
    """Make a CatBoost model predict on its `thread_count`, which it applies only to fitting."""
    thread_count = model.get_params().get("thread_count", -1)
    for name in {"predict", "predict_proba"} - vars(model).keys():
        if method := getattr(model, name, None):
            setattr(model, name, update_wrapper(partial(method, thread_count=thread_count), method))
    return model


def needs_sparse_matrix(learner: object) -> bool:
    """Return whether `learner` contains CatBoost or LightGBM, which reject or warn on csr_array."""
    libraries = {"catboost", "lightgbm"} & sys.modules.keys()
    return bool(libraries and libraries & set(map(get_booster_library, iter_estimators(learner))))


def to_sparse_matrix(X: EncodedRows) -> EncodedRows:
    """Convert a SciPy sparse array to a `csr_matrix`, and return any other input unchanged."""
    return import_module("scipy.sparse").csr_matrix(X) if hasattr(X, "tocsr") else X


def to_scipy(X: EncodedRows) -> EncodedRows:
    """Convert `SparseRows` to a `scipy.sparse.csr_array`, and return any other input unchanged."""
    if not isinstance(X, SparseRows):
        return X
    dtype = np.int32 if len(X.data) < 2**31 else np.int64  # LIBLINEAR accepts only int32 indices
    indices, indptr = X.indices.astype(dtype, copy=False), X.indptr.astype(dtype, copy=False)
    return import_module("scipy.sparse").csr_array((X.data, indices, indptr), X.shape)
