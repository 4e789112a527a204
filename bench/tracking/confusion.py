"""Render a cell's confusion matrix and recall by class as an HTML page.

It is an artifact of every run, and a chart would take longer to draw than the cell took to fit.
"""

from functools import lru_cache
from html import escape
from pathlib import Path

import numpy as np

from bench.results.predictions import StoredArrays
from bench.results.record import Record
from bench.results.storage import get_array_paths

_MAX_MATRIX_CLASSES = 40
_MAX_ERRORS_PER_CLASS = 3
_TABLE_HEAD = "<thead><tr><th>true class<th>recall<th>right"
_STYLE = """
body{font:13px system-ui,sans-serif;margin:16px;color:#1f272d;background:#fff}
h1{font-size:16px;margin:0}p{margin:4px 0 12px;color:#5f7281}table{border-collapse:collapse}
td,th{padding:3px 6px;border:1px solid #e3e8ec;text-align:right;white-space:nowrap}
th{font-weight:600}thead th{vertical-align:bottom}
.turned{writing-mode:vertical-rl;rotate:180deg;margin:auto}
.list td:last-child{text-align:left}"""


def render_confusion_page(record: Record, title: str) -> bytes:
    """Render the matrix or, for many classes, each class's most frequent errors, as UTF-8."""
    names = [escape(name) for name in record.data.classes]
    y_true, predicted = (_read_array(record, name) for name in ("truth", "predicted"))
    pair_indices = (y_true * len(names) + predicted)[predicted >= 0]
    counts = np.bincount(pair_indices, minlength=len(names) ** 2).reshape(len(names), -1)
    repeats = f", summed over {len(predicted)} repeats" if len(predicted) > 1 else ""
    if len(names) <= _MAX_MATRIX_CLASSES:
        caption, table = "A column is the class that was predicted.", _render_matrix(counts, names)
    else:
        caption, table = "The lowest recall comes first.", _render_error_list(counts, names)
    return (
        f'<!doctype html><meta charset="utf-8"><title>Confusion matrix</title><style>{_STYLE}'
        f"</style><h1>{escape(title)}</h1><p>Test rows by their true class{repeats}. {caption}</p>"
        f"{table}"
    ).encode()


def _read_array(record: Record, name: str) -> np.ndarray:
    """Read from the file, as `record` would cache the array and a sweep would fill the memory."""
    for path in get_array_paths(record)[::-1]:
        if (array := _load_array(path, name)) is not None:
            return array
    return record.predictions.arrays[name]


@lru_cache(maxsize=8)
def _load_array(path: Path, name: str) -> np.ndarray | None:
    """Cache by path: files are named by content, and a dataset's cells share that of the labels."""
    return StoredArrays([path]).get(name)


def _render_matrix(counts: np.ndarray, names: list[str]) -> str:
    is_wide = sum(map(len, names)) > 60
    headings = "".join(
        f'<th><div class="turned">{name}</div>' if is_wide else f"<th>{name}" for name in names
    )
    rows = []
    for i, row in enumerate(counts.tolist()):
        total = sum(row)
        entries = "".join(_render_count(count, total, i == j) for j, count in enumerate(row))
        rows.append(f"<tr><th>{names[i]}{_render_recall(row[i], total)}{entries}")
    return f"<table>{_TABLE_HEAD}{headings}<tbody>{''.join(rows)}</table>"


def _render_count(count: int, row_total: int, is_correct: bool) -> str:
    if not count:
        return "<td>"
    rgb = "34,114,180" if is_correct else "214,96,39"
    return f'<td style="background:rgba({rgb},{0.06 + 0.54 * count / row_total:.2f})">{count:,}'


def _render_error_list(counts: np.ndarray, names: list[str]) -> str:
    n_correct, totals = counts.diagonal(), counts.sum(axis=1)
    errors = counts - np.diag(n_correct)
    recall = np.where(totals, n_correct / np.maximum(totals, 1), 2)  # untested classes sort last
    rows = []
    for i in np.argsort(recall, kind="stable"):
        predicted = sorted(np.flatnonzero(errors[i]), key=lambda j: -errors[i, j])
        text = ", ".join(
            f"{names[j]} ({errors[i, j]:,})" for j in predicted[:_MAX_ERRORS_PER_CLASS]
        )
        rows.append(f"<tr><th>{names[i]}{_render_recall(n_correct[i], totals[i])}<td>{text}")
    body = "".join(rows)
    return f'<table class="list">{_TABLE_HEAD}<th>most often taken for<tbody>{body}</table>'


def _render_recall(n_correct: int, total: int) -> str:
    if not total:
        return "<td><td>never tested"
    return f"<td>{n_correct / total:.1%}<td>{n_correct:,} of {total:,}"
