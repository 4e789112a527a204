"""A dataset with its folds. A worker receives it once, and caches the encoded folds."""

from dataclasses import dataclass, field
from functools import cached_property, partial

from scipy import sparse

from bench.data.dataset import Dataset
from bench.models.pipeline import sample_training_rows
from bench.models.preprocessing import encode_dataset, fit_encoder
from bench.multiclass.arrays import Matrix
from bench.results.record import DataInfo
from bench.runner.stopwatch import Stopwatch, Timed
from bench.runtime.encoding.encoder import TableEncoder
from bench.spec import CellSpec
from bench.utils.splitting import Fold

_MAX_CACHE_BYTES = 400e6
_PROCESS_BYTES = 300e6
_KERNEL_BYTES = 1e9  # the fused engine's budget
_N_DATA_COPIES = 10  # of the data: the folds, encoded, resampled


@dataclass(frozen=True)
class EncodedFold:
    """One fold after preprocessing. Every cell that uses it is charged the measured times."""

    train: Dataset
    test: Dataset
    encoder_fit: Timed[tuple[TableEncoder, Matrix]]
    X_test: Matrix
    transform_s_per_row: float

    @property
    def nbytes(self) -> int:
        matrices = self.train.X, self.test.X, self.encoder_fit.result[1], self.X_test
        return sum(map(_count_bytes, matrices))


@dataclass(frozen=True, eq=False)
class FoldedData:
    """A dataset, its folds over all repeats, and this process's cache of encoded folds."""

    dataset: Dataset
    folds: list[Fold]
    _cache: dict[tuple[int, str, int | None, int], EncodedFold] = field(
        default_factory=dict, init=False
    )

    @cached_property
    def info(self) -> DataInfo:
        return DataInfo.from_dict(self.dataset.describe())

    @property
    def worker_bytes(self) -> float:
        """An estimate of the peak memory of a worker that runs a cell on this data."""
        X = self.dataset.X
        return (
            _PROCESS_BYTES
            + _N_DATA_COPIES * _count_bytes(X)
            + min(_KERNEL_BYTES, 4 * X.shape[0] ** 2)
        )

    def get_encoded_fold(
        self, fold_index: int, cell: CellSpec, encoding: str, stopwatch: Stopwatch
    ) -> EncodedFold:
        """Encode a fold, or get it from the cache, which evicts the least recently used folds."""
        key = fold_index, encoding, cell.learner.max_rows, cell.seed
        encoded = self._cache.pop(key, None)
        while sum(cached.nbytes for cached in self._cache.values()) > _MAX_CACHE_BYTES:
            del self._cache[next(iter(self._cache))]
        if encoded is None:
            fold = self.folds[fold_index]
            train = sample_training_rows(self.dataset, cell, fold.train)
            test = self.dataset.take(fold.test)
            encoder_fit = stopwatch.time_call(lambda: fit_encoder(train, encoding, cell.seed))
            encode = partial(encode_dataset, encoder_fit.result[0])
            X_test, seconds_per_row = stopwatch.time_per_row(encode, test, test.take, len(test.y))
            encoded = EncodedFold(train, test, encoder_fit, X_test, seconds_per_row)
        self._cache[key] = encoded
        return encoded


def _count_bytes(X: Matrix) -> int:
    return 12 * X.nnz if sparse.issparse(X) else X.nbytes
