"""The complete inference pipeline: parse, encode, score, decode, calibrate and decide."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .decoding.policy import Calibrator, DecisionPolicy, WeightedEnsemble, combine_members
from .decoding.rules import Decoding
from .encoding.encoder import TableEncoder
from .operation import Array, Operation, require, require_indices
from .parsing import InputSchema, ParsedRows
from .positional_rows import has_column_names, parse_positional_rows
from .scorers.base import EncodedRows, Scorer

type Label = str | int | bool


class RowDecisions(NamedTuple):
    """The outcome of a model for each row.

    Attributes
    ----------
    predicted : ndarray of shape (n_rows,)
        Class indices.
    review : bool ndarray of shape (n_rows,)
        Whether a person should review the row.
    probabilities : ndarray of shape (n_rows, n_classes) or None
        None if they were neither requested nor needed for the decision.
    """

    predicted: Array
    review: Array
    probabilities: Array | None


@dataclass(frozen=True, eq=False)
class Member(Operation, kind="member"):
    """One fitted classifier of a model.

    Attributes
    ----------
    encoder_index : int
        The index into `RuntimeModel.encoders` of the encoder that produces its input.
    class_indices : ndarray of shape (n_fitted_classes,)
        The model's index of each class that occurred in its training rows.
    calibrator : Calibrator or None
        None for a record of format 1, whose probabilities are those of the decoder.
    """

    encoder_index: int
    scorer: Scorer
    decoding: Decoding
    class_indices: Array
    calibrator: Calibrator | None

    def predict_indices(self, X: EncodedRows) -> Array:
        """Return the model's index of the class that the decoder predicts for each row."""
        return self.class_indices[self.decoding.predict_indices(self.scorer, X)]

    def predict_with_proba(self, X: EncodedRows, n_classes: int) -> tuple[Array, Array]:
        """Return `predict_indices(X)` and probabilities of shape (n_rows, n_classes)."""
        if self.calibrator is None:
            if not self.decoding.has_log_odds:
                raise ValueError("This model has no probabilities. Run and export its study again.")
            probabilities = np.zeros((X.shape[0], n_classes))
            probabilities[:, self.class_indices] = self.decoding.predict_proba(self.scorer, X)
            return self.predict_indices(X), probabilities
        decision = self.decoding.decide(self.scorer, X)
        log_scores = expand_log_scores(decision.evidence, self.class_indices, n_classes)
        return self.class_indices[decision.winners], self.calibrator.predict_proba(log_scores)


def expand_log_scores(
    log_scores: Array, class_indices: Array, n_classes: int, dtype: type = float
) -> Array:
    """Add a column of -inf for each class that did not occur in training.

    Parameters
    ----------
    log_scores : ndarray of shape (n_rows, n_fitted_classes)
    class_indices : ndarray of shape (n_fitted_classes,)
        The column of the result for each column of `log_scores`.
    n_classes : int
    dtype : type
        The floating point type of the result.

    Returns
    -------
    ndarray of shape (n_rows, n_classes)
    """
    expanded: Array = np.full((len(log_scores), n_classes), -np.inf, dtype)
    expanded[:, class_indices] = log_scores
    return expanded


