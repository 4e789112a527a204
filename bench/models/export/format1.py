"""Loading a model of format 1, which stored instances of this package's classes with skops.

Those classes no longer exist. Each instance is loaded as a `SimpleNamespace` and converted to
operations. The attribute names of every `legacy` object are fixed by the stored files.
"""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.neighbors import KDTree

from bench.data.labels import decode_labels
from bench.models.export.skops_migration import rewrite_nodes
from bench.multiclass.learner import wrap_as_scorer
from bench.multiclass.rule import FitState, Rule
from bench.runtime.decoding.policy import DecisionPolicy
from bench.runtime.decoding.rules import Decoding
from bench.runtime.encoding.columns import LookupEncoder, OneHotEncoder, Scaler
from bench.runtime.encoding.encoder import ColumnEncoder, SparseScaler, TableEncoder
from bench.runtime.files import load_skops
from bench.runtime.model import Member, RuntimeModel
from bench.runtime.operation import Array
from bench.runtime.parsing import (
    CategoryParser,
    ColumnParser,
    DateParser,
    InputSchema,
    NumberParser,
)
from bench.runtime.scorers.base import (
    EncodedRows,
    LinearScorer,
    LinkedScorer,
    QuadraticScorer,
    StackedScorer,
    average_scorers,
    to_dense,
)
from bench.runtime.scorers.external import to_scipy
from bench.runtime.scorers.kernel import KernelMachine
from bench.runtime.storage import copy_as_stored

_NAMESPACE, _LOG_LINEAR = "types.SimpleNamespace", "bench.multiclass.LogLinearClassifier"


def load_format1_model(
    data_directory: Path, stored_schema: dict[str, Any], trust: Collection[str]
) -> RuntimeModel:
    """Convert model.skops, with the "schema" entry of model.json, to a `RuntimeModel`."""
    archive = rewrite_nodes((data_directory / "model.skops").read_bytes(), _rename_class)
    legacy = load_skops(archive, [*trust, _NAMESPACE, _LOG_LINEAR])
    features, classes = stored_schema["features"], stored_schema["classes"]
    schema = InputSchema(
        tuple(feature["name"] for feature in features),
        tuple(map(_convert_parser, features)),
        stored_schema["is_sparse"],
        stored_schema["target"],
        tuple(stored_schema["numbered"]),
    )
    class_indices = np.array([classes.index(name) for name in legacy.classifier.classes_])
    scorer = _convert_scorer(legacy.classifier._model.scorer)
    member = Member(0, scorer, _convert_decoding(legacy.classifier), class_indices, None)
    encoder, labels = _convert_encoder(legacy.encoder, schema), decode_labels(classes)
    model = RuntimeModel(schema, labels, (encoder,), (member,), None, DecisionPolicy())
    return copy_as_stored(model)


def _rename_class(node: dict[str, Any]) -> dict[str, Any]:
    if node.get("__loader__") != "ObjectNode" or not node["__module__"].startswith("bench."):
        return node
    name = _LOG_LINEAR if node["__class__"] == "LogLinearClassifier" else _NAMESPACE
    node["__module__"], _, node["__class__"] = name.rpartition(".")
    return node


def _convert_parser(feature: dict[str, Any]) -> ColumnParser:
    if feature["is_date"]:
        return DateParser()
    if feature["kind"] == "numeric":
        return NumberParser(ignores_units=True)
    return CategoryParser(tuple(feature["levels"]), ordered=feature["kind"] == "ordinal")


