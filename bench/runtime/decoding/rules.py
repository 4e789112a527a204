"""Applying a decoder to a scorer's output, for predicted classes, probabilities and log-scores."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from ..operation import Array, Operation, require, require_shape
from ..scorers.base import (
    MIN_PROBABILITY,
    EncodedRows,
    LinkedScorer,
    SupportsScoring,
    split_row_blocks,
)
from ..sparse import SparseRows
from . import decoders
from .decoders import CodeMatrix, Decoder

type CustomDecoder = Callable[[Array, Array], Array]  # (scores, code matrix) to class scores

# The decoders that a user can name, and those that only `decoder=auto` selects. Stored models hold
# the keys of both tables.
_DECODERS: dict[str, Decoder] = decoders.DECODERS | {
    "largest": decoders.decode_largest,
    "agreement": decoders.decode_agreement,
    "path_product": decoders.decode_path_product,
}
_POSTERIORS: dict[str, Decoder] = {
    "coupling": decoders.decode_coupling,
    "normalised": decoders.decode_normalized,
    "path_product": decoders.decode_path_product,
}
_LOG_ODDS_PER_MARGIN = 2.0  # a typical slope of Platt scaling for an SVM


class Decision(NamedTuple):
    """The result of decoding. Classes are indexed in the sorted order of their labels.

    Attributes
    ----------
    winners : ndarray of shape (n_rows,)
        The index of each row's predicted class.
    evidence : ndarray of shape (n_rows, n_classes)
        Log-scores: the log-probabilities of the classes before calibration.
    tied : bool ndarray of shape (n_rows,)
        Whether several classes had the highest score.
    """

    winners: Array
    evidence: Array
    tied: Array


@dataclass(frozen=True, eq=False)
class Decoding(Operation, kind="decoding"):
    """A decoder, with the code matrix and the score calibration of one fitted classifier.

    The public methods take a scorer and its encoded input `X`, and index classes in sorted order.
    The fields and the private methods index classes in `tie_order`.

    Attributes
    ----------
    tie_order : ndarray of shape (n_classes,)
        Class indices in order of priority in a tie.
    matrix : ndarray of shape (n_classes, n_columns) or None
        The code. None if the scorer has a column per class, of probabilities or margins.
    decoder : str or callable
        The name of a decoder, or the user's function, which is stored with skops.
    weighted : bool
        The `weighted` argument of `decode_loss`.
    has_log_odds : bool
        Whether the scores, after `slope` and `shift`, are probabilistic and not margins.
    posterior : {"coupling", "normalised", "path_product"}
        The decoder that `predict_proba` uses.
    slope, shift : ndarrays of shape (n_columns,) or None
        An affine transform of each column's scores, from calibration or threshold moving.
    priors : ndarray of shape (n_classes,) or None
        For global threshold moving, the divisors of the class probabilities.
    sharpness : ndarray of shape (n_columns,) or None
        A multiplier of each column's margin, applied only to compute log-scores.
    """

    tie_order: Array
    matrix: Array | None
    decoder: str | CustomDecoder
    weighted: bool
    has_log_odds: bool
    posterior: str
    slope: Array | None = None
    shift: Array | None = None
    priors: Array | None = None
    sharpness: Array | None = None

    def decide(self, scorer: SupportsScoring, X: EncodedRows) -> Decision:
        """Compute predictions, log-scores and ties from a single scoring of `X`."""
        blocks = [self._decide_block(scores) for scores in self._iter_score_blocks(scorer, X)]
        if len(blocks) == 1:
            return blocks[0]
        return Decision(*map(_concatenate_blocks, zip(*blocks, strict=True)))

    def decide_with_scores(self, scorer: SupportsScoring, X: EncodedRows) -> tuple[Decision, Array]:
        """Return `decide`, and log-scores for ranking that are not clipped at `MIN_PROBABILITY`."""
        if not self._scores_are_probabilities:
            decision = self.decide(scorer, X)
            return decision, decision.evidence
        scores = _concatenate_blocks(list(self._iter_score_blocks(scorer, X)))
        with np.errstate(divide="ignore"):
            log_scores = np.log(self._to_probabilities(scores)).take(self._inverse_order, axis=1)
        return self._decide_block(scores), log_scores

    def predict_indices(self, scorer: SupportsScoring, X: EncodedRows) -> Array:
        """Predict the class index of each row. This is faster than `decide`."""
        if self.decoder == "dag" and not isinstance(X, SparseRows):  # which cannot select rows
            return self.tie_order.take(_find_first(_mask_maxima(self._traverse_dag(scorer, X))))
        if (
            self.priors is None
            and isinstance(scorer, LinkedScorer)
            and scorer.output_type == "logits"
        ):
            scorer = scorer.scorer  # the softmax does not change the argmax
        blocks = [self._predict_block(scores) for scores in self._iter_score_blocks(scorer, X)]
        return _concatenate_blocks(blocks)

    def predict_log_scores(self, scorer: SupportsScoring, X: EncodedRows) -> Array:
        """Compute uncalibrated log-probabilities of shape (n_rows, n_classes)."""
        return self._map_score_blocks(self._to_log_scores, scorer, X)

    def predict_proba(self, scorer: SupportsScoring, X: EncodedRows) -> Array:
        """Compute probabilities of shape (n_rows, n_classes) with the `posterior` decoder."""
        return self._map_score_blocks(self._to_probabilities, scorer, X)

    def compute_class_scores(self, scorer: SupportsScoring, X: EncodedRows) -> Array:
        """Compute the decoder's scores of shape (n_rows, n_classes).

        The predicted class gets the next float above the maximum, so that it is the argmax in ties.
        """

        def decode_and_break_ties(scores: Array) -> Array:
            class_scores = self._to_class_scores(scores)
            above_max = np.nextafter(class_scores.max(axis=1), np.inf)
            predicted = _find_first(_mask_maxima(class_scores))
            class_scores[np.arange(len(class_scores)), predicted] = above_max
            return class_scores

        return self._map_score_blocks(decode_and_break_ties, scorer, X)

    def adjust_scores(self, scores: Array, columns: int | slice = slice(None)) -> Array:
        """Apply `slope` and `shift` to `scores`, a scorer's output for `columns`."""
        if self.slope is not None:
            scores = scores * self.slope[columns]
        return scores if self.shift is None else scores + self.shift[columns]

    def check(self) -> None:
        order, decoder = self.tie_order, self.decoder
        n_classes = n_columns = len(order)
        require(
            n_classes > 1 and order.dtype.kind == "i" and sorted(order) == list(range(n_classes)),
            "Decoding.tie_order must be a permutation of at least 2 class indices",
        )
        require(callable(decoder) or decoder in _DECODERS, f"unknown decoder {decoder!r}")
        require(self.posterior in _POSTERIORS, f"unknown posterior {self.posterior!r}")
        if self.matrix is not None:
            is_code = self.matrix.ndim == 2 and np.isin(self.matrix, (-1, 0, 1)).all()
            require(
                is_code and len(self.matrix) == n_classes,
                f"Decoding.matrix must have {n_classes} rows of -1, 0 and 1",
            )
            if decoder in decoders.PAIRWISE_DECODERS:
                require(self._code.is_pairwise, f"decoder {decoder!r} requires a pairwise code")
            n_columns = self.matrix.shape[1]
        if self.weighted:
            require(decoder in decoders.LOSSES, f"weighted=True requires a loss, got {decoder!r}")
        require_shape("Decoding.slope", self.slope, (n_columns,))
        require_shape("Decoding.shift", self.shift, (n_columns,))
        require_shape("Decoding.sharpness", self.sharpness, (n_columns,))
        require_shape("Decoding.priors", self.priors, (n_classes,))

    @cached_property
    def _code(self) -> CodeMatrix:
        """`matrix`, or the one-vs-rest code for a scorer with a column per class."""
        n_classes = len(self.tie_order)
        return CodeMatrix(2 * np.eye(n_classes) - 1 if self.matrix is None else self.matrix)

    @cached_property
    def _scores_are_probabilities(self) -> bool:
        return self.matrix is None and self.slope is None and self.has_log_odds

    @cached_property
    def _inverse_order(self) -> Array:
        """The position of each class in `tie_order`."""
        return self.tie_order.argsort()

    @cached_property
    def _decode(self) -> Decoder:
        if callable(self.decoder):
            return partial(_call_custom_decoder, self.decoder, self.tie_order)
        if self.weighted:
            return partial(decoders.decode_loss, self.decoder, weighted=True)
        return _DECODERS[self.decoder]

    def _iter_score_blocks(self, scorer: SupportsScoring, X: EncodedRows) -> Iterator[Array]:
        """Score in chunks that bound the memory, and yield blocks that fit in the CPU cache."""
        n_rows, n_columns = X.shape[0], self._code.matrix.shape[1]
        if n_rows * n_columns <= 2**15:
            yield self.adjust_scores(scorer.compute_scores(X))
            return
        for chunk in split_row_blocks(n_rows, n_columns, max_elements=2**22):
            scores = scorer.compute_scores(X[chunk])
            for rows in split_row_blocks(len(scores), n_columns, max_elements=2**15):
                yield self.adjust_scores(scores[rows])

    def _map_score_blocks(
        self, function: Callable[[Array], Array], scorer: SupportsScoring, X: EncodedRows
    ) -> Array:
        """Apply `function` to each block of scores, and put its columns in sorted class order."""
        blocks = [function(scores) for scores in self._iter_score_blocks(scorer, X)]
        return _concatenate_blocks(blocks).take(self._inverse_order, axis=1)

    def _traverse_dag(self, scorer: SupportsScoring, X: EncodedRows) -> Array:
        def score_column(column: int, rows: Array) -> Array:
            X_rows = X.take(rows, axis=0) if hasattr(X, "take") else X[rows]
            return self.adjust_scores(scorer.score_column(column, X_rows), column)

        return decoders.traverse_dag(score_column, X.shape[0], self._code)

    def _predict_block(self, scores: Array) -> Array:
        return self.tie_order.take(_find_first(_mask_maxima(self._to_class_scores(scores))))

    def _decide_block(self, scores: Array) -> Decision:
        is_max = _mask_maxima(self._to_class_scores(scores))
        predicted = self.tie_order.take(_find_first(is_max))
        if self.decoder == "vote":  # report a tie of votes, although the scores broke it
            is_max = _mask_maxima(decoders.count_wins(scores, self._code))
        log_scores = self._to_log_scores(scores).take(self._inverse_order, axis=1)
        return Decision(predicted, log_scores, is_max.sum(axis=0) > 1)

    def _to_class_scores(self, scores: Array) -> Array:
        if self.priors is not None or (self.matrix is None and self.has_log_odds):
            return self._to_probabilities(scores)
        return self._decode(scores, self._code)

    def _to_probabilities(self, scores: Array) -> Array:
        if self.matrix is None and self.slope is None:
            probabilities = scores
        else:
            probabilities = _POSTERIORS[self.posterior](scores, self._code)
        if self.priors is None:
            return probabilities
        ratios = probabilities / self.priors
        return ratios / ratios.sum(axis=1, keepdims=True)

    def _to_log_scores(self, scores: Array) -> Array:
        if self._scores_are_probabilities:
            logs = np.log(np.maximum(scores, MIN_PROBABILITY))
        elif self.has_log_odds:
            logs = self._to_log_likelihoods(scores)
        else:
            sharpness = 1 if self.sharpness is None else self.sharpness
            logs = self._to_log_likelihoods(_LOG_ODDS_PER_MARGIN * sharpness * scores)
        if self.priors is not None:
            logs = logs - np.log(self.priors)
        logs = logs - logs.max(axis=1, keepdims=True)
        return logs - np.log(np.exp(logs).sum(axis=1, keepdims=True))

    def _to_log_likelihoods(self, log_odds: Array) -> Array:
        """Compute unnormalized class log-probabilities from the log-odds of the columns."""
        code = self._code
        if code.is_pairwise:
            # 1/p is 1 plus the odds of every other class against this one. Price, Knerr, Personnaz
            # and Dreyfus, "Pairwise Neural Network Classifiers with Probabilistic Outputs", 1995.
            odds = np.exp(np.minimum(np.maximum(log_odds, -200), 200))
            return -np.log1p((1 / odds) @ code.plus + odds @ code.minus)
        if self.posterior == "path_product":
            return np.log(decoders.decode_path_product(log_odds, code) + 1e-300)
        # Columns that separate the same two classes are not independent, so their sum is damped.
        redundancy = max(code.mean_opposing_columns / 2, 1)
        if not code.has_zeros:
            return log_odds @ code.signs / (2 * redundancy)
        plus_losses = decoders.softplus(-log_odds)
        return -(plus_losses @ code.nonzero + log_odds @ code.minus) / redundancy