@dataclass(frozen=True, eq=False)
class RuntimeModel(Operation, kind="model"):
    """A fitted model that predicts from raw rows. `load` in an exported predict.py returns one.

    Attributes
    ----------
    input_schema : InputSchema
        The input columns and their parsers.
    labels : tuple
        The class labels: integers or booleans if all of them are, otherwise strings.
    encoders : tuple of TableEncoder
        The distinct encoders of the members.
    members : tuple of Member
        One fitted classifier, or several for an ensemble.
    ensemble : WeightedEnsemble or None
        Averages the probabilities of the members. None for a single classifier.
    policy : DecisionPolicy
        The misclassification costs and the review threshold.

    Examples
    --------
    The examples use a model that `bench export --out model` wrote, with the input column `amount`.

    >>> import runpy
    >>> model = runpy.run_path("model/predict.py")["load"]("model")
    >>> model.classes
    ['large', 'small']
    >>> model.predict({"amount": ["$1.50", 20]})
    ['small', 'large']
    """

    input_schema: InputSchema
    labels: tuple[Label, ...]
    encoders: tuple[TableEncoder, ...]
    members: tuple[Member, ...]
    ensemble: WeightedEnsemble | None
    policy: DecisionPolicy

    @cached_property
    def classes(self) -> list[Label]:
        """The class labels, in the column order of `predict_proba`."""
        return list(self.labels)

    def predict(self, rows: Any) -> list[Label]:
        """Predict the class of each row.

        Parameters
        ----------
        rows : list of dicts, dict of columns, DataFrame, array-like or sparse matrix
            Raw values, as strings or typed. Columns are matched by name, and extra ones are
            ignored. An array or a sparse matrix is accepted if the training data had no header.

        Returns
        -------
        list of length n_rows
            Elements of `classes`. With misclassification costs, the class of lowest expected cost.

        Raises
        ------
        ValueError
            If a column is missing or a value cannot be parsed. The message names the column.

        Examples
        --------
        >>> import runpy
        >>> model = runpy.run_path("model/predict.py")["load"]("model")
        >>> model.predict([{"amount": "$1.50"}, {"amount": 20}])
        ['small', 'large']
        """
        return [self.labels[k] for k in self._predict_indices(self.parse_rows(rows)).tolist()]

    def predict_proba(self, rows: Any) -> Array:
        """Predict calibrated class probabilities.

        Parameters
        ----------
        rows : list of dicts, dict of columns, DataFrame, array-like or sparse matrix
            Raw values, as for `predict`.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            Columns are in the order of `classes`. Their argmax can differ from `predict`, which
            follows the decoder or the costs.

        Examples
        --------
        >>> import runpy
        >>> model = runpy.run_path("model/predict.py")["load"]("model")
        >>> model.predict_proba([{"amount": "$9"}]).round(2)
        array([[0.27, 0.73]])
        """
        return self._predict_with_proba(self.parse_rows(rows))[1]

    def review(self, rows: Any) -> list[bool]:
        """Decide which rows a person should review.

        Parameters
        ----------
        rows : list of dicts, dict of columns, DataFrame, array-like or sparse matrix
            Raw values, as for `predict`.

        Returns
        -------
        list of bool, of length n_rows
            True where the expected saving of a review exceeds the policy's threshold. Always
            False for a model with neither `max_review` nor review costs.

        Examples
        --------
        >>> import runpy
        >>> model = runpy.run_path("model/predict.py")["load"]("model")
        >>> model.review([{"amount": "$1.50"}, {"amount": "$10.10"}])
        [False, True]
        """
        return self.decide(self.parse_rows(rows)).review.tolist()

    def predict_table(self, parsed: ParsedRows, probabilities: bool = False) -> dict[str, Array]:
        """Return the output columns of `bench predict`, each of shape (n_rows,).

        They are `prediction`, `review` if the policy allows review, and with `probabilities` a
        column `p(CLASS)` for each class.
        """
        decisions = self.decide(parsed, probabilities)
        table = {"prediction": self._label_array[decisions.predicted]}
        if self.policy.allows_review:
            table["review"] = decisions.review
        if probabilities and decisions.probabilities is not None:
            names = (f"p({label})" for label in self.labels)
            table.update(zip(names, decisions.probabilities.T, strict=True))
        return table

    def parse_rows(self, rows: Any) -> ParsedRows:
        """Parse raw rows in any of the forms that `predict` accepts."""
        if has_column_names(rows, self.input_schema):
            return self.input_schema.parse_rows(rows)
        return parse_positional_rows(rows, self.input_schema)

    def decide(self, parsed: ParsedRows, probabilities: bool = False) -> RowDecisions:
        """Apply the policy. Probabilities are computed only if it needs them or on request."""
        if not (probabilities or self.policy.allows_review or self._decides_by_probability):
            is_reviewed = np.zeros(parsed.X.shape[0], bool)
            return RowDecisions(self._predict_indices(parsed), is_reviewed, None)
        decoded, class_probabilities = self._predict_with_proba(parsed)
        return RowDecisions(*self.policy.decide(class_probabilities, decoded), class_probabilities)

    def _predict_indices(self, parsed: ParsedRows) -> Array:
        if self._decides_by_probability or not parsed.X.shape[0]:
            decoded, probabilities = self._predict_with_proba(parsed)
            return self.policy.predict_with_savings(probabilities, decoded)[0]
        if halves := parsed.split_long_texts():
            return np.concatenate([self._predict_indices(half) for half in halves])
        return self.members[0].predict_indices(self.encoders[0].transform(parsed))

    def _predict_with_proba(self, parsed: ParsedRows) -> tuple[Array | None, Array]:
        """Return the decoder's class indices, or None for an ensemble, and the probabilities."""
        n_classes = len(self.labels)
        if not parsed.X.shape[0]:
            return None, np.empty((0, n_classes))
        if halves := parsed.split_long_texts():
            decoded, probabilities = zip(*map(self._predict_with_proba, halves), strict=True)
            return None if self.ensemble else np.concatenate(decoded), np.concatenate(probabilities)
        encoded = [encoder.transform(parsed) for encoder in self.encoders]
        member_outputs = [
            member.predict_with_proba(encoded[member.encoder_index], n_classes)
            for member in self.members
        ]
        return combine_members(member_outputs, self.ensemble)

    @cached_property
    def _decides_by_probability(self) -> bool:
        return self.ensemble is not None or self.policy.costs is not None

    @cached_property
    def _label_array(self) -> Array:
        return np.array(self.labels, object if isinstance(self.labels[0], str) else None)

    @property
    def has_probabilities(self) -> bool:
        """False only for a model of a format 1 record whose learner outputs margins."""
        return all(member.calibrator or member.decoding.has_log_odds for member in self.members)

    def check(self) -> None:
        """Check that the validated components fit together, and predict an all-missing row."""
        n_members, n_classes = len(self.members), len(self.labels)
        require(self.ensemble or n_members == 1, f"{n_members} members need an ensemble")
        for member in self.members:
            has_encoder = member.encoder_index in range(len(self.encoders))
            require(has_encoder, f"Member.encoder_index={member.encoder_index} is out of range")
            require_indices("Member.class_indices", member.class_indices, n_classes)
        n_columns = len(self.input_schema.names)
        require(
            all(encoder.n_columns == n_columns for encoder in self.encoders),
            f"TableEncoder.n_columns must be {n_columns}, the number of input features",
        )
        costs = self.policy.costs
        has_all_classes = costs is None or len(costs) == n_classes
        require(has_all_classes, f"DecisionPolicy.costs must have {n_classes} rows")
        missing_row = dict.fromkeys(self.input_schema.source_names)
        self.predict_table(self.parse_rows([missing_row]), self.has_probabilities)
