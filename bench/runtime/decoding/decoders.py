"""Decoders, which combine the scores of binary problems into a score for each class.

Every `decode_*` function takes `scores` of shape (n_rows, n_columns), which are log-odds or margins
that are positive for a column's +1 side, and a `CodeMatrix`. It returns class scores of shape
(n_rows, n_classes), of which the largest is the prediction.
"""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from ..operation import Array
from ..scorers.base import MIN_PROBABILITY, softmax
from .coupling import couple_code, couple_pairs

_LN2 = np.log(2)


class CodeMatrix:
    """A code matrix, with the derived arrays that decoders use.

    Parameters
    ----------
    matrix : ndarray of shape (n_classes, n_columns)
        Each column is a binary problem, in which a class is on the +1 side, on the -1 side, or
        left out with 0. Each row is the codeword of a class.
    """

    def __init__(self, matrix: Array) -> None:
        self.matrix = np.ascontiguousarray(matrix, dtype=np.int8)

    @cached_property
    def signs(self) -> Array:
        """The transposed matrix as floats, so that `scores @ signs` sums over each codeword."""
        return np.ascontiguousarray(self.matrix.T, dtype=float)

    @cached_property
    def plus(self) -> Array:
        """Indicators of the +1 entries, of shape (n_columns, n_classes)."""
        return self.signs.clip(0)

    @cached_property
    def minus(self) -> Array:
        """Indicators of the -1 entries, of shape (n_columns, n_classes)."""
        return (-self.signs).clip(0)

    @cached_property
    def nonzero(self) -> Array:
        """Indicators of the non-zero entries, of shape (n_columns, n_classes)."""
        return np.abs(self.signs)

    @cached_property
    def n_nonzero(self) -> Array:
        """The number of binary problems that include each class."""
        return self.nonzero.sum(axis=0)

    @cached_property
    def has_zeros(self) -> bool:
        return not self.matrix.all()

    @cached_property
    def is_pairwise(self) -> bool:
        """Whether this is a one-vs-one code."""
        n_classes, n_columns = self.matrix.shape
        n_pairs = n_classes * (n_classes - 1) // 2
        return n_columns == n_pairs and np.count_nonzero(self.matrix) == 2 * n_pairs

    @cached_property
    def pairs(self) -> tuple[Array, Array]:
        """For a pairwise code, the index of each column's +1 class and of its -1 class."""
        return self.matrix.argmax(axis=0), self.matrix.argmin(axis=0)

    @cached_property
    def mean_opposing_columns(self) -> float:
        """The mean, over pairs of classes, of the number of columns with one on each side."""
        n_classes = len(self.matrix)
        return 2 * self.plus.sum(axis=1) @ self.minus.sum(axis=1) / (n_classes * (n_classes - 1))


type Decoder = Callable[[Array, CodeMatrix], Array]


def _compute_signs(scores: Array) -> Array:
    """Like `np.sign`, but 0 for the rounding error that remains when the scores of bags cancel."""
    return ((scores > 1e-12).view(np.int8) - (scores < -1e-12).view(np.int8)).astype(float)


def softplus(x: Array) -> Array:
    """Compute log(1 + exp(x)) without overflow."""
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


def sigmoid(x: Array) -> Array:
    """Compute 1 / (1 + exp(-x)) without overflow."""
    return 1 / (1 + np.exp(np.minimum(-x, 600)))


def count_wins(scores: Array, code: CodeMatrix) -> Array:
    """Count the binary problems that each class wins. A score of 0 is half a win for each side."""
    return (_compute_signs(scores) @ code.signs + code.n_nonzero) / 2


def decode_vote(scores: Array, code: CodeMatrix) -> Array:
    """Count the pairwise wins of each class, and break ties by the sum of its scores.

    References
    ----------
    .. [1] J. H. Friedman, "Another Approach to Polychotomous Classification", technical report,
       Stanford University, 1996.
    """
    confidence = scores @ code.signs
    # The second term lies in (-1/4, 1/4), so it never outweighs half a win.
    return count_wins(scores, code) + confidence / (4 * np.abs(confidence) + 4)


