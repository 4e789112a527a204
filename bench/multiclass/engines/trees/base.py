"""The base class of the tree engines, and their shared input checks."""

from dataclasses import replace

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

from bench.multiclass.arrays import Array, Matrix
from bench.multiclass.engines.early_stopping import split_holdout
from bench.multiclass.engines.protocols import FitContext
from bench.multiclass.errors import PrecisionError
from bench.multiclass.sample import Sample
from bench.utils.splitting import Fold

_MAX_WEIGHT_RATIO = 1e6


class BaseTreeEngine:
    """Holds the learner, the training matrix, the thread count and the random generator."""

    def __init__(self, learner: BaseEstimator, X: Matrix, context: FitContext) -> None:
        self.learner, self.X, self._splitter = learner, X, context.splitter
        self.n_threads = effective_n_jobs(context.n_jobs or getattr(learner, "n_jobs", None) or 1)
        self.rng = np.random.default_rng(check_random_state(learner.random_state).randint(2**31))

    def split_holdout(
        self, row_indices: Array, n_rows: int, fraction: float, rng: np.random.Generator
    ) -> Fold:
        """Call `early_stopping.split_holdout` with the fit's splitter."""
        return split_holdout(self._splitter, row_indices, n_rows, fraction, rng)


def apply_balanced_weights(sample: Sample, label_totals: Array) -> Sample:
    """Reweight as `class_weight="balanced"` does, given each label's row count or total weight."""
    factors = label_totals.mean() / label_totals
    return replace(sample, weights=sample.get_weights_or_ones() * factors[sample.labels])


def check_weight_range(weights: Array | None) -> None:
    """Raise `PrecisionError` if fixed-point sums would lose the smallest weights."""
    if weights is not None and weights.max() > _MAX_WEIGHT_RATIO * weights[weights > 0].min():
        raise PrecisionError(
            f"Sample weights differ by a factor over {_MAX_WEIGHT_RATIO:g}, so engine=plain ran."
        )


def is_numeric_table(X: Matrix) -> bool:
    """Return whether `X` is a DataFrame or a 2-D array of booleans, integers or floats."""
    if isinstance(X, pd.DataFrame):
        return all(dtype.kind in "biuf" for dtype in X.dtypes)
    return isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "biuf"
