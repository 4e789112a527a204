"""Compiled tree prediction, threading, and the number of compiled signatures."""

import inspect
import pickle
import sys
from dataclasses import fields, replace

import numba
import numpy as np
import pandas as pd
import pytest
from numba.core.dispatcher import Dispatcher
from sklearn.ensemble import (
    ExtraTreesClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)

from bench.multiclass import CodeClassifier, SharedBoostingClassifier
from bench.multiclass.engines.trees import prediction
from bench.runtime.scorers.trees import TreeEnsemble
from tests.support import make_class_blobs

LEARNERS = [
    RandomForestClassifier(6, min_samples_leaf=2),
    ExtraTreesClassifier(6, max_depth=6),
    HistGradientBoostingClassifier(max_iter=3, early_stopping=False),
    SharedBoostingClassifier(max_iter=5, max_features=1),
]


def fit_classifier(learner, X, y, **settings):
    return CodeClassifier(learner, random_state=0, **settings).fit(X, y)


def get_compiled_and_numpy_trees(model):
    """Return the model's `CompiledTrees`, and a NumPy `TreeEnsemble` with the same arrays."""
    trees = getattr(model.scorer_, "scorer", model.scorer_)
    return trees, TreeEnsemble(
        **{field.name: getattr(trees, field.name) for field in fields(trees)}
    )


@pytest.mark.parametrize("code", ["native", "ovr"])
@pytest.mark.parametrize("learner", LEARNERS, ids=str)
def test_compiled_trees_match_numpy_scorer(learner, code):
    X, y = make_class_blobs([150] * 11)
    X[::9, 0] = np.nan
    compiled, reference = get_compiled_and_numpy_trees(fit_classifier(learner, X, y, code=code))
    reference.check()
    X[::13, 1] = np.nan
    for rows in (X, X[:1], X[1:2], X[:0], np.nan_to_num(X)):
        np.testing.assert_allclose(
            compiled.compute_scores(rows), reference.compute_scores(rows), atol=1e-12
        )
    for trees in (compiled, reference):
        np.testing.assert_allclose(
            trees.score_column(3, X), reference.compute_scores(X)[:, 3], atol=1e-12
        )


def test_tree_check_rejects_corrupt_arrays():
    _, trees = get_compiled_and_numpy_trees(
        fit_classifier(LEARNERS[0], *make_class_blobs([30] * 3), code="native")
    )
    corruptions = {
        "larger indices than the parent": {"children": np.zeros_like(trees.children)},
        "TreeEnsemble.roots": {"roots": trees.roots - 10**6},
        "TreeEnsemble.features": {"n_features": 1},
        "TreeEnsemble.offsets": {"offsets": trees.offsets + 1},
        "TreeEnsemble.thresholds": {"thresholds": trees.thresholds[1:]},
        "leaf_starts must be sorted": {"leaf_starts": trees.leaf_starts[::-1]},
    }
    for message, corruption in corruptions.items():
        with pytest.raises(ValueError, match=message):
            replace(trees, **corruption).check()


@pytest.mark.parametrize("learner", LEARNERS, ids=str)
def test_tree_predictions_do_not_depend_on_n_jobs(learner):
    X, y = make_class_blobs([20_000, 9000, 7000], n_features=20, spread=8)
    for code, rows in [("native", slice(None)), ("ovo", slice(None, None, 50))]:
        serial, parallel = (
            fit_classifier(learner, X[rows], y[rows], code=code, n_jobs=n_jobs) for n_jobs in (1, 2)
        )
        assert (serial.predict_proba(X[:500]) == parallel.predict_proba(X[:500])).all()


def test_tree_kernels_compile_one_signature_for_all_input_formats():
    X, y = make_class_blobs([200, 100, 50])
    read_only = X.copy()
    read_only.flags.writeable = False
    inputs = [X[:40], read_only, np.asfortranarray(X), X[:, :1], X.astype(int), pd.DataFrame(X)]
    for learner in LEARNERS:
        for rows, code in zip(inputs, ["native", "ovo"] * 3, strict=True):
            imbalance = "none" if len(rows) == 40 else "class_weight"
            fit_classifier(learner, rows, y[: len(rows)], code=code, imbalance=imbalance).predict(
                rows
            )
    modules = [module for name, module in sys.modules.items() if ".engines.trees." in name]
    kernels = [value for module in modules for value in vars(module).values()]
    kernels = [kernel for kernel in kernels if isinstance(kernel, Dispatcher)]
    cached = [kernel for kernel in kernels if kernel.stats.cache_path and kernel.signatures]
    assert cached
    for kernel in cached:
        # Exported scikit-learn trees, as in other tests, add a signature with float64 `values`.
        names = list(inspect.signature(kernel.py_func).parameters)
        signatures = [dict(zip(names, types, strict=True)) for types in kernel.signatures]
        if kernel is prediction._add_leaf_values:
            signatures = [types for types in signatures if types["values"].dtype == numba.float32]
        assert len(signatures) == 1, kernel


def test_fused_forest_of_many_classes_is_under_a_tenth_of_plain_size():
    X, y = make_class_blobs([20] * 60, spread=1)
    fused, plain = (
        fit_classifier(LEARNERS[0], X, y, code="native", engine=engine)
        for engine in ("fused", "plain")
    )
    assert len(pickle.dumps(fused)) < len(pickle.dumps(plain)) / 10
