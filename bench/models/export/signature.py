"""Choose the input columns of an MLflow signature, so that requests reach the model unchanged.

MLflow's server parses CSV with pandas, which reads "012" as 12 and "None" as a missing value, and
it drops the columns that the signature does not name. This module does not import MLflow.
"""

from dataclasses import dataclass

import numpy as np

from bench.data.dataset import Dataset
from bench.runtime.parsing import (
    CategoryParser,
    ColumnParser,
    InputSchema,
    NumberParser,
    TextParser,
)

_LEVEL_READ_AS_MISSING = "None"


@dataclass(frozen=True)
class InputColumn:
    """A column of the signature. Unless `is_string`, it accepts any type."""

    name: str
    is_string: bool
    is_required: bool


def build_input_columns(dataset: Dataset) -> list[InputColumn]:
    """Build the signature's columns, or none if the model takes its features by position.

    A column whose raw header had extra spaces is listed under both names, each as optional.
    """
    schema = dataset.input_schema
    if schema.is_sparse or dataset.positional_names:
        return []
    columns = []
    for source, indices in schema.feature_indices.items():
        names = dict.fromkeys([source, dataset.raw_headers.get(source, source)])
        is_string = any(
            _changes_if_read_as_number(schema.parsers[j], level)
            for j in indices
            for level in dataset.features[j].levels
        )
        columns += [InputColumn(name, is_string, is_required=len(names) == 1) for name in names]
    return columns


def may_have_string_inputs(schema: InputSchema) -> bool:
    """Return whether `build_input_columns` may declare a string, without the training texts."""
    return any(
        isinstance(parser, TextParser)
        or any(_changes_if_read_as_number(parser, level) for level in getattr(parser, "levels", ()))
        for parser in schema.parsers
    )


def find_missing_value_levels(dataset: Dataset) -> tuple[dict[str, str], list[str]]:
    """Find the columns in which a missing value in a request can only be the level "None".

    Returns
    -------
    levels : dict of str to str
        The level that replaces a missing value, by column name.
    warnings : list of str
        On the values that a CSV request cannot transmit reliably.
    """
    levels, warnings, schema = dict[str, str](), [], dataset.input_schema
    sources = schema.sources or schema.names
    for j, (source, parser) in enumerate(zip(sources, schema.parsers, strict=True)):
        if isinstance(parser, CategoryParser) and _LEVEL_READ_AS_MISSING in parser.levels:
            if schema.is_sparse or np.isnan(dataset.X[:, j]).any():
                warnings.append(
                    f"MLflow's server reads the level {_LEVEL_READ_AS_MISSING} of {source} as a "
                    "gap in a CSV request. Send it JSON."
                )
            else:
                names = [source, dataset.raw_headers.get(source, source)]
                levels |= dict.fromkeys(names, _LEVEL_READ_AS_MISSING)
    if any(
        isinstance(parser, NumberParser) and parser.decimal == "," and parser.max_abs >= 1000
        for parser in schema.parsers
    ):
        warnings.append(
            "The training data has decimal commas, but MLflow's server can read 1.234 in a CSV "
            "request with a decimal point. Send it JSON, or omit thousands separators."
        )
    return levels, warnings


def _changes_if_read_as_number(parser: ColumnParser, text: str) -> bool:
    """Return whether `parser` gives different results for `text` and for `float(text)`."""
    try:
        number = float(text)
    except ValueError:
        return False
    if isinstance(parser, TextParser):
        return parser.parse_text(number) != parser.parse_text(text)
    if isinstance(parser, CategoryParser):
        return parser.parse_value(number) != parser.parse_value(text)
    return False