def decode_probability_sum(scores: Array, code: CodeMatrix) -> Array:
    """Sum each class's pairwise probabilities, which is also called weighted voting.

    References
    ----------
    .. [1] E. Hüllermeier and S. Vanderlooy, "Combining Predictions in Pairwise Classification: An
       Optimal Adaptive Voting Strategy and Its Relation to Weighted Voting", Pattern Recognition
       43(1), 2010.
    """
    return (np.tanh(scores / 2) @ code.signs + code.n_nonzero) / 2


def decode_fuzzy(scores: Array, code: CodeMatrix) -> Array:
    """Compute the non-dominance degree: 1 minus the largest strict preference for another class.

    References
    ----------
    .. [1] A. Fernández, M. Calderón, E. Barrenechea, H. Bustince and F. Herrera, "Solving
       Multi-class Problems with Linguistic Fuzzy Rule Based Classification Systems Based on
       Pairwise Learning and Preference Relations", Fuzzy Sets and Systems 161(23), 2010.
    """
    preferences = np.tanh(scores / 2)  # P(+1 class) - P(-1 class)
    dominance = [
        (-preferences[:, codeword != 0] * codeword[codeword != 0]).max(axis=1, initial=0)
        for codeword in code.matrix
    ]
    return 1 - np.column_stack(dominance)


def decode_coupling(scores: Array, code: CodeMatrix) -> Array:
    """Find the class probabilities that best fit the binary probabilities, by least squares.

    References
    ----------
    .. [1] T.-F. Wu, C.-J. Lin and R. C. Weng, "Probability Estimates for Multi-class
       Classification by Pairwise Coupling", JMLR 5, 2004.
    """
    probabilities = sigmoid(scores).clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY)
    if code.is_pairwise:
        return couple_pairs(probabilities, *code.pairs, len(code.matrix))
    return couple_code(probabilities, code.plus, code.nonzero)


def decode_euclidean(scores: Array, code: CodeMatrix) -> Array:
    """Compute the negative Euclidean distance from the scores to each codeword.

    References
    ----------
    .. [1] S. Escalera, O. Pujol and P. Radeva, "On the Decoding Process in Ternary
       Error-Correcting Output Codes", IEEE TPAMI 32(1), 2010.
    """
    squared_norms = np.square(scores).sum(axis=1, keepdims=True)
    return -np.sqrt(np.maximum(squared_norms - 2 * scores @ code.signs + code.n_nonzero, 0))


def decode_attenuated(scores: Array, code: CodeMatrix) -> Array:
    """Compute the negative Euclidean distance to each codeword over its non-zero entries.

    References
    ----------
    .. [1] S. Escalera, O. Pujol and P. Radeva, "On the Decoding Process in Ternary
       Error-Correcting Output Codes", IEEE TPAMI 32(1), 2010.
    """
    squared_norms = np.square(scores) @ code.nonzero
    return -np.sqrt(np.maximum(squared_norms - 2 * scores @ code.signs + code.n_nonzero, 0))


def decode_largest(scores: Array, code: CodeMatrix) -> Array:
    """Use each one-vs-rest score as its class's score. Two classes have a single column."""
    return scores if scores.shape[1] > 1 else scores @ code.signs


def decode_normalized(scores: Array, code: CodeMatrix) -> Array:
    """Divide the one-vs-rest probabilities by their sum.

    Coupling would add one constant to all of them, which inflates or zeroes that of a rare class.

    References
    ----------
    .. [1] B. Zadrozny and C. Elkan, "Transforming Classifier Scores into Accurate Multiclass
       Probability Estimates", KDD 2002.
    """
    return softmax(-softplus(-decode_largest(scores, code)))


def decode_agreement(scores: Array, code: CodeMatrix) -> Array:
    """Compute the inner product of the scores with each codeword."""
    return scores @ code.signs


def decode_path_product(scores: Array, code: CodeMatrix) -> Array:
    """Multiply the probabilities on each class's path in nested dichotomies; average the trees.

    Each tree is a block of `n_classes - 1` consecutive columns.

    References
    ----------
    .. [1] E. Frank and S. Kramer, "Ensembles of Nested Dichotomies for Multi-class Problems",
       ICML 2004.
    """
    n_classes, n_columns = code.matrix.shape
    trees = [slice(start, start + n_classes - 1) for start in range(0, n_columns, n_classes - 1)]
    log_plus, log_minus = -softplus(-scores), -softplus(scores)
    log_products = [
        log_plus[:, tree] @ code.plus[tree] + log_minus[:, tree] @ code.minus[tree]
        for tree in trees
    ]
    return np.exp(log_products).mean(axis=0)


