"""Batches that are bounded in rows and in bytes."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.data.table import Table

MAX_BATCH_BYTES = 2**23  # of text; a character counts as one byte until it is in an Arrow array
_MIN_BATCH_ROWS = 8  # the first batch must hold the header and some data, however long rows are


def split_items[T](
    items: Iterable[T], n_rows: int | None, get_size: Callable[[T], int]
) -> Iterator[list[T]]:
    """Group `items` into lists of at most `n_rows` items and about `MAX_BATCH_BYTES`.

    If `n_rows` is None, there is exactly one list.
    """
    if n_rows is None:
        yield list(items)
        return
    batch: list[T] = []
    size = 0
    for item in items:
        batch.append(item)
        size += get_size(item)
        if len(batch) >= n_rows or (size >= MAX_BATCH_BYTES and len(batch) >= _MIN_BATCH_ROWS):
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def split_table(table: Table, n_rows: int | None) -> Iterator[Table]:
    """Split a table that was read whole, with the bounds of `split_items`."""
    if n_rows is None or not len(table.row_numbers):
        yield table
        return
    row_sizes = np.zeros(len(table.row_numbers), int)
    for column in table.columns.values():
        if pa.types.is_string(column.type):
            row_sizes += pc.binary_length(column).fill_null(0).to_numpy()
    for indices in split_items(range(len(row_sizes)), n_rows, row_sizes.item):
        yield table.take(np.array(indices))
