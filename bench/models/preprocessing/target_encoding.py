"""Cross-fitted target encoding of high-cardinality categories and text into a few dense columns.

1. Each sparse input block is regressed on the class indicators by ridge regression, giving
   out-of-fold class scores. For a single one-hot column, this is the usual shrunken mean.
2. Blocks whose scores do not correlate significantly with the targets are dropped.
3. The remaining scores are combined by non-negative least squares. With several blocks, the first
   principal components of each block's scores are appended.

References
----------
Micci-Barreca (2001). A preprocessing scheme for high-cardinality categorical attributes in
classification and prediction problems. SIGKDD Explorations 3(1), 27-32.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import nnls

from bench.models.preprocessing.block import ColumnBlock
from bench.multiclass.arrays import Array, Matrix
from bench.runtime.encoding.columns import OneHotEncoder
from bench.runtime.encoding.encoder import TargetEncoder
from bench.runtime.encoding.text import NgramEncoder
from bench.utils.splitting import Fold, Splitter

_MAX_TARGETS = 100
_N_FOLDS, _N_PERIODS = 4, 12
_COMPONENTS_PER_BLOCK = 3  # in addition to the combined scores
_OUTPUT_SCALE = 1.25  # relative to standardized numeric columns
_MIN_Z_SCORE = 2.0
_TEXT_PENALTY, _LEVEL_PENALTY = 1.0, 3.0  # in rows


@dataclass(frozen=True, eq=False)
class _RidgeFit:
    """One block's regression on all rows, and its out-of-fold `scores` for the training rows."""

    block: ColumnBlock
    weights: Array
    bias: Array
    scores: Array


def build_class_targets(y: Array, seed: int) -> Array:
    """Build centered class indicators of shape (n_rows, n_targets), scaled by `priors ** -0.5`.

    The scaling gives rare and common classes equal weight. Over `_MAX_TARGETS` classes are randomly
    projected, which approximately preserves the distances between them.
    """
    counts = np.bincount(y)
    priors = counts[counts > 0] / len(y)
    targets = (np.eye(len(counts))[:, counts > 0] - priors) / np.sqrt(priors)
    if len(priors) > _MAX_TARGETS:
        projection = np.random.default_rng(seed).normal(size=(len(priors), _MAX_TARGETS))
        targets = targets @ np.linalg.qr(projection)[0]
    return targets.astype(np.float32)[y]


def fit_target_encoder(
    blocks: Sequence[ColumnBlock], targets: Array, splitter: Splitter, seed: int
) -> list[ColumnBlock]:
    """Fit one target encoder to all `blocks`.

    Scores are scaled by their out-of-fold regression slope, and uninformative blocks are dropped,
    so that noise does not distort the distances between rows.

    Parameters
    ----------
    blocks : sequence of ColumnBlock
        One-hot or TF-IDF blocks.
    targets : ndarray of shape (n_rows, n_targets)
        From `build_class_targets`.
    splitter : Splitter
    seed : int

    Returns
    -------
    list of ColumnBlock
        One block of cross-fitted scores, or none if no input is informative.
    """
    category_folds = text_folds = splitter.make_folds(_N_FOLDS, seed, min_train_fraction=0)
    if splitter.time is not None:
        text_folds = _group_by_period(splitter, splitter.time).make_folds(_N_FOLDS, seed)
    candidates = [
        _fit_block(block, targets, text_folds, _TEXT_PENALTY)
        if isinstance(block.transformer, NgramEncoder)
        else _fit_block(block, targets, category_folds, _LEVEL_PENALTY)
        for block in blocks
    ]
    if not (fits := [fit for fit in candidates if fit]):
        return []
    gram = np.array(
        [[_compute_inner_product(left.scores, right.scores) for left in fits] for right in fits]
    )
    target_products = np.array([_compute_inner_product(fit.scores, targets) for fit in fits])
    cholesky_factor = np.linalg.cholesky(gram + 1e-4 * np.diag(gram.diagonal()))
    block_weights = nnls(cholesky_factor.T, np.linalg.solve(cholesky_factor, target_products))[0]
    slopes = target_products / gram.diagonal()
    n_components = min(_COMPONENTS_PER_BLOCK, targets.shape[1] - 1) if len(fits) > 1 else 0
    components = [
        slope * _compute_principal_axes(fit.scores, n_components)
        for fit, slope in zip(fits, slopes, strict=True)
    ]
    joint = np.vstack([weight * np.eye(targets.shape[1]) for weight in block_weights])
    projections = np.split(_OUTPUT_SCALE * np.hstack([joint, block_diag(*components)]), len(fits))
    pairs = list(zip(fits, projections, strict=True))
    encoder = TargetEncoder(
        tuple(cast(OneHotEncoder | NgramEncoder, fit.block.transformer) for fit in fits),
        np.vstack([fit.weights @ projection for fit, projection in pairs], dtype=np.float32),
        np.sum([fit.bias @ projection for fit, projection in pairs], axis=0),
    )
    X = sum(fit.scores @ projection for fit, projection in pairs)
    return [ColumnBlock(encoder, X)]


