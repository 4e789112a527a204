"""Scale the margins of one-vs-one kernel SVMs, without the extra fits of Platt scaling.

A pair of classes that is hard to separate has a large sum of absolute dual coefficients, and its
margins are less reliable on new rows. Each margin is divided by the cube root of that sum. The
exponent is empirical: with it, the calibrated log loss is about that of Platt scaling.
"""

import numpy as np
from sklearn.svm import SVC

from bench.multiclass.arrays import Array
from bench.multiclass.engines.plain import PlainScorer
from bench.multiclass.engines.protocols import FittedScorer
from bench.runtime.decoding.decoders import CodeMatrix
from bench.runtime.scorers.kernel import KernelMachine


def compute_margin_scales(scorer: FittedScorer, matrix: Array | None) -> Array | None:
    """Compute the factor for each column's margin, of shape (n_columns,).

    The factors are near 1 for the columns with the largest dual coefficients. Returns None unless
    `matrix` is a one-vs-one code and `scorer` holds kernel SVMs.
    """
    if matrix is None or not CodeMatrix(matrix).is_pairwise:
        return None
    dual_sums = np.zeros(matrix.shape[1])
    if isinstance(scorer, KernelMachine):
        for band in scorer.bands:
            dual_sums[band.columns] += np.abs(band.coefficients).sum(axis=0)
    elif isinstance(scorer, PlainScorer) and _is_kernel_svm(scorer.models[0][0]):
        dual_sums += [sum(abs(model.dual_coef_).sum() for model in bags) for bags in scorer.models]
    if not dual_sums.all():
        return None
    log_sums = np.log(dual_sums)
    return np.exp((np.average(log_sums, weights=dual_sums) - log_sums) / 3)


def _is_kernel_svm(model: object) -> bool:
    return isinstance(model, SVC) and model.kernel != "linear"
