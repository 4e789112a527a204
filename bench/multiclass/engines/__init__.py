"""Engines, which fit one learner to all the binary problems of a code.

`plain.PlainEngine` fits a clone of the learner to each problem. A fused engine reimplements one
family of learners so that the problems share work. Its predictions equal the plain engine's, up to
the solver's tolerance, wherever no tie or random draw decides. `protocols.Engine` is the interface,
and `bench.utils.learners` names the engine of each estimator class.
"""

import pkgutil
from functools import cache

from bench.multiclass.arrays import Matrix
from bench.multiclass.boosters import Estimator
from bench.multiclass.engines.protocols import Engine
from bench.utils.learners import get_class_info


def find_fused_engine(learner: Estimator, X: Matrix) -> type[Engine] | None:
    """Find the fused engine that implements `learner` exactly on `X`.

    Parameters
    ----------
    learner : estimator
        Unfitted.
    X : ndarray, CSR matrix or DataFrame of shape (n_rows, n_features)
        The training data, in the user's format.

    Returns
    -------
    type or None
        The engine class, or None if the learner's class, its parameters or the format of `X`
        require the plain engine.
    """
    if (path := get_class_info(type(learner)).engine) is None:
        return None
    engine = _import_engine(path)
    return engine if engine.accepts(learner, X) else None


@cache
def _import_engine(path: str) -> type[Engine]:
    """Import an engine only on demand, because the import compiles it."""
    return pkgutil.resolve_name(f"{__name__}.{path}")