def _mask_maxima(class_scores: Array) -> Array:
    """Mark each row's highest scores, up to rounding, in a mask of shape (n_classes, n_rows)."""
    by_class = class_scores.T
    if by_class.strides[1] != by_class.itemsize:
        by_class = by_class.copy()  # NumPy's reductions are slow along a short contiguous axis
    maxima = np.maximum.reduce(by_class)
    return by_class >= maxima - 1e-12 * (1 + np.abs(maxima))


def _find_first(mask: Array) -> Array:
    """Compute `mask.argmax(axis=0)`, by a faster uint8 reduction if `mask` has many columns."""
    if mask.shape[1] < 200 or len(mask) > 255:
        return mask.argmax(axis=0)
    priorities = np.arange(len(mask), 0, -1, dtype=np.uint8)[:, None]
    return len(mask) - np.maximum.reduce(mask.view(np.uint8) * priorities, initial=1)


def _concatenate_blocks(blocks: Sequence[Array]) -> Array:
    return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)


def _call_custom_decoder(
    decoder: CustomDecoder, tie_order: Array, scores: Array, code: CodeMatrix
) -> Array:
    """Call the user's decoder on copies of its inputs, with the classes in sorted order."""
    sorted_matrix = code.matrix[tie_order.argsort()].astype(int)
    class_scores = np.asarray(decoder(scores.copy(), sorted_matrix), float)
    if class_scores.shape != (len(scores), len(tie_order)) or np.isnan(class_scores).any():
        raise ValueError(
            f"A decoder must return a number for each of {len(scores)} rows and {len(tie_order)} "
            f"classes, and never NaN. This one returned shape {class_scores.shape}."
        )
    return class_scores[:, tie_order]
