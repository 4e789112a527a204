"""Location of the table in a grid, between its titles and its footer."""

from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from bench.data.drop_reasons import DropReason
from bench.data.io.footer import has_total_label, is_sparse_data_row, is_totals_row
from bench.data.io.grid import FieldGrid
from bench.data.io.header import find_header, merge_names
from bench.data.io.limits import check_limit
from bench.data.schema.values import match_regex
from bench.data.table import ColumnHints, SourceMetadata, Table, deduplicate_names
from bench.spec import DatasetSpec
from bench.utils.errors import UserError
from bench.utils.formatting import format_count, format_list
from bench.utils.types import Indices, Mask

_COMMENT = "^(#|%|//|```|sep=)"
_MAX_RESTORED_ROWS = 1000


@dataclass(frozen=True, eq=False)
class Layout:
    """Where a table is in a grid.

    Attributes
    ----------
    header, body
        The indices of the header rows, if any, and of the data rows.
    names
        The name of each column, or an empty string.
    width
        The column count without a legend beside the table, if there is one.
    """

    header: list[int]
    body: Indices
    names: list[str]
    width: int | None = None


def locate_table(
    grid: FieldGrid,
    spec: DatasetSpec,
    ragged: bool,
    hints: ColumnHints | None = None,
    is_start: bool = True,
    is_end: bool = True,
) -> Layout:
    """Find the header and the data rows.

    Parameters
    ----------
    grid
        The rows of a file, or of one batch.
    spec
        Its `header` and `header_rows` replace what is detected.
    ragged
        Whether rows may differ in length, as in a workbook.
    hints
        A row whose fields these accept is always data.
    is_start, is_end
        Whether the grid starts and ends its file, and so can have titles and a footer.
    """
    if not len(grid.row_numbers):
        raise UserError("The file is empty.")
    is_comment, is_short, is_title = _classify_rows(grid, ragged)
    rows = np.arange(len(grid.row_numbers))
    first, last = np.flatnonzero(~is_title)[[0, -1]]
    # A last row that is truncated, as by a failed download, is no remark.
    last = max(last, *rows[~is_comment & (grid.filled_counts > 2)][-1:], 0)
    is_inside = ~is_comment & (rows >= first * is_start) & ((rows <= last) | (not is_end))
    if is_start:
        header = find_header(grid, rows[is_inside], spec, hints)
    else:
        header = rows[: spec.header_rows or 0].tolist()
    names = merge_names(grid, header)
    is_below_header = rows > max(header, default=-1)
    body = rows[is_inside & is_below_header]
    if not spec.legacy_reading:
        candidates = rows[~is_inside & ~is_short & is_below_header & ((rows > last) | bool(header))]
        body = _restore_data_rows(grid, body, candidates, names, hints)
    if is_end:
        body = _remove_totals(grid, body, names, hints, spec.legacy_reading)
    body = _remove_repeated_headers(grid, body, header)
    if not len(body):
        raise UserError("The file has a header and no rows of data.")
    if spec.legacy_reading or not (is_start and is_end):
        return Layout(header, body, names)
    width = _find_legend(grid, body, names)
    if width is not None:
        body = body[_find_filled_rows(grid, body, range(width))]
    return Layout(header, body, names, width)


def build_table(
    grid: FieldGrid, layout: Layout, ragged: bool, keep_sparse_columns: bool = False
) -> tuple[Table, dict[str, int]]:
    """Return the table at `layout`, and the grid index of each of its columns.

    An unnamed column that is almost empty holds remarks, and is left out unless
    `keep_sparse_columns` is set.
    """
    body, names, has_header = layout.body, layout.names, bool(layout.header)
    width = max(int(grid.trimmed_lengths[body].max()), len(names))
    if not ragged:
        names = _check_lengths(grid, layout)
    check_limit("values", width * len(body))
    arrays = [grid.get_column(index, body) for index in range(width)]
    name_by_index = dict(enumerate(names))
    min_filled = 0.1 * len(body) if has_header and not keep_sparse_columns else 1
    used_indices = [
        index
        for index, array in enumerate(arrays)
        if name_by_index.get(index)
        or len(body) - array.null_count >= min_filled
        or not (has_header or ragged)
    ]
    final_names = deduplicate_names(
        name_by_index.get(index) or (f"column {index + 1}" if has_header else index + 1)
        for index in used_indices
    )
    indices = dict(zip(final_names, used_indices, strict=True))
    unused = {
        name: DropReason.OUTSIDE_TABLE
        for name, index in indices.items()
        if index >= (layout.width or width)
    }
    table = Table(
        {name: arrays[index] for name, index in indices.items()},
        grid.row_numbers[body],
        is_headerless=not has_header,
        notes=_describe_layout(grid, layout),
        metadata=SourceMetadata(unused_columns=unused),
    )
    return table, indices


def _describe_layout(grid: FieldGrid, layout: Layout) -> tuple[str, ...]:
    notes = []
    if not layout.header:
        notes.append("There is no header, so columns are numbered from 1.")
    elif len(layout.header) > 1:
        notes.append(f"The header is rows {format_list(grid.row_numbers[layout.header])}.")
    if len(
        skipped := np.delete(grid.row_numbers, np.append(layout.body, layout.header).astype(int))
    ):
        notes.append(
            f"Skipped {format_count(len(skipped), 'row')} of titles, remarks or totals: "
            f"row {format_list(skipped, 5)}."
        )
    return tuple(notes)


