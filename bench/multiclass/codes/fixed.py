"""Codes that depend only on the number of classes."""

import numpy as np
from numpy.random import Generator
from scipy.linalg import hadamard

from bench.multiclass.arrays import Array, Matrix
from bench.multiclass.codes.matrix import (
    build_ovo_matrix,
    build_ovr_matrix,
    check_length,
    count_classes,
    prune_columns,
)


def design_one_vs_rest(X: Matrix, y: Array, length: int | None, rng: Generator) -> Array:
    """Design one column per class, which opposes it to all the others.

    References
    ----------
    R. Rifkin and A. Klautau, "In defense of one-vs-all classification", JMLR 5, 2004.
    """
    return build_ovr_matrix(count_classes(y))


def design_one_vs_one(X: Matrix, y: Array, length: int | None, rng: Generator) -> Array:
    """Design one column per pair of classes.

    References
    ----------
    J. Fürnkranz, "Round robin classification", JMLR 2, 2002.
    """
    n_classes = count_classes(y)
    check_length(n_classes, n_classes * (n_classes - 1) // 2, max_length=50_000)
    return build_ovo_matrix(n_classes)


def count_complete_columns(n_classes: int) -> int:
    """Count the partitions of the classes into two nonempty sets."""
    return 2 ** (n_classes - 1) - 1


def design_complete(X: Matrix, y: Array, length: int | None, rng: Generator) -> Array:
    """Design the exhaustive code: one column per partition of the classes into two sets.

    References
    ----------
    T. Dietterich and G. Bakiri, "Solving multiclass learning problems via error-correcting output
    codes", JAIR 2, 1995.
    """
    n_classes = count_classes(y)
    check_length(n_classes, count_complete_columns(n_classes))
    return 2 * to_digits(np.arange(1, count_complete_columns(n_classes) + 1), 2, n_classes) - 1


def count_ternary_columns(n_classes: int) -> int:
    """Count the unordered pairs of disjoint, nonempty sets of classes."""
    return (3**n_classes - 2 ** (n_classes + 1) + 1) // 2


def design_ternary(X: Matrix, y: Array, length: int | None, rng: Generator) -> Array:
    """Design the complete ternary code: one column per pair of disjoint sets of classes.

    References
    ----------
    E. Allwein, R. Schapire and Y. Singer, "Reducing multiclass to binary: a unifying approach for
    margin classifiers", JMLR 1, 2000, which introduces codes with zeros.
    """
    n_classes = count_classes(y)
    check_length(n_classes, count_ternary_columns(n_classes))
    return prune_columns(to_digits(np.arange(3**n_classes), 3, n_classes) - 1)


def design_hadamard(X: Matrix, y: Array, length: int | None, rng: Generator) -> Array:
    """Take the first rows of the smallest Sylvester-Hadamard matrix that has one for each class.

    References
    ----------
    V. Guruswami and A. Sahai, "Multiclass learning, boosting, and error-correcting codes", COLT,
    1999.
    """
    n_classes = count_classes(y)
    return prune_columns(hadamard(1 << (n_classes - 1).bit_length())[:n_classes])


def design_ordinal(X: Matrix, y: Array, length: int | None, rng: Generator) -> Array:
    """Design `n_classes - 1` columns, of which column j opposes the classes 0 to j to the rest.

    References
    ----------
    E. Frank and M. Hall, "A simple approach to ordinal classification", ECML, 2001.
    """
    n_classes = count_classes(y)
    return 2 * np.tri(n_classes, n_classes - 1, k=-1, dtype=np.int8) - 1


def to_digits(numbers: Array, base: int, n_digits: int) -> Array:
    """Convert integers to digits of shape (n_digits, len(numbers)), the most significant first."""
    return numbers // base ** np.arange(n_digits - 1, -1, -1)[:, None] % base
