"""The MLflow pyfunc interface. An exported MLmodel file names this module's copy as its loader."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from . import files
from .model import RuntimeModel


@dataclass(frozen=True)
class PyfuncModel:
    """The model that `mlflow.pyfunc.load_model` wraps.

    Attributes
    ----------
    model : RuntimeModel
    missing_levels : mapping of str to str
        By column, a level such as "None" that pandas reads from a CSV request as missing. Missing
        values in that column are replaced by it.
    """

    model: RuntimeModel
    missing_levels: Mapping[str, str] = field(default_factory=dict)

    def predict(self, rows: Any, params: Mapping[str, object] | None = None) -> Any:
        """Predict the class of each row.

        Parameters
        ----------
        rows : DataFrame, dict of columns or list of dicts
            Raw values, as for `RuntimeModel.predict`.
        params : mapping, optional
            With `{"probabilities": True}`, the result has a column `p(CLASS)` for each class.

        Returns
        -------
        ndarray of shape (n_rows,) or DataFrame
            The labels. If the policy allows review or probabilities are requested, the columns of
            `RuntimeModel.predict_table`.
        """
        if _is_row_of_lists(rows):
            rows = import_module("pandas").DataFrame(rows.iloc[0].to_dict())
        if self.missing_levels and hasattr(rows, "fillna"):
            names = [name for name in self.missing_levels if name in rows]
            rows = rows.astype(dict.fromkeys(names, object)).fillna(dict(self.missing_levels))
        with_probabilities = bool((params or {}).get("probabilities"))
        table = self.model.predict_table(self.model.parse_rows(rows), with_probabilities)
        if len(table) == 1:
            return table["prediction"]
        index = rows.index if hasattr(rows, "iloc") else None
        return import_module("pandas").DataFrame(table, index)


def _is_row_of_lists(rows: Any) -> bool:
    """Detect the DataFrame with one row of lists that MLflow makes of a dict of string columns."""
    if not hasattr(rows, "columns") or len(rows) != 1:
        return False
    return all(isinstance(value, list) for value in rows.to_numpy()[0])


@cache
def _patch_schema_enforcement() -> None:
    """Let a categorical or all-missing column pass as a string column, for this loader only.

    The signature must declare a string to keep 012 apart from 12 in a CSV request, and MLflow then
    rejects both dtypes before it calls the model. It has no public hook that runs earlier.
    """
    pyfunc: Any = sys.modules.get("mlflow.pyfunc")
    if (original := getattr(pyfunc, "_enforce_schema", None)) is None:
        return

    def convert_and_enforce(rows: object, schema: object, flavor: str | None = None) -> object:
        if flavor == __name__:
            rows = _convert_to_object_columns(rows)
        return original(rows, schema, flavor)

    pyfunc._enforce_schema = convert_and_enforce


def _convert_to_object_columns(rows: Any) -> object:
    """Cast the categorical and the all-missing columns of `rows` to the dtype object."""
    pandas = import_module("pandas")
    is_dict = isinstance(rows, dict) and all(map(pandas.api.types.is_list_like, rows.values()))
    if is_dict or isinstance(rows, list):
        rows = pandas.DataFrame(rows)
    if not isinstance(rows, pandas.DataFrame):
        return rows
    names = [
        name
        for name, column in rows.items()
        if column.dtype == "category" or (column.dtype.kind != "O" and column.isna().all())
    ]
    return rows.astype(dict.fromkeys(names, object)) if names else rows


def _load_pyfunc(path: str) -> PyfuncModel:
    """Load the model in the data directory `path`. MLflow calls this function by name."""
    metadata = files.read_json(Path(path))
    if metadata.get("may_have_string_inputs"):
        _patch_schema_enforcement()
    return PyfuncModel(files.load(Path(path), metadata=metadata), metadata["missing_levels"])
