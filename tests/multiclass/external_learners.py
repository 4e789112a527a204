"""Small, fast instances of the learners that run on the plain engine."""

import sys

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import AdaBoostClassifier
from sklearn.linear_model import SGDClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

HAS_CATBOOST_BUILD = sys.version_info < (3, 15)
needs_catboost = pytest.mark.skipif(not HAS_CATBOOST_BUILD, reason="no build for Python 3.15")


class ReversedClasses(ClassifierMixin, BaseEstimator):
    """Naive Bayes whose `classes_` are in descending order."""

    def fit(self, X, y, sample_weight=None):
        self.model_ = GaussianNB(var_smoothing=1e-3).fit(X, y, sample_weight)
        self.classes_ = self.model_.classes_[::-1]
        return self

    def predict_proba(self, X):
        return np.nan_to_num(self.model_.predict_proba(X), nan=0.5)[:, ::-1]

    def predict(self, X):
        return self.model_.predict(X)


def make_catboost(**params):
    from catboost import CatBoostClassifier

    defaults = {"n_estimators": 8, "depth": 4, "learning_rate": 0.7, "border_count": 32}
    quiet_params = {"verbose": False, "allow_writing_files": False, "thread_count": 1}
    return CatBoostClassifier(**defaults | quiet_params | params)


def make_lightgbm(**params):
    defaults = {"n_estimators": 8, "learning_rate": 0.3, "min_child_samples": 2, "reg_lambda": 1}
    return LGBMClassifier(**defaults | {"verbose": -1, "n_jobs": 1} | params)


def make_xgboost(**params):
    return XGBClassifier(**{"n_estimators": 8, "min_child_weight": 0.05, "n_jobs": 1} | params)


CATBOOST = pytest.param(make_catboost, marks=needs_catboost, id="catboost")
BOOSTERS = [
    CATBOOST,
    pytest.param(make_lightgbm, id="lightgbm"),
    pytest.param(make_xgboost, id="xgboost"),
]
LEARNERS = [
    *BOOSTERS,
    pytest.param(lambda: MLPClassifier([8], solver="lbfgs", max_iter=40), id="mlp"),
    pytest.param(
        lambda: AdaBoostClassifier(DecisionTreeClassifier(max_depth=6), n_estimators=2),
        id="adaboost",
    ),
    pytest.param(lambda: SGDClassifier(alpha=0.01), id="sgd"),
    pytest.param(ReversedClasses, id="reversed_classes"),
]


def make_clusters(labels, n_rows_per_class=12):
    """Return well-separated classes, one per label, with the later ones larger."""
    indices = np.repeat(np.arange(len(labels)), n_rows_per_class + np.arange(len(labels)))
    noise = np.random.default_rng(0).normal(scale=0.1, size=(len(indices), len(labels)))
    return np.eye(len(labels))[indices] + noise, np.array(labels)[indices]