def traverse_dag(
    score_column: Callable[[int, Array], Array], n_rows: int, code: CodeMatrix
) -> Array:
    """Evaluate a decision DAG: compare the first and last remaining class, and drop the loser.

    Parameters
    ----------
    score_column : callable
        `score_column(column, row_indices)` returns one column's scores for those rows. Each row is
        scored on only the `n_classes - 1` columns along its path.
    n_rows : int
    code : CodeMatrix
        A pairwise code.

    Returns
    -------
    ndarray of shape (n_rows, n_classes)
        The number of rounds that each class survived.

    References
    ----------
    .. [1] J. C. Platt, N. Cristianini and J. Shawe-Taylor, "Large Margin DAGs for Multiclass
       Classification", NIPS 1999.
    """
    n_classes, n_columns = code.matrix.shape
    pair_columns = np.empty((n_classes, n_classes), int)
    pair_columns[code.pairs] = pair_columns[code.pairs[::-1]] = np.arange(n_columns)
    first_classes = np.zeros(n_rows, int)  # each row's remaining classes are first..first + span
    rounds_survived = np.full((n_rows, n_classes), n_classes - 1.0)
    for round_index, span in enumerate(range(n_classes - 1, 0, -1)):
        nodes = [(k, np.flatnonzero(first_classes == k)) for k in np.unique(first_classes)]
        for first, rows in nodes:
            column = pair_columns[first, first + span]
            first_loses = _compute_signs(score_column(column, rows)) == -code.matrix[first, column]
            rounds_survived[rows, np.where(first_loses, first, first + span)] = round_index
            first_classes[rows] += first_loses
    return rounds_survived


def decode_dag(scores: Array, code: CodeMatrix) -> Array:
    """Apply `traverse_dag` to precomputed scores."""
    return traverse_dag(lambda column, rows: scores[rows, column], len(scores), code)


# Functions of the margin, which is a score times its code entry. Each is 1/2 at a margin of 0.
LOSSES: dict[str, Callable[[Array], Array]] = {
    "hamming": lambda margin: (1 - _compute_signs(margin)) / 2,
    "hinge": lambda margin: np.maximum(1 - margin, 0) / 2,
    "exponential": lambda margin: np.exp(np.minimum(-margin, 600)) / 2,
    "logit": lambda margin: softplus(-margin) / (2 * _LN2),
    "binodeviance": lambda margin: softplus(-2 * margin) / (2 * _LN2),
    "linear": lambda margin: (1 - margin) / 2,
    "quadratic": lambda margin: 2 * sigmoid(-margin) ** 2,
}


def decode_loss(name: str, scores: Array, code: CodeMatrix, weighted: bool = False) -> Array:
    """Compute the negative loss of the scores against each codeword.

    Parameters
    ----------
    name : str
        A key of `LOSSES`.
    scores : ndarray of shape (n_rows, n_columns)
    code : CodeMatrix
    weighted : bool
        If False, sum the loss over all columns, with a margin of 0 for a zero entry [1]_. If True,
        average it over the codeword's non-zero entries [2]_.

    Returns
    -------
    ndarray of shape (n_rows, n_classes)

    References
    ----------
    .. [1] E. L. Allwein, R. E. Schapire and Y. Singer, "Reducing Multiclass to Binary: A Unifying
       Approach for Margin Classifiers", JMLR 1, 2000.
    .. [2] S. Escalera, O. Pujol and P. Radeva, "On the Decoding Process in Ternary
       Error-Correcting Output Codes", IEEE TPAMI 32(1), 2010.
    """
    loss = LOSSES[name]
    total = loss(scores) @ code.plus + loss(-scores) @ code.minus
    if weighted:
        return -total / code.n_nonzero
    return -total - loss(np.zeros(1)) * (scores.shape[1] - code.n_nonzero)


DECODERS: dict[str, Decoder] = {
    "dag": decode_dag,
    "vote": decode_vote,
    "sum": decode_probability_sum,
    "fuzzy": decode_fuzzy,
    "coupling": decode_coupling,
    "euclidean": decode_euclidean,
    "attenuated": decode_attenuated,
    **{name: partial(decode_loss, name) for name in LOSSES},
}
PAIRWISE_DECODERS = ("vote", "sum", "fuzzy", "dag")  # these require a one-vs-one code
