"""The result of fitting one transformer: the transformer and its training output."""

from collections.abc import Sequence
from dataclasses import dataclass

from bench.multiclass.arrays import Array, Matrix
from bench.runtime.encoding.encoder import ColumnEncoder
from bench.runtime.scorers.external import to_scipy


@dataclass(frozen=True, eq=False)
class ColumnBlock:
    """A fitted transformer and its output for the training rows.

    Attributes
    ----------
    transformer : ColumnEncoder
    X : array or sparse matrix of shape (n_rows, n_outputs)
    category_spans : sequence of (int, int)
        The start and stop, among the columns of `X`, of each encoded categorical feature.
    """

    transformer: ColumnEncoder
    X: Matrix
    category_spans: Sequence[tuple[int, int]] = ()


def build_block(
    transformer: ColumnEncoder, X: Array, category_spans: Sequence[tuple[int, int]] = ()
) -> ColumnBlock:
    """Apply a `transformer` that reads no text and needs no cross-fitting to the training `X`."""
    return ColumnBlock(transformer, to_scipy(transformer.apply(X, {})), category_spans)
