"""The scorer interface, linear and neural network scorers, and scorers that wrap other scorers.

A scorer is a fitted learner reduced to arrays. It maps encoded rows to one score for each column,
where a column is a binary problem of a code, or a class of a multiclass learner.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from ..operation import Array, Operation, require, require_indices, require_ndim, require_shape

# Of shape (n_rows, n_features): an ndarray, `SparseRows`, a SciPy CSR matrix, or for an external
# estimator any input that it accepts.
type EncodedRows = Any

MIN_PROBABILITY = 1e-6  # keeps the log-odds of a pure leaf finite
_MAX_LOG_ODDS = float(np.log((1 - MIN_PROBABILITY) / MIN_PROBABILITY))


class SupportsScoring(Protocol):
    """The methods that decoding calls. An engine's scorer has them even if it cannot be stored."""

    def compute_scores(self, X: EncodedRows) -> Array:
        """Compute the scores of all columns, of shape (n_rows, n_columns)."""

    def score_column(self, column: int, X: EncodedRows) -> Array:
        """Compute the scores of one column, of shape (n_rows,)."""


class Scorer(Operation):
    """The base class of scorers that can be stored."""

    def compute_scores(self, X: EncodedRows) -> Array:
        """Compute the scores of all columns, of shape (n_rows, n_columns)."""
        raise NotImplementedError

    def score_column(self, column: int, X: EncodedRows) -> Array:
        """Compute one column of `compute_scores`. Subclasses override this to skip the others."""
        return self.compute_scores(X)[:, column]


def to_dense(X: EncodedRows) -> Array:
    """Convert a sparse matrix to an ndarray, and return an ndarray unchanged."""
    return X if isinstance(X, np.ndarray) else X.toarray()


def split_row_blocks(n_rows: int, n_columns: int, max_elements: int = 2**18) -> list[slice]:
    """Split `range(n_rows)` into slices of `max_elements // n_columns` rows, but at least 32.

    With the default, a temporary float array of `n_columns` columns fits in the CPU cache.
    """
    step = max(max_elements // max(n_columns, 1), 32)
    return [slice(start, start + step) for start in range(0, n_rows, step)]


@dataclass(frozen=True, eq=False)
class LinearScorer(Scorer, kind="linear"):
    """Computes `X @ weights + bias`."""

    weights: Array  # (n_features, n_columns)
    bias: Array  # (n_columns,)

    def compute_scores(self, X: EncodedRows) -> Array:
        is_batch = type(X) is np.ndarray and len(X) > 64
        # A batch's scores are in Fortran order, since NumPy is slow along a short contiguous axis.
        scores = (self.weights.T @ X.T).T if is_batch else X @ self.weights
        scores += self.bias
        return scores

    def score_column(self, column: int, X: EncodedRows) -> Array:
        return X @ self.weights[:, column] + self.bias[column]

    def check(self) -> None:
        require_ndim("LinearScorer.weights", self.weights, 2)
        require_shape("LinearScorer.bias", self.bias, self.weights.shape[1:])


@dataclass(frozen=True, eq=False)
class QuadraticScorer(Scorer, kind="quadratic"):
    """A linear function of the centered features and their squares, as in Gaussian naive Bayes."""

    center: Array  # (n_features,)
    linear: LinearScorer
    square_weights: Array  # (n_features, n_columns)

    def compute_scores(self, X: EncodedRows) -> Array:
        centered = to_dense(X) - self.center
        scores = self.linear.compute_scores(centered)
        scores += np.square(centered, out=centered) @ self.square_weights
        return scores

    def score_column(self, column: int, X: EncodedRows) -> Array:
        centered = to_dense(X) - self.center
        linear_scores = self.linear.score_column(column, centered)
        return linear_scores + centered**2 @ self.square_weights[:, column]

    def check(self) -> None:
        shape = self.linear.weights.shape
        require_shape("QuadraticScorer.square_weights", self.square_weights, shape)
        require_shape("QuadraticScorer.center", self.center, shape[:1])


ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "identity": lambda x: x,
    "logistic": lambda x: (1 + np.tanh(x / 2)) / 2,
    "relu": lambda x: np.maximum(x, 0),
    "tanh": np.tanh,
}


@dataclass(frozen=True, eq=False)
class NetworkScorer(Scorer, kind="network"):
    """A multilayer perceptron, with `activation` after every layer but the last."""

    layers: tuple[LinearScorer, ...]
    activation: str

    def compute_scores(self, X: EncodedRows) -> Array:
        for layer in self.layers[:-1]:
            X = ACTIVATIONS[self.activation](layer.compute_scores(X))
        return self.layers[-1].compute_scores(X)

    def check(self) -> None:
        require(self.activation in ACTIVATIONS, f"unknown activation {self.activation!r}")


