"""The out-of-fold predictions of a cell, and their storage as content-addressed NPZ files."""

import hashlib
import io
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.lib.npyio import NpzFile
from numpy.typing import ArrayLike

from bench.runtime.operation import Array
from bench.utils.errors import UserError

# Equal for all cells on the same folds, and so stored once.
_SHARED_ARRAYS = ("truth", "groups", "time", "baseline", "fold")
# These have a column per class, and would fill the memory in a large study.
_UNCACHED_ARRAYS = ("probabilities", "log_scores")


@dataclass(frozen=True, eq=False)
class Predictions:
    """The out-of-fold predictions of a cell for every row of its dataset.

    Classes are indices into `record.data.classes`. A row that was not tested has -1 in `fold` and
    `predicted`, and NaN in `probabilities` and `log_scores`. Indexing by name returns lists.

    Parameters
    ----------
    arrays : mapping of str to ndarray
        The arrays by name. A stored record reads them from disk on demand.

    Attributes
    ----------
    truth : ndarray of shape (n_rows,)
        The true class.
    groups, time : ndarray of shape (n_rows,) or None
        The group and the time of each row, if the dataset has them.
    baseline : ndarray of shape (n_rows,) or None
        The class that the column `dataset.baseline` predicts, or -1 where it has none.
    fold : ndarray of shape (n_repeats, n_rows)
        The index of the fold in which the row was tested.
    predicted : ndarray of shape (n_repeats, n_rows)
        The predicted class.
    review : ndarray of shape (n_repeats, n_rows) or None
        Whether the row is sent to manual review. None if the cell has no review option.
    probabilities : ndarray of shape (n_repeats, n_rows, n_classes) or None
        Calibrated without the fold of the row. None in format 1.
    log_scores : ndarray of shape (n_repeats, n_rows, n_classes) or None
        Log-probabilities before calibration. None for ensembles, and in formats 1 and 2.

    Examples
    --------
    >>> predictions = Predictions.from_arrays(
    ...     truth=[0, 1, 1], fold=[[0, 1, -1]], predicted=[[0, 0, -1]]
    ... )
    >>> predictions.truth[predictions.is_tested]
    array([0, 1])
    >>> predictions["predicted"]
    [[0, 0, -1]]
    """

    arrays: Mapping[str, Array] = field(default_factory=dict)

    @classmethod
    def from_arrays(cls, **arrays: ArrayLike | None) -> Self:
        """Build an instance from named arrays, omitting those that are None."""
        return cls({name: np.asarray(array) for name, array in arrays.items() if array is not None})

    def with_arrays(self, **arrays: ArrayLike | None) -> Self:
        """Return a copy with these arrays added or replaced. None removes an array."""
        unchanged = {name: self.arrays[name] for name in self.arrays if name not in arrays}
        return self.from_arrays(**unchanged, **arrays)

    @property
    def truth(self) -> Array:
        return self.arrays["truth"]

    @property
    def fold(self) -> Array:
        return self.arrays["fold"]

    @property
    def predicted(self) -> Array:
        return self.arrays["predicted"]

    @property
    def is_tested(self) -> Array:
        """Mask of shape (n_rows,): the rows that were tested in the first repeat."""
        return self.fold[0] >= 0

    @property
    def groups(self) -> Array | None:
        return self.arrays.get("groups")

    @property
    def time(self) -> Array | None:
        return self.arrays.get("time")

    @property
    def baseline(self) -> Array | None:
        return self.arrays.get("baseline")

    @property
    def review(self) -> Array | None:
        return self.arrays.get("review")

    @property
    def probabilities(self) -> Array | None:
        return self.arrays.get("probabilities")

    @property
    def log_scores(self) -> Array | None:
        return self.arrays.get("log_scores")

    def __getitem__(self, name: str) -> list[Any] | None:
        """Get the array `name` as nested lists, or None if it is absent."""
        return None if (array := getattr(self, name)) is None else array.tolist()

    def __bool__(self) -> bool:
        return bool(self.arrays)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Predictions) and self.to_files() == other.to_files()

    def to_files(self) -> dict[str, bytes]:
        """Serialize to one NPZ file of the cell's own arrays and one of the shared arrays.

        Returns
        -------
        dict of str to bytes
            The content by file name. The name includes a hash of the content.
        """
        files = {}
        for prefix, is_shared in (("answers", False), ("truth", True)):
            names = sorted(name for name in self.arrays if (name in _SHARED_ARRAYS) == is_shared)
            if names:
                content = _to_npz({name: _downcast_integers(self.arrays[name]) for name in names})
                files[f"{prefix}-{hashlib.sha256(content).hexdigest()[:16]}.npz"] = content
        return files


class StoredArrays(Mapping[str, Array]):
    """The arrays of the NPZ files at `paths`, read on demand. Integers are widened to int64."""

    def __init__(self, paths: list[Path]) -> None:
        self.paths = paths
        self._path_by_name: dict[str, Path] = {}
        self._cache: dict[str, Array] = {}

    def __getitem__(self, name: str) -> Array:
        if name in self._cache:
            return self._cache[name]
        with _open_npz(self._get_path_by_name()[name]) as archive:
            array = archive[name]
        if array.dtype.kind == "i":
            array = array.astype(np.int64)
        if name not in _UNCACHED_ARRAYS:
            self._cache[name] = array
        return array

    def __iter__(self) -> Iterator[str]:
        return iter(self._get_path_by_name())

    def __len__(self) -> int:
        return len(self._get_path_by_name())

    def _get_path_by_name(self) -> dict[str, Path]:
        if not self._path_by_name:
            self._path_by_name = {name: path for path in self.paths for name in _list_arrays(path)}
        return self._path_by_name


@contextmanager
def _open_npz(path: Path) -> Iterator[NpzFile]:
    try:
        with np.load(path) as archive:
            yield archive
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise UserError(f"{path} is damaged. Delete it, and run the study again.") from error


def _list_arrays(path: Path) -> list[str]:
    with _open_npz(path) as archive:
        return archive.files


def _downcast_integers(array: Array) -> Array:
    if array.dtype.kind != "i":
        return array
    return array.astype(np.int16 if array.max(initial=0) < 2**15 else np.int32)


def _to_npz(arrays: Mapping[str, Array]) -> bytes:
    """Serialize like `numpy.savez`, but without timestamps: equal arrays give equal bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as file:
                np.lib.format.write_array(file, np.ascontiguousarray(array))
    return buffer.getvalue()