def _convert_encoder(legacy: SimpleNamespace, schema: InputSchema) -> TableEncoder:
    # `sources_` and `levels_` hold the input column and the level index of each one-hot column.
    nominal_columns, sparse_scaler, parts = np.unique(legacy.sources_), None, list[ColumnEncoder]()
    if schema.is_sparse:
        sparse_scaler = SparseScaler(legacy.scale_, nominal_columns)
    else:
        bound = np.full(len(legacy.scaled_), np.inf)
        fill_values = (legacy.fill_ - legacy.mean_) * legacy.scale_
        parts.append(
            Scaler(legacy.scaled_, -bound, bound, legacy.mean_, legacy.scale_, fill_values)
        )
    if n_nominal := len(nominal_columns):
        sources, levels = nominal_columns.searchsorted(legacy.sources_), legacy.levels_
        level_counts = np.array([int(levels[sources == j].max()) + 1 for j in range(n_nominal)])
        table = np.full((level_counts + 2).sum(), -1)
        offsets = (level_counts + 2).cumsum() - level_counts - 1
        table[offsets[sources] + levels.astype(int)] = np.arange(len(sources))  # missing is -1
        columns = np.arange(n_nominal) if schema.is_sparse else nominal_columns
        parts.append(OneHotEncoder(LookupEncoder(columns, level_counts, table), len(sources)))
    category_ranges = np.empty((0, 2), int)  # used only in training
    return TableEncoder(
        len(schema.names), sparse_scaler, None, tuple(parts), schema.is_sparse, category_ranges
    )


def _convert_decoding(legacy: SimpleNamespace) -> Decoding:
    model = legacy._model
    strategy, matrix = "native", None
    if hasattr(model, "code"):
        strategy, matrix = model.strategy, model.code.matrix
    weighted = legacy.decoder == "auto" if legacy.weighted is None else legacy.weighted
    rule = Rule(legacy.decoder, weighted, legacy.scope if legacy.imbalance == "threshold" else None)
    state = FitState(
        strategy, matrix, legacy._order, model.priors, model.has_log_odds, model.calibration
    )
    return state.get_decoding(rule)


def _convert_scorer(legacy: SimpleNamespace) -> Any:
    """Recognize the class of a legacy scorer by its attribute names, and convert it."""
    match vars(legacy):
        case {"weights": weights, "bias": bias}:
            return LinearScorer(weights, bias)
        case {"bags": bags}:
            return average_scorers(
                [LinkedScorer(_convert_scorer(bag), "log_probability") for bag in bags]
            )
        case {"squares": square_weights}:
            return QuadraticScorer(legacy.centre, _convert_scorer(legacy.linear), square_weights)
        case {"kernel": kernel}:
            entries = sparse.find(legacy.coefficients.T)
            parameters = kernel.gamma, kernel.degree, kernel.coef0
            return KernelMachine.from_coefficients(
                parameters, legacy.centre, legacy.support.X, entries, legacy.bias
            )
        case {"searches": searches}:
            return _LegacyNeighborsScorer(searches, legacy.n_columns, legacy.levels)
        case {"models": [list(), *_] as bags_by_column}:
            scorers = (
                average_scorers([wrap_as_scorer(model, True) for model in bags])
                for bags in bags_by_column
            )
            return StackedScorer(tuple(scorers))
    return average_scorers([wrap_as_scorer(model, False) for model in legacy.models])


@dataclass(frozen=True)
class _LegacyNeighborsScorer:
    """Queries the stored scikit-learn indexes, the only way to reproduce how they break ties."""

    searches: list[SimpleNamespace]
    n_columns: int
    vote_scores: Array

    def compute_scores(self, X: EncodedRows) -> Array:
        return self._score_searches(X, self.searches)

    def score_column(self, column: int, X: EncodedRows) -> Array:
        searches = [legacy for legacy in self.searches if column in legacy.columns]
        return self._score_searches(X, searches)[:, column]

    def _score_searches(self, X: EncodedRows, searches: list[SimpleNamespace]) -> Array:
        scores, k = np.zeros((X.shape[0], self.n_columns)), len(self.vote_scores) - 1
        for legacy in searches:
            index = legacy.index
            if isinstance(index, KDTree):
                neighbors = index.query(to_dense(X), k, return_distance=False)
            else:
                neighbors = index.kneighbors(to_scipy(X), k, return_distance=False)
            scores[:, legacy.columns] += self.vote_scores[legacy.sides[neighbors].sum(axis=1)]
        return scores
