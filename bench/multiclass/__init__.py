"""scikit-learn estimators that solve a multiclass problem with binary learners.

`CodeClassifier` decomposes the classes by a code matrix, fits a learner to each column, and decodes
the binary scores into a class. `LogLinearClassifier` and `SharedBoostingClassifier` are learners
that scikit-learn lacks. Importing this package loads neither Hydra, MLflow nor numba.

Examples
--------
>>> from sklearn.datasets import load_iris
>>> from sklearn.svm import SVC
>>> from bench.multiclass import CodeClassifier
>>> X, y = load_iris(return_X_y=True)
>>> CodeClassifier(SVC(), code="ovr").fit(X, y).predict(X[[0, 50, 100]])
array([0, 1, 2])
"""

from bench.multiclass.classifier import CodeClassifier
from bench.multiclass.engines.kernel.cache_reuse import reuse_kernel_cache
from bench.multiclass.errors import UnsuitableError
from bench.multiclass.log_linear import LogLinearClassifier
from bench.multiclass.rule import Rule
from bench.multiclass.shared_boosting import SharedBoostingClassifier

__all__ = [
    "CodeClassifier",
    "LogLinearClassifier",
    "Rule",
    "SharedBoostingClassifier",
    "UnsuitableError",
    "reuse_kernel_cache",
]
