"""Tables from a user's loader function, and from `X`, `y` and `groups` in memory."""

import inspect
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bench.data.table import Table, convert_to_arrow, convert_to_table, deduplicate_names
from bench.spec import DatasetSpec
from bench.spec.options import SUBSET_KEYS
from bench.utils import plugins
from bench.utils.errors import UserError

_ROLE_KEYS = "target group split time baseline drop keep categorical numeric text dates ordinal"
_RESERVED_KEYS = {
    "name",
    "source",
    "credit",
    "decimal",
    "day_first",
    *_ROLE_KEYS.split(),
    *SUBSET_KEYS,
}


def call_loader(spec: DatasetSpec) -> tuple[Table, DatasetSpec]:
    """Call the function that `dataset._target_` names.

    It receives each key of the `dataset` node that is not reserved, and the reserved keys that are
    in its signature.

    Returns
    -------
    table : Table
    spec : DatasetSpec
        With the target and group that the function returned, and without the subset options that
        it received.
    """
    node = dict(spec.loader or {})
    function = plugins.import_target(name := node["_target_"])
    try:
        parameters = inspect.signature(function).parameters
        arguments = {
            key: value
            for key, value in node.items()
            if key not in _RESERVED_KEYS or (key in parameters and value is not None)
        }
        result = plugins.instantiate(arguments)
    except UserError:
        raise
    except Exception as error:  # the user's code may raise anything
        raise UserError(f"The loader {name} failed. {plugins.format_user_error(error)}") from error
    consumed_keys: dict[str, Any] = {key: None for key in SUBSET_KEYS if key in arguments}
    spec = replace(spec, **consumed_keys)
    if isinstance(result, pd.DataFrame):
        return convert_to_table(result), spec
    if not (isinstance(result, tuple) and len(result) in (2, 3)):
        raise UserError(
            f"The loader {name} must return a DataFrame, or X and y, or X, y and groups. "
            f"It returned {type(result).__name__}."
        )
    return build_labeled_table(spec, *result)


def build_labeled_table(
    spec: DatasetSpec, X: object, y: object, groups: object = None
) -> tuple[Table, DatasetSpec]:
    """Convert `X` to a table that includes `y` and `groups`, and name their columns in `spec`.

    `y` and `groups` each have a value for every row of `X`, or name one of its columns.
    """
    table = convert_to_table(X)
    roles: dict[str, Any] = {}
    for role, user_value in {"target": y, "group": groups}.items():
        if user_value is None or isinstance(user_value, str):
            roles[role] = user_value or getattr(spec, role)
            continue
        if isinstance(user_value, pd.Series | pd.Categorical):
            array = user_value
        else:
            array = np.asarray(user_value, object)
        if array.shape not in ((len(table.row_numbers),), (len(table.row_numbers), 1)):
            raise UserError(
                f"X has {len(table.row_numbers)} rows, and the {role} has shape {array.shape}."
            )
        column = pd.Series(array.ravel() if array.ndim > 1 else array).infer_objects()
        roles[role] = name = deduplicate_names([*table.names, column.name or role])[-1]
        table = replace(table, columns=table.columns | {name: convert_to_arrow(column)})
    return table, replace(spec, **roles)