def to_log_odds(probabilities: Array) -> Array:
    """Compute log(p / (1 - p)), with p clipped to at least `MIN_PROBABILITY` from 0 and 1."""
    clipped = np.minimum(np.maximum(probabilities, MIN_PROBABILITY), 1 - MIN_PROBABILITY)
    return np.log(clipped / (1 - clipped))


def softmax(logits: Array) -> Array:
    """Convert logits of shape (n_rows, n_classes) to probabilities."""
    exponentials = np.exp(logits - logits.max(axis=1, keepdims=True))
    return exponentials / exponentials.sum(axis=1, keepdims=True)


def _count_pairwise_votes(margins: Array) -> Array:
    """Convert the margins of class pairs (0, 1), (0, 2), ... to votes, as `SVC` does for "ovr"."""
    n_classes = int((2 * margins.shape[1]) ** 0.5) + 1
    pairwise = np.zeros((len(margins), n_classes, n_classes))
    pairwise[:, ~np.tri(n_classes, dtype=bool)] = margins
    confidence = np.einsum("rij->ri", pairwise) - np.einsum("rij->rj", pairwise)
    first_loses = pairwise < 0
    wins = np.arange(n_classes)[::-1] - first_loses.sum(axis=2) + first_loses.sum(axis=1)
    return wins + confidence / (3 * np.abs(confidence) + 3)  # the second term only breaks ties


# Link functions by `output_type`. These convert each score to log-odds, or a margin to a margin.
_ELEMENTWISE_LINKS: dict[str, Callable[[Array], Array]] = {
    "opposite_side": np.negative,
    "probability": to_log_odds,
    "log_probability": lambda logs: to_log_odds(np.exp(np.minimum(logs, 0))),
    "log_odds": lambda scores: np.minimum(np.maximum(scores, -_MAX_LOG_ODDS), _MAX_LOG_ODDS),
}
# These convert a row of scores to one probability or margin for each class.
_ROWWISE_LINKS: dict[str, Callable[[Array], Array]] = {
    "logits": softmax,
    "binary_logit": lambda logits: softmax(np.hstack([np.zeros_like(logits), logits])),
    "binary_margin": lambda margins: np.hstack([-margins, margins]),
    "pairwise_margins": _count_pairwise_votes,
}
_LINKS = _ELEMENTWISE_LINKS | _ROWWISE_LINKS


@dataclass(frozen=True, eq=False)
class LinkedScorer(Scorer, kind="linked"):
    """Applies the link function that converts `scorer`'s `output_type` to what decoding expects."""

    scorer: Scorer
    output_type: str

    def compute_scores(self, X: EncodedRows) -> Array:
        if self.output_type == "pairwise_margins" and X.shape[0] > 256:
            # Bound the memory, since there are far more pairs than classes.
            blocks = split_row_blocks(X.shape[0], 1, max_elements=256)
            return np.concatenate([self.compute_scores(X[rows]) for rows in blocks])
        return _LINKS[self.output_type](self.scorer.compute_scores(X))

    def score_column(self, column: int, X: EncodedRows) -> Array:
        if self.output_type in _ROWWISE_LINKS:
            return self.compute_scores(X)[:, column]
        return _ELEMENTWISE_LINKS[self.output_type](self.scorer.score_column(column, X))

    def check(self) -> None:
        require(self.output_type in _LINKS, f"unknown output_type {self.output_type!r}")


@dataclass(frozen=True, eq=False)
class MeanScorer(Scorer, kind="mean"):
    """Averages the scores of learners that were fitted on different bags of rows."""

    bags: tuple[Scorer, ...]

    def compute_scores(self, X: EncodedRows) -> Array:
        return np.add.reduce([bag.compute_scores(X) for bag in self.bags]) / len(self.bags)

    def score_column(self, column: int, X: EncodedRows) -> Array:
        return np.add.reduce([bag.score_column(column, X) for bag in self.bags]) / len(self.bags)


def average_scorers(bags: list[Scorer]) -> Scorer:
    """Return a `MeanScorer` of `bags`, or its only element."""
    return bags[0] if len(bags) == 1 else MeanScorer(tuple(bags))


@dataclass(frozen=True, eq=False)
class StackedScorer(Scorer, kind="stack"):
    """Concatenates the outputs of `scorers`, each of which has a single column."""

    scorers: tuple[Scorer, ...]

    def compute_scores(self, X: EncodedRows) -> Array:
        return np.concatenate([scorer.compute_scores(X) for scorer in self.scorers], axis=1)

    def score_column(self, column: int, X: EncodedRows) -> Array:
        return self.scorers[column].compute_scores(X)[:, 0]


@dataclass(frozen=True, eq=False)
class ReorderedScorer(Scorer, kind="reordered"):
    """Permutes the columns of `scorer`: output column j is its column `columns[j]`."""

    scorer: Scorer
    columns: Array

    def compute_scores(self, X: EncodedRows) -> Array:
        return self.scorer.compute_scores(X).take(self.columns, axis=1)

    def check(self) -> None:
        require_indices("ReorderedScorer.columns", self.columns, len(self.columns))
