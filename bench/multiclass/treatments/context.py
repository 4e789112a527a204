"""The second argument of every treatment."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bench.multiclass.arrays import Array
from bench.multiclass.treatments.feature_space import FeatureSpace


@dataclass(frozen=True)
class TreatmentContext:
    """What a treatment needs besides the sample that it transforms.

    Attributes
    ----------
    space : FeatureSpace
        The training matrix, which `Sample.row_indices` index.
    rng : numpy.random.Generator
        The source of all random draws.
    add_note : callable
        `add_note(label, text)` records a fallback for the classes that have this sample label.
    class_indices : ndarray of shape (n_rows,)
        The class of each row of the training matrix.
    class_names : ndarray of shape (n_classes,)
        The user's label of each class.
    column : ndarray of shape (n_classes,) or None
        The code column of a binary problem, or None if the sample's labels are class indices.
    """

    space: FeatureSpace
    rng: np.random.Generator
    add_note: Callable[[int, str], None]
    class_indices: Array
    class_names: Array
    column: Array | None
