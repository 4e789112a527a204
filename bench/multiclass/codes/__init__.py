"""Design the code matrix of a strategy.

A design, built in or the user's, is a function `design(X, y, length, rng)` of the training rows,
their labels, the requested number of columns (or None) and a NumPy generator. It returns a matrix
of -1, 0 and +1 of shape (n_classes, n_columns), with its rows in the order of `numpy.unique(y)`.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from bench.multiclass.arrays import Array
from bench.multiclass.codes import bch, ecoc_one, fixed, random_codes, trees
from bench.multiclass.codes.matrix import check_code
from bench.multiclass.errors import UnsuitableError, format_callable
from bench.multiclass.training import Trainer

type DesignFunction = Callable[..., Array]

CODES: dict[str, DesignFunction] = {
    "ovo": fixed.design_one_vs_one,
    "ovr": fixed.design_one_vs_rest,
    "ecoc": random_codes.design_dense,
    "ecoc_sparse": random_codes.design_sparse,
    "ecoc_complete": fixed.design_complete,
    "ecoc_ternary": fixed.design_ternary,
    "ecoc_hadamard": fixed.design_hadamard,
    "ecoc_bch": bch.design_bch,
    "ecoc_tree": trees.design_discriminant_tree,
    "ecoc_forest": trees.design_discriminant_forest,
    "ecoc_one": ecoc_one.design_ecoc_one,
    "ordinal": fixed.design_ordinal,
    "nested": trees.design_nested_dichotomies,
}
_CODES_WITH_LENGTH = ("ecoc", "ecoc_sparse")


def design_code(
    code: str | DesignFunction, length: int | None, trainer: Trainer, label_ranks: Array
) -> Array:
    """Call a design on the trainer's rows, and validate its result.

    Parameters
    ----------
    code : str or callable
        A key of `CODES`, or the user's design.
    length : int or None
        The requested number of columns.
    trainer : Trainer
        Holds the training set and the random generator.
    label_ranks : ndarray of shape (n_classes,)
        The rank of each of the trainer's classes in label order, for the "ordinal" code.

    Returns
    -------
    ndarray of int8 of shape (n_classes, n_columns)
        The code, with its rows in the trainer's class order. Two classes always get one column.
    """
    class_labels, X = trainer.context.class_labels, trainer.space.X
    n_classes = len(class_labels)
    if callable(code):
        design, design_labels, X = code, class_labels, trainer.space.user_X
    elif length is not None and code not in _CODES_WITH_LENGTH:
        raise UnsuitableError(
            f"length={length} was set, but {code} has no length parameter; only "
            f"{' and '.join(_CODES_WITH_LENGTH)} have one."
        )
    else:
        # Built-in designs get the classes numbered by size, so that renaming them changes nothing.
        design = CODES[code]
        design_labels = label_ranks if code == "ordinal" else np.arange(n_classes)
        if design is ecoc_one.design_ecoc_one:
            design = partial(design, trainer=trainer)
    if n_classes == 2:
        return np.array([[-1], [1]], np.int8)
    result = design(X, design_labels[trainer.sample.labels], length, trainer.rng)
    try:
        matrix = np.asarray(result, float) if callable(code) else result
        if matrix.ndim != 2 or len(matrix) != n_classes:
            raise ValueError(f"It has shape {matrix.shape}, but there are {n_classes} classes.")
        check_code(matrix, np.sort(design_labels).tolist())
    except (TypeError, ValueError) as error:
        raise ValueError(f"{format_callable(design)} returned no valid code. {error}") from None
    return matrix[design_labels.argsort().argsort()].astype(np.int8)
