"""`FieldGrid`: the text fields of a file's rows, stored in one Arrow array."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.data.io.limits import check_limit
from bench.utils.types import Indices

type Row = tuple[int, list[str]]  # its number in the file, and its fields


@dataclass(frozen=True, eq=False)
class FieldGrid:
    """The non-empty rows of a file. Row i is `fields[starts[i] : starts[i] + lengths[i]]`.

    Attributes
    ----------
    fields : pyarrow.Array
        The stripped fields of all rows, concatenated.
    row_numbers : ndarray of shape (n_rows,)
        The number of each row in the file, counted from 1.
    starts, lengths : ndarray of shape (n_rows,)
        The offset of each row in `fields`, and its field count.
    filled_counts : ndarray of shape (n_rows,)
        The count of non-empty fields.
    trimmed_lengths : ndarray of shape (n_rows,)
        The field count without trailing empty fields.
    """

    fields: pa.Array
    row_numbers: Indices
    starts: Indices
    lengths: Indices
    filled_counts: Indices
    trimmed_lengths: Indices

    @classmethod
    def from_rows(cls, rows: Iterable[Row]) -> Self:
        """Build the grid in blocks, so that size limits are enforced before memory runs out."""
        rows, blocks, all_statistics, n_fields = iter(rows), [], [np.empty((5, 0), int)], 0
        for first_row in rows:
            check_limit("columns", len(first_row[1]))
            next_rows = itertools.islice(rows, 50_000 // max(len(first_row[1]), 100))
            row_numbers, block = zip(first_row, *next_rows, strict=True)
            lists = pa.array(block, pa.list_(pa.large_string()))
            fields, offsets = pc.utf8_trim_whitespace(lists.values), lists.offsets.to_numpy()
            filled_indices = np.flatnonzero(pc.binary_length(fields).to_numpy())
            filled_offsets = np.searchsorted(filled_indices, offsets)
            starts, filled_counts = offsets[:-1].astype(int), np.diff(filled_offsets)
            trimmed_lengths = np.append(0, filled_indices + 1)[filled_offsets[1:]] - starts
            statistics = np.array(
                [row_numbers, starts + n_fields, np.diff(offsets), filled_counts, trimmed_lengths]
            )
            check_limit("columns", statistics[2].max())
            check_limit("values", n_fields := n_fields + len(fields))
            blocks.append(fields.cast(pa.string()))
            all_statistics.append(statistics[:, filled_counts > 0])
        return cls(
            pa.concat_arrays(blocks or [pa.array([], pa.string())]), *np.hstack(all_statistics)
        )

    def get_row(self, index: int) -> list[str]:
        """Return the fields of the row `index`, without trailing empty ones."""
        return self.fields.slice(self.starts[index], self.trimmed_lengths[index]).to_pylist()

    def get_column(self, index: int, rows: Indices) -> pa.Array:
        """Return the field `index` of each of `rows`: null if it is empty or the row is shorter."""
        field_indices = pa.array(self.starts[rows] + index, mask=self.lengths[rows] <= index)
        fields = self.fields.take(field_indices)
        return pc.if_else(pc.equal(fields, _EMPTY), _NULL, fields)


_EMPTY, _NULL = pa.scalar(""), pa.scalar(None, pa.string())