def _classify_rows(grid: FieldGrid, ragged: bool) -> tuple[Mask, Mask, Mask]:
    """Mark the comments, the rows that lack fields, and the rows that can be titles or remarks."""
    n_rows, median_filled = len(grid.row_numbers), np.median(grid.filled_counts)
    is_short = np.zeros(n_rows, bool) if ragged else grid.lengths < np.median(grid.lengths) - 1
    is_remark = (is_short | (grid.filled_counts == 1)) & (median_filled > 1)
    is_comment = is_remark & match_regex(grid.get_column(0, np.arange(n_rows)), _COMMENT)
    is_title = (is_remark & (is_short | (median_filled > 2))) | is_comment
    if is_title.all():
        return (np.zeros(n_rows, bool),) * 3
    return is_comment, is_short, is_title


def _restore_data_rows(
    grid: FieldGrid, body: Indices, candidates: Indices, names: list[str], hints: ColumnHints | None
) -> Indices:
    """Add to `body` the `candidates` that are data with one non-empty field, and not remarks."""
    data = body[-_MAX_RESTORED_ROWS:]
    restored = [
        row
        for row in candidates[:_MAX_RESTORED_ROWS]
        if (hints and hints.accepts_row(names, grid.get_row(row)))
        or (len(data) and is_sparse_data_row(grid, row, data))
    ]
    return np.union1d(body, restored).astype(int) if restored else body


def _remove_totals(
    grid: FieldGrid, body: Indices, names: list[str], hints: ColumnHints | None, legacy: bool
) -> Indices:
    first_row = names or (grid.get_row(body[0]) if len(body) else [])
    if 1 < len(body) <= len(first_row) and grid.get_row(body[1])[0] in first_row:
        return body  # a matrix, such as one of costs, names its rows as its columns
    end = len(body)
    while end > 1 and len(body) - end < 4 and has_total_label(grid.get_row(body[end - 1])):
        end -= 1
    data = body[:end]
    for position in range(len(body) - 1, end - 1, -1):
        fields = grid.get_row(body[position])
        label = next(filter(None, fields))
        label_name = names[fields.index(label)] if fields.index(label) < len(names) else ""
        if hints and hints.accepts_row([label_name], [label]):
            break
        if legacy:
            is_total = grid.get_column(0, body).to_pylist().count(label) < 2
        else:
            is_total = is_totals_row(grid, body[position], data)
        if not is_total:
            break
        body = body[:position]
    return body


def _remove_repeated_headers(grid: FieldGrid, body: Indices, header: list[int]) -> Indices:
    """Remove the copies of the header rows that concatenated files have."""
    for fields in map(grid.get_row, header):
        is_similar = pc.equal(grid.get_column(len(fields) - 1, body), fields[-1])
        positions = pc.indices_nonzero(is_similar).to_pylist()
        body = np.delete(
            body, [index for index in positions if grid.get_row(body[index]) == fields]
        )
    return body


def _find_filled_rows(grid: FieldGrid, rows: Indices, column_indices: range) -> Mask:
    """Mark the `rows` that have a value in any of these columns."""
    is_filled = np.zeros(len(rows), bool)
    for index in column_indices:
        is_filled |= grid.get_column(index, rows).is_valid().to_numpy(zero_copy_only=False)
    return is_filled


def _find_legend(grid: FieldGrid, body: Indices, names: list[str]) -> int | None:
    """Return the index of an empty column beyond which there is only a legend or a summary.

    The values of a legend fill one short run of rows, while those of the table span all rows.
    """
    first_named = next((index for index, name in enumerate(names) if name), None)
    if first_named is None:
        return None
    width = min(int(grid.trimmed_lengths[body].max()), len(names) + 10)
    for index in range(first_named + 2, width):
        if (index < len(names) and names[index]) or _find_filled_rows(
            grid, body, range(index, index + 1)
        ).any():
            continue
        legend_rows = np.flatnonzero(grid.trimmed_lengths[body] > index)
        if legend_rows[-1] - legend_rows[0] + 1 <= len(body) / 2:
            return index
    return None


def _check_lengths(grid: FieldGrid, layout: Layout) -> list[str]:
    """Reject rows whose fields would shift. Return the names, with one for R's row names."""
    body, names = layout.body, layout.names
    lengths, reach = grid.lengths[body], grid.trimmed_lengths[body]
    width = int(np.bincount(lengths).argmax())
    if layout.header:
        header_length = int(grid.lengths[layout.header].max())
        if header_length == width - 1 and (reach == width).mean() > 0.5:
            names = ["", *names]
        else:
            width = header_length
    min_length = min(width, len(names) or int(np.median(reach)))
    if len(invalid := np.flatnonzero((lengths < min_length) | (reach > width))):
        row_number, length = grid.row_numbers[body[invalid[0]]], lengths[invalid[0]]
        raise UserError(
            f"Row {row_number} has {format_count(length, 'field')}, "
            f"and {'the header has' if layout.header else 'most rows have'} {width}. Complete the "
            "row, put double quotes around text that holds the separator, or set "
            "dataset.separator or dataset.quote."
        )
    return names
