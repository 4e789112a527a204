"""The score of a recommendation without the dataset's suspect columns."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from bench.results.record import Record
from bench.utils.files import write_atomically


@dataclass(frozen=True)
class Ablation:
    """The outcome of refitting without the suspect columns.

    Attributes
    ----------
    score : float
        Cross-validated, on the metric of the recommendation.
    cell_count : int
        The cells that were refitted and blended. 0 if no feature is left, and `score` is chance.
    train_fraction : float
        Below 1 if a slow cell was refitted on a sample of its training rows.
    """

    score: float
    cell_count: int
    train_fraction: float = 1.0

    def save(self, path: Path) -> None:
        write_atomically(path, json.dumps(asdict(self)))

    @classmethod
    def load(cls, path: Path) -> Self | None:
        """Load a cached result. Return None if the file is missing or invalid."""
        try:
            stored = cls(**json.loads(path.read_bytes()))
            return cls(float(stored.score), int(stored.cell_count), float(stored.train_fraction))
        except OSError, ValueError, TypeError:
            return None


# Takes the recommended record, the records to refit in order of priority, and a metric's name.
type AblationProvider = Callable[[Record, Sequence[Record], str], Ablation | None]
