"""Random codes, which are the best of up to 64 draws and valid for every seed."""

import math

import numpy as np
from numpy.random import Generator

from bench.multiclass.arrays import Array, Matrix
from bench.multiclass.codes import fixed
from bench.multiclass.codes.matrix import (
    check_length,
    count_classes,
    count_opposing_columns,
    prune_columns,
)
from bench.multiclass.errors import UnsuitableError

_MAX_DRAWS = 64


def design_dense(X: Matrix, y: Array, length: int | None, rng: Generator) -> Array:
    """Draw a code of -1 and +1, by default with `10 * log2(n_classes)` columns.

    The exhaustive code is returned instead if it has at most `length` columns.

    References
    ----------
    E. Allwein, R. Schapire and Y. Singer, "Reducing multiclass to binary: a unifying approach for
    margin classifiers", JMLR 1, 2000.
    """
    n_classes = count_classes(y)
    length = length or math.ceil(10 * math.log2(n_classes))
    if length >= fixed.count_complete_columns(n_classes):
        return fixed.design_complete(X, y, None, rng)
    return _draw_best_code(n_classes, length, rng, entries=(-1, 1))


def design_sparse(X: Matrix, y: Array, length: int | None, rng: Generator) -> Array:
    """Draw a code in which half the entries are 0, by default with `15 * log2(n_classes)` columns.

    The complete ternary code is returned instead if it has at most `length` columns.

    References
    ----------
    E. Allwein, R. Schapire and Y. Singer, "Reducing multiclass to binary: a unifying approach for
    margin classifiers", JMLR 1, 2000.
    """
    n_classes = count_classes(y)
    length = length or math.ceil(15 * math.log2(n_classes))
    if length >= fixed.count_ternary_columns(n_classes):
        return fixed.design_ternary(X, y, None, rng)
    return _draw_best_code(n_classes, length, rng, entries=(-1, 0, 0, 1))


def _draw_best_code(n_classes: int, length: int, rng: Generator, entries: tuple[int, ...]) -> Array:
    """Draw codes from a pool of valid columns, and return the one that separates classes best."""
    check_length(n_classes, length)
    n_bits = (n_classes - 1).bit_length()
    if length < n_bits:
        raise UnsuitableError(
            f"length must be at least {n_bits} to separate {n_classes} classes, got {length}."
        )
    # Invalid columns are rejected one by one: with few classes, a random matrix is rarely valid.
    pool = np.empty((n_classes, 0), np.int8)
    while pool.shape[1] < length:
        new_columns = rng.choice(np.array(entries, np.int8), (n_classes, 8 * length))
        pool = prune_columns(np.hstack([pool, new_columns]))
    n_draws = max(1, min(_MAX_DRAWS, 2**26 // (n_classes**2 * length)))
    column_indices = rng.random((n_draws, pool.shape[1])).argpartition(length - 1)[:, :length]
    draws = pool.T[column_indices].swapaxes(1, 2)
    # Without zeros this is the Hamming distance. With them, it is the part that corrects errors.
    separations = count_opposing_columns(draws)[:, *np.triu_indices(n_classes, 1)]
    min_separations = separations.min(axis=1)
    if min_separations.any():
        n_closest_pairs = (separations == min_separations[:, None]).sum(axis=1)
        return draws[np.lexsort((n_closest_pairs, -min_separations))[0]]
    # No draw separates all pairs. Start with the binary digits of a distinct number per class.
    binary_code = 2 * fixed.to_digits(rng.permutation(n_classes), 2, n_bits).T - 1
    return prune_columns(np.hstack([binary_code, pool]))[:, :length]
