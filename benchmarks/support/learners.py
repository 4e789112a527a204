"""The built-in learners, and their scikit-learn peers at equal code length."""

from functools import cache

from sklearn.base import clone

from bench.multiclass import CodeClassifier
from bench.utils.plugins import instantiate
from benchmarks.peers.multiclass import wrap_learner
from benchmarks.support.cells import plan_command_line

# Those with a fused engine, apart from the trees.
FUSED_LEARNERS = (
    *("logistic", "least_squares", "log_linear", "svm_linear", "lda"),
    *("naive_bayes", "knn", "svm_rbf", "svm_poly"),
)


def build_learner(name):
    """Build the unfitted estimator of the option `learner=NAME`."""
    return clone(_load_learner(name))


@cache
def _load_learner(name):
    (plan,) = plan_command_line(f"learner={name}")
    return instantiate(plan.cells[0].learner.estimator)


def build_sklearn_peer(code, learner, X, y):
    """Wrap `learner` as scikit-learn does for `code`, with as many columns as ours has on `y`."""
    if code == "native":
        return learner
    n_columns = None
    if code == "ecoc":
        model = CodeClassifier(build_learner("naive_bayes"), code="ecoc").fit(X, y)
        n_columns = model.code_.shape[1]
    return wrap_learner(code, learner, len(set(y)), n_columns, random_state=1)
