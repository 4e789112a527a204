"""Datasets from OpenML, through scikit-learn's cache."""

import io
import warnings
from dataclasses import replace
from http.client import HTTPException
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.error import HTTPError

import pandas as pd

from bench.data.io import arff
from bench.data.table import Table, convert_to_arrow, convert_to_table
from bench.runtime.parsing.levels import normalize_level, normalize_text
from bench.spec import DatasetSpec
from bench.utils.errors import UserError

if TYPE_CHECKING:
    from sklearn.utils import Bunch


def fetch_table(spec: DatasetSpec) -> tuple[str, Table]:
    """Return the name and the table of the dataset whose OpenML number or name is `spec.id`."""
    bunch = _download_dataset(spec)
    if bunch.frame is None:
        table = convert_to_table(bunch.data, bunch.feature_names)
        labels = {
            name: convert_to_arrow(pd.Series(bunch.target)) for name in bunch.target_names[:1]
        }
        table = replace(table, columns=labels)
    else:
        table = _read_cached_arff(bunch, spec.legacy_reading)
    target = normalize_text(bunch.target_names[0]) if len(bunch.target_names) == 1 else None
    details = bunch.details
    note = f"OpenML dataset {details['id']}: {details['name']}, version {details['version']}."
    table = replace(table, target=target, notes=(note, *table.notes))
    return f"{details['name']} (OpenML {details['id']})", table


def _download_dataset(spec: DatasetSpec) -> Bunch:
    """Fill scikit-learn's cache. A dense frame has no categoricals, and one row unless legacy."""
    from sklearn.datasets import fetch_openml

    key = str(spec.id)
    by_name = {"name": key, "version": spec.version or "active"}
    query = {"data_id": int(key)} if key.isdecimal() else by_name
    options = {"dtype": None, "nrows": None if spec.legacy_reading else 1}
    try:
        with warnings.catch_warnings(action="ignore"):  # about retries and other versions
            return fetch_openml(**query, n_retries=1, read_csv_kwargs=options)
    except (HTTPError, ValueError) as error:
        raise UserError(f"OpenML did not give the dataset {key!r}: {error}") from error
    except (OSError, HTTPException) as error:
        raise UserError(
            f"Cannot reach OpenML ({error}), and the dataset {key!r} is not in scikit-learn's "
            "cache. Connect once to download it, or use dataset=file."
        ) from error


def _read_cached_arff(bunch: Bunch, legacy: bool) -> Table:
    """Read the columns of `bunch` with the ARFF reader, which keeps the declared order of levels.

    scikit-learn's parser sorts levels, and fails on numeric ones. With `legacy`, levels are sorted
    and the other columns are scikit-learn's, whose floats can differ in the last bit.
    """
    from sklearn.datasets import get_data_home
    from sklearn.datasets._openml import _open_openml_url

    with _open_openml_url(bunch.details["url"], str(Path(get_data_home(), "openml"))) as stream:
        table = arff.read_table(io.TextIOWrapper(stream, "utf-8"), legacy)
    columns = {name: table.columns[name] for name in map(normalize_text, bunch.frame.columns)}
    declared = table.metadata
    if legacy:
        orders = {
            name: tuple(map(normalize_level, sorted(order)))
            for name, order in declared.level_orders.items()
        }
        parsed = convert_to_table(bunch.frame)
        columns |= {name: array for name, array in parsed.columns.items() if name not in orders}
        declared = replace(parsed.metadata, level_orders=orders)
    return replace(table, columns=columns, metadata=declared)
