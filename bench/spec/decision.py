"""Misclassification costs, and the limit on the fraction of rows sent to manual review."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bench.utils.errors import UserError
from bench.utils.formatting import format_list
from bench.utils.types import Floats


@dataclass(frozen=True)
class CostMatrix:
    """The content of a costs file.

    Attributes
    ----------
    name : str
        The file's name, for error messages.
    classes : tuple of str
    matrix : nested tuple of shape (n_classes, n_classes)
        `matrix[i][j]` is the cost of predicting class `j` for a row of class `i`.
    review : tuple of shape (n_classes,), or None
        The cost of reviewing a row of each true class.
    """

    name: str
    classes: tuple[str, ...]
    matrix: tuple[tuple[float, ...], ...]
    review: tuple[float, ...] | None = None

    @classmethod
    def from_config(cls, node: Mapping[str, Any]) -> Self:
        """Parse the `costs` node of a cell's config."""
        review = tuple(node["review"]) if node["review"] else None
        return cls(node["name"], tuple(node["classes"]), tuple(map(tuple, node["matrix"])), review)

    def check_classes(self, classes: Sequence[str], is_complete: bool = True) -> None:
        """Raise a `UserError` unless the file has exactly the dataset's `classes`.

        With `is_complete=False`, `classes` is a subset, and the file may have further classes.
        """
        problems = []
        if is_complete and (unknown := [name for name in self.classes if name not in classes]):
            problems.append(
                f"names {format_list(map(repr, unknown))}, which the data does not contain"
            )
        if missing := [name for name in classes if name not in self.classes]:
            problems.append(f"has no row and column for {format_list(map(repr, missing))}")
        if problems:
            expected = format_list(classes, 30)
            raise UserError(f"{self.name} {', and '.join(problems)}. The classes are {expected}.")

    def to_arrays(self, classes: Sequence[str]) -> tuple[Floats, Floats | None]:
        """Return `matrix` and `review` as arrays, in the order of `classes`."""
        self.check_classes(classes, is_complete=False)
        order = [self.classes.index(name) for name in classes]
        review = None if self.review is None else np.array(self.review, float)[order]
        return np.array(self.matrix, float)[np.ix_(order, order)], review


@dataclass(frozen=True)
class DecisionSpec:
    """The settings that turn probabilities into decisions. They do not affect the fit."""

    costs: CostMatrix | None = None
    max_review: float | None = None

    def __post_init__(self) -> None:
        fraction = self.max_review
        if fraction is not None and not (type(fraction) in (int, float) and 0 <= fraction <= 1):
            raise UserError(f"max_review must be a fraction in [0, 1], got {fraction!r}.")

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        """Parse a cell's config, in which `costs` holds the content of the costs file."""
        costs = config.get("costs")
        return cls(CostMatrix.from_config(costs) if costs else None, config.get("max_review"))

    @property
    def review_limit(self) -> float:
        """The maximum fraction of rows to review: 1 with review costs and no `max_review`."""
        if self.max_review is not None:
            return self.max_review
        return 1.0 if self.costs and self.costs.review else 0.0
