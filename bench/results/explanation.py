"""The permutation importances of a cell, and their cache in the study's directory."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from bench.results.study import Study
from bench.runtime.stored_keys import translate_keys
from bench.spec import compute_hash
from bench.utils.files import write_atomically


@dataclass(frozen=True)
class Importance:
    """The loss in score when `column` is permuted, with its 95% interval from `low` to `high`."""

    column: str
    score_drop: float
    low: float
    high: float


@dataclass(frozen=True)
class Explanation:
    """The permutation importances of one cell on one metric.

    Attributes
    ----------
    importances : tuple of Importance
        In descending order. For a wide table, only the most promising columns are measured.
    n_columns : int
        The number of columns that the cell uses.
    n_rows : int
        The number of held-out rows on which the importances were measured.
    train_fraction : float
        Below 1 if a slow cell was refitted on a sample of its training rows.
    forward_score, shuffled_score : float or None
        With forward validation, the scores of the same rows under forward and shuffled folds.
    """

    cell: str
    metric: str
    importances: tuple[Importance, ...]
    n_columns: int
    n_rows: int
    train_fraction: float = 1.0
    forward_score: float | None = None
    shuffled_score: float | None = None

    def save(self, path: Path) -> None:
        write_atomically(path, json.dumps(asdict(self)))

    @classmethod
    def load(cls, path: Path) -> Self | None:
        """Load a cached result. Return None if the file is missing or invalid."""
        try:
            stored = translate_keys("Explanation", json.loads(path.read_bytes()))
            stored["importances"] = tuple(
                Importance(**translate_keys("Importance", item)) for item in stored["importances"]
            )
            return cls(**stored)
        except OSError, ValueError, TypeError, KeyError, AttributeError:
            return None


def get_explanation_path(study: Study, cell: str, *dependencies: object) -> Path:
    """Get the cache path of a result that depends on `cell` and on JSON-serializable values."""
    return study.directory / "explanations" / f"{cell}-{compute_hash(dependencies)}.json"
