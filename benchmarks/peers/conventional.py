"""The `stock_hydra` job of the sweep benchmark: scikit-learn's wrappers and imbalanced-learn."""

import math
import warnings

import numpy as np
import pandas as pd
from imblearn.over_sampling import SMOTE, RandomOverSampler
from imblearn.under_sampling import RandomUnderSampler
from scipy.special import logit
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from benchmarks.peers.multiclass import wrap_learner
from benchmarks.support.timing import time_call


class RebalancedClassifier(ClassifierMixin, BaseEstimator):
    """A binary learner with an imbalance treatment, which scikit-learn's wrappers lack."""

    def __init__(self, learner, imbalance):
        self.learner, self.imbalance = learner, imbalance

    def fit(self, X, y):
        self.classes_, sizes = np.unique(y, return_counts=True)
        min_size, learner = sizes.min(), clone(self.learner)
        self.threshold_ = math.log(sizes[1] / sizes[0]) * (self.imbalance == "threshold")
        if self.imbalance == "undersample":
            X, y = RandomUnderSampler().fit_resample(X, y)
        elif self.imbalance == "smote":
            n_neighbors = min(min_size - 1, 5)
            sampler = SMOTE(k_neighbors=n_neighbors) if n_neighbors else RandomOverSampler()
            X, y = sampler.fit_resample(X, y)
        elif isinstance(learner, SVC) and min_size > 1:
            learner = CalibratedClassifierCV(learner, cv=min(min_size, 3), ensemble=False)
        self.learner_ = learner.fit(X, y)
        return self

    def decision_function(self, X):
        if hasattr(self.learner_, "decision_function"):
            return self.learner_.decision_function(X) - self.threshold_
        return logit(self.learner_.predict_proba(X)[:, 1].clip(1e-6, 1 - 1e-6)) - self.threshold_

    def predict(self, X):
        return self.classes_.take(self.decision_function(X) > 0)


def run_job(config):
    """Cross-validate one dataset, strategy, learner and treatment in five folds."""
    warnings.simplefilter("ignore")
    table = pd.read_csv(f"{config.directory}/{config.dataset}.csv.gz")
    X = table.drop(columns=["class", "split"], errors="ignore").to_numpy(float)
    y, classes = pd.factorize(table["class"])
    learner = {
        "logistic": LogisticRegression(max_iter=1000),
        "svm_rbf": SVC(gamma="auto"),
        "tree": DecisionTreeClassifier(min_samples_leaf=3),
    }[config.learner]
    if config.imbalance != "none":
        learner = RebalancedClassifier(learner, config.imbalance)
    n_columns = math.ceil(10 * math.log2(len(classes)))
    classifier = wrap_learner(config.strategy, learner, len(classes), n_columns)
    model = make_pipeline(StandardScaler(), classifier)
    folds = StratifiedKFold(shuffle=True, random_state=0)
    predicted, cpu_s = time_call(lambda: cross_val_predict(model, X, y, cv=folds))
    return {"score": balanced_accuracy_score(y, predicted), "cpu_s": cpu_s}
