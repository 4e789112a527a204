"""Parquet files."""

import base64
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import pandas as pd
import pyarrow as pa

from bench.data.io.batching import MAX_BATCH_BYTES, split_table
from bench.data.io.limits import check_limit
from bench.data.table import Table, convert_to_table

if TYPE_CHECKING:
    from pyarrow.parquet import ParquetFile

# pandas converts integers with a missing value to floats, in which long IDs collide.
_NULLABLE_TYPES = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
_CHUNK_ROWS = 256


def read_tables(data: bytes, n_rows: int | None, legacy: bool) -> Iterator[Table]:
    """Yield batches of about `n_rows` rows, or one table if `n_rows` is None.

    A named pandas index becomes a column. `legacy` is `DatasetSpec.legacy_reading`.
    """
    from pyarrow.parquet import ParquetFile

    file = ParquetFile(pa.BufferReader(data))
    metadata = file.metadata
    row_groups = map(metadata.row_group, range(metadata.num_row_groups))
    check_limit("bytes", sum(group.total_byte_size for group in row_groups), "Expanded, the file")
    check_limit("rows", metadata.num_rows)
    check_limit("columns", metadata.num_columns)
    check_limit("values", metadata.num_rows * metadata.num_columns)
    chunks: list[pa.RecordBatch] = []
    size = offset = row_count = 0
    for chunk in file.iter_batches(_CHUNK_ROWS if n_rows else 4 * _CHUNK_ROWS):
        if n_rows and (size >= MAX_BATCH_BYTES or row_count >= n_rows):
            yield from split_table(_build_table(file, chunks, offset, legacy), n_rows)
            chunks, size, offset, row_count = [], 0, offset + row_count, 0
        # Dictionary encoding can expand far beyond the size that the metadata states.
        check_limit("bytes", size := size + chunk.nbytes, "Expanded, the file")
        chunks.append(chunk)
        row_count += chunk.num_rows
    yield from split_table(_build_table(file, chunks, offset, legacy), n_rows)


def _build_table(
    file: ParquetFile, chunks: list[pa.RecordBatch], offset: int, legacy: bool
) -> Table:
    """Convert `chunks`, whose first row has the index `offset` in the file."""
    arrow_table = pa.Table.from_batches(chunks, file.schema_arrow)
    frame = arrow_table.to_pandas(types_mapper=_map_type)
    for index in (file.schema_arrow.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(index, dict):  # a RangeIndex is stored only as metadata
            labels = pd.RangeIndex(index["start"], index["stop"], index["step"], name=index["name"])
            if len(labels) == file.metadata.num_rows:
                frame.index = labels[offset : offset + len(frame)]
    if not legacy:
        _restore_categoricals(frame, file)
    if any(frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    table = convert_to_table(frame, legacy=legacy)
    return replace(table, row_numbers=table.row_numbers + offset)


def _map_type(arrow_type: pa.DataType) -> pd.api.extensions.ExtensionDtype | None:
    """Choose nested types too, since pandas cannot parse their names in its own metadata."""
    if pa.types.is_nested(arrow_type):
        return pd.ArrowDtype(arrow_type)
    return _NULLABLE_TYPES.get(arrow_type)


def _restore_categoricals(frame: pd.DataFrame, file: ParquetFile) -> None:
    """Restore the categoricals that Arrow reads as plain values: all but those of strings.

    The file keeps the `ordered` flag and not the list of levels, so levels are in ascending order.
    """
    if serialized := (file.metadata.metadata or {}).get(b"ARROW:schema"):
        for field in pa.ipc.read_schema(pa.py_buffer(base64.b64decode(serialized))):
            if pa.types.is_dictionary(field.type) and field.name in frame.columns:
                column = frame[field.name]
                if isinstance(column, pd.Series) and column.dtype != "category":
                    frame[field.name] = pd.Categorical(column, ordered=field.type.ordered)
