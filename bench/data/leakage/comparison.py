"""The significance test that every candidate validation scheme must pass."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bench.utils.types import Floats, Indices, Mask

_MIN_Z_SCORE = 3


@dataclass(frozen=True)
class AccuracyComparison:
    """Accuracy of a cheap model under shuffled validation and under a stricter scheme.

    Attributes
    ----------
    standard_error
        Of the difference between the two accuracies.
    """

    shuffled_accuracy: float
    strict_accuracy: float
    standard_error: float

    @classmethod
    def from_hits(
        cls, shuffled: Floats | Mask, strict: Floats | Mask, groups: Indices | None = None
    ) -> Self:
        """Compare paired per-row scores, with the standard error clustered by `groups`."""
        differences = shuffled.astype(float) - strict
        residuals = differences - differences.mean()
        sums = residuals if groups is None else np.bincount(groups, residuals)
        error = np.linalg.norm(sums) / len(differences)
        return cls(float(shuffled.mean()), float(strict.mean()), float(error))

    @property
    def inflation(self) -> float:
        return self.shuffled_accuracy - self.strict_accuracy

    def is_inflated(self, min_inflation: float) -> bool:
        """Test whether `inflation` reaches both `min_inflation` and three standard errors."""
        return bool(self.inflation >= max(min_inflation, _MIN_Z_SCORE * self.standard_error))
