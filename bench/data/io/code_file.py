"""Reading of a custom code matrix. It goes into the config, so an edit creates a new cell."""

from collections import Counter
from functools import lru_cache
from pathlib import Path
from typing import Any

from bench.utils.errors import UserError


def resolve_code_matrix(strategy: dict[str, Any]) -> dict[str, Any]:
    """Return the `strategy` node with the `matrix` that its `path` holds, if it has a path."""
    path, matrix = strategy.get("path"), strategy.get("matrix")
    if (path is None) == (matrix is None):
        raise UserError(
            "strategy=custom takes either strategy.path=code.csv, a row per class with its name "
            "first, or a matrix: 'strategy.matrix=[[1,1,0],[-1,0,1],[0,-1,-1]]'."
        )
    if path is None:
        return strategy
    file = Path(str(path))
    try:
        return strategy | {"matrix": _read_codewords(file, file.read_bytes())}
    except OSError as error:
        raise UserError(f"Cannot read the code in {path}: {error.strerror}.") from error


@lru_cache
def _read_codewords(path: Path, content: bytes) -> dict[str, list[str]] | str:
    """Return the codeword of each class, or an error message that fails only this file's cells.

    `content` is the cache key, so that an edited file is read again.
    """
    from bench.data.io.reader import read_rows  # imports pandas, which composing a config does not

    try:
        rows = read_rows(path)
    except UserError as error:
        return str(error).removeprefix(f"{path.name}: ")
    if rows and _is_header(rows[0]):
        rows = rows[1:]
    if repeated := [name for name, count in Counter(row[0] for row in rows).items() if count > 1]:
        return (
            f"Each row must start with the name of its class, and several start with {repeated[0]}."
        )
    return {name: codeword for name, *codeword in rows} or "The file has no row for any class."


def _is_header(row: list[str]) -> bool:
    symbol_count = sum(value.removesuffix(".0") in ("-1", "0", "1", "+1") for value in row[1:])
    return not row[0] or 2 * symbol_count < len(row) - 1