def _group_by_period(splitter: Splitter, time: Array) -> Splitter:
    """Build a splitter that keeps each period in one fold, so one event's words cannot leak.

    The meaning of words changes slowly. Forward folds would give weak scores for the early rows,
    and the learner would underweight the text for new rows.
    """
    period = time.argsort().argsort() * _N_PERIODS // len(time)
    if splitter.groups is not None:
        _, first_rows, group_indices = np.unique(
            splitter.groups, return_index=True, return_inverse=True
        )
        period = period[first_rows][group_indices]
    return Splitter(splitter.y, period)


def _fit_block(
    block: ColumnBlock, targets: Array, folds: Sequence[Fold], penalty: float
) -> _RidgeFit | None:
    """Cross-fit the regression of one block. Return None if it is no better than chance."""
    X, scores = block.X.astype(np.float32), np.zeros_like(targets)
    n_iterations = _choose_iteration_count(X)
    for fold in (fold for fold in folds if len(fold.train)):
        weights, bias = _solve_ridge(X[fold.train], targets[fold.train], penalty, n_iterations)
        scores[fold.test] = X[fold.test] @ weights + bias
    target_products = np.einsum("ij,ij->i", scores, targets).astype(float)
    if target_products.sum() <= _MIN_Z_SCORE * np.linalg.norm(target_products):
        return None
    return _RidgeFit(block, *_solve_ridge(X, targets, penalty, n_iterations), scores)


def _choose_iteration_count(X: Matrix) -> int:
    """Use more iterations for more rows. For a single one-hot column, the first is exact."""
    if np.diff(X.indptr).max() <= 1:
        return 1
    return int(np.clip(np.log2(X.shape[0]) - 6, 4, 8))


def _solve_ridge(
    X: Matrix, targets: Array, penalty: float, n_iterations: int
) -> tuple[Array, Array]:
    """Approximate ridge regression by conjugate gradients with a Jacobi preconditioner.

    Return the weights, and the bias that centers their scores.
    """
    X_transposed = X.T
    diagonal = np.bincount(X.indices, X.data**2, X.shape[1])[:, None].astype(np.float32) + penalty
    residual = X_transposed @ (targets - targets.mean(axis=0))
    weights, direction = np.zeros_like(residual), residual / diagonal
    residual_norm = _compute_column_dots(residual, direction)
    for remaining in reversed(range(n_iterations)):
        X_direction = X @ direction
        step_size = residual_norm / (
            _compute_column_dots(X_direction, X_direction)
            + penalty * _compute_column_dots(direction, direction)
            + 1e-20
        )
        step = step_size * direction
        weights += step
        if remaining:
            residual -= X_transposed @ (step_size * X_direction)
            residual -= penalty * step
            preconditioned = residual / diagonal
            residual_norm, previous_norm = (
                _compute_column_dots(residual, preconditioned),
                residual_norm,
            )
            direction *= residual_norm / (previous_norm + 1e-20)
            direction += preconditioned
    return weights, -X.mean(axis=0) @ weights


def _compute_principal_axes(scores: Array, count: int) -> Array:
    axes = np.linalg.eigh(scores.T.astype(float) @ scores)[1][:, ::-1][:, :count]
    return axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(count)])


def _compute_column_dots(left: Array, right: Array) -> Array:
    return np.einsum("ij,ij->j", left, right)


def _compute_inner_product(left: Array, right: Array) -> float:
    return float(np.einsum("ij,ij->", left, right, dtype=float))
