"""LIBSVM (SVMlight) files: a label, then index:value pairs."""

import io
import re
from typing import TextIO

import numpy as np
import pyarrow as pa

from bench.data.io.limits import check_limit
from bench.data.table import Table, to_canonical_csr
from bench.utils.errors import UserError

_LINE = re.compile(r"\s*[-+]?[\d.]+([eE][-+]?\d+)?(\s+qid:\d+)?(\s+\d+:[-+\w.]+)*\s*")


def is_libsvm(head: str) -> bool:
    """Return whether `head`, the start of a file, is in LIBSVM format.

    A row may have no features, so all lines up to two after the first pair are checked.
    """
    complete_tokens = head[: head.rfind(" ")] if len(head) > 2**16 else head
    lines = [
        text for line in complete_tokens.split("\n") if (text := line.partition("#")[0]).strip()
    ]
    first_pair_line = next((index for index, line in enumerate(lines) if ":" in line), None)
    return first_pair_line is not None and all(map(_LINE.fullmatch, lines[: first_pair_line + 3]))


def read_table(lines: TextIO) -> Table:
    """Read the file. Features are named by their index, which may start at 0 or at 1."""
    from sklearn.datasets import load_svmlight_file

    try:
        X, y = load_svmlight_file(io.BytesIO(lines.read().encode()), zero_based=True)
    except (ValueError, OverflowError) as error:
        raise UserError(f"The file starts as LIBSVM data, but cannot be parsed: {error}") from error
    check_limit("sparse columns", X.shape[1])
    first_index = int(X.indices.min(initial=1) > 0)
    names = tuple(map(str, range(first_index, X.shape[1])))
    row_numbers = np.arange(1, len(y) + 1)
    return Table(
        {"label": pa.array(y)},
        row_numbers,
        to_canonical_csr(X[:, first_index:]),
        names,
        "label",
        True,
    )
