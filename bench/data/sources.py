"""The entry points that load a `Dataset`: from a config, from memory, or as a record had it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from bench.data.assembly import assemble_dataset
from bench.data.dataset import Dataset
from bench.data.io import openml, user_loader
from bench.data.io.reader import read_table
from bench.data.labels import infer_label_type
from bench.data.leakage.duplicates import group_duplicates
from bench.data.leakage.partitions import count_groups, count_split_groups
from bench.data.leakage.target_leakage import find_suspect_columns
from bench.data.replay import RecordedDataset, rebuild_dataset
from bench.data.schema.roles import ColumnRoles
from bench.data.subsets import subsample_dataset
from bench.data.synthetic import generate_dataset
from bench.data.table import Table, convert_to_table
from bench.spec import DatasetSpec
from bench.utils.errors import UserError
from bench.utils.formatting import format_count, format_list
from bench.utils.types import Indices

SMALL_CLASS = 10  # with fewer rows, one of them moves the class's recall by over 10 points

_BUNDLE_DIRECTORY = Path(__file__).with_name("bundle")


def load_dataset(spec: DatasetSpec, seed: int) -> Dataset:
    """Load, parse, screen and subsample the dataset that `spec` describes.

    Parameters
    ----------
    spec : DatasetSpec
        The `dataset` node of a cell's config.
    seed : int
        Seeds the subsampling, and the generation of synthetic data.

    Raises
    ------
    UserError
        If the source cannot be read, or its columns are ambiguous.
    """
    if spec.source == "synthetic" and not spec.loader:
        dataset = generate_dataset(spec, seed)
        return _finalize_classes(
            subsample_dataset(dataset, DatasetSpec(max_rows=spec.max_rows), seed)
        )
    return _build_dataset(*_load_table(spec), seed)


def load_from_memory(X: object, y: object, groups: object, spec: DatasetSpec, seed: int) -> Dataset:
    """Build a dataset from the caller's own objects, as `load_dataset` does from a file.

    Parameters
    ----------
    X : DataFrame, array-like or sparse matrix of shape (n_rows, n_columns)
    y, groups : array-like of shape (n_rows,), str or None
        A value for each row, or the name of a column of `X`. None leaves it to `spec`.
    spec : DatasetSpec
        The column roles and the subset. Its source is ignored.
    seed : int
        Seeds the subsampling.
    """
    return _build_dataset(*user_loader.build_labeled_table(spec, X, y, groups), seed)


def load_as_recorded(spec: DatasetSpec, seed: int, recorded: RecordedDataset) -> Dataset | None:
    """Load the data with the schema, groups and time of a record. Return None if it has changed."""
    if spec.source == "synthetic" and not spec.loader:
        return recorded.restore(load_dataset(spec, seed))
    spec = replace(spec, legacy_reading=recorded.format < 3)
    return rebuild_dataset(*_load_table(spec), seed, recorded)


def _load_table(spec: DatasetSpec) -> tuple[Table, DatasetSpec]:
    """Return the source's table, and `spec` with the name and roles that the source sets."""
    if spec.loader:
        return user_loader.call_loader(spec)
    if spec.source not in _SOURCES:
        raise UserError(
            f"dataset.source must be {', '.join(_SOURCES)} or synthetic, got {spec.source!r}. "
            "To call your own function, set dataset._target_."
        )
    name, table = _SOURCES[spec.source](spec)
    return table, replace(spec, name=str(spec.name or name))


def _build_dataset(table: Table, spec: DatasetSpec, seed: int) -> Dataset:
    if not len(table.row_numbers):
        raise UserError(f"{spec.name} has no rows of data.")
    roles = ColumnRoles.from_spec(table, spec)
    dataset = subsample_dataset(assemble_dataset(spec.name, table, roles), spec, seed)
    dataset = replace(dataset, suspect_columns=find_suspect_columns(dataset, roles.keep))
    return _finalize_classes(dataset if roles.shuffles_rows else group_duplicates(dataset))


def _load_file(spec: DatasetSpec) -> tuple[str, Table]:
    """Read `spec.path`. The name includes the directory, to distinguish the files of a sweep."""
    if not isinstance(spec.path, str | int):
        raise UserError(
            f"dataset.path must be one file, got {spec.path!r}. "
            "To sweep several: dataset.path=a.csv,b.csv"
        )
    path = Path(str(spec.path)).expanduser()
    absolute_path = path.absolute()
    is_in_cwd = absolute_path.is_relative_to(Path.cwd()) and ".." not in absolute_path.parts
    name = (
        absolute_path.relative_to(Path.cwd()) if is_in_cwd else Path(*path.resolve().parts[1:][-2:])
    ).as_posix()
    return name if spec.sheet is None else f"{name} ({spec.sheet})", read_table(path, spec)


def _load_bundled(spec: DatasetSpec) -> tuple[str, Table]:
    csv_spec = DatasetSpec(encoding="utf-8", separator=",", quote="double", header_rows=1)
    table = read_table(_BUNDLE_DIRECTORY / f"{spec.table}.csv.gz", csv_spec)
    return str(spec.table), replace(table, target="class")


def _load_from_sklearn(spec: DatasetSpec) -> tuple[str, Table]:
    from sklearn import datasets

    bunch = getattr(datasets, f"load_{spec.table}")(as_frame=True)
    table = convert_to_table(bunch.data.assign(**{"class": bunch.target_names[bunch.target]}))
    return str(spec.table), replace(table, target="class")


_SOURCES = {
    "file": _load_file,
    "openml": openml.fetch_table,
    "bundle": _load_bundled,
    "sklearn": _load_from_sklearn,
}


def _check_groups(dataset: Dataset, groups: Indices) -> list[str]:
    """Raise if no group can be held out. Return a note on the groups that a given split divides."""
    columns = format_list(filter(None, (grouping.column for grouping in dataset.groupings)))
    if columns and count_groups(groups) < 2:
        raise UserError(
            f"All rows of this subset are in one group of {columns}, so none can be held out. "
            "Increase dataset.max_rows or dataset.n_classes."
        )
    if dataset.is_test is None or all(
        grouping.kind == "duplicates" for grouping in dataset.groupings
    ):
        return []
    if not (split_count := count_split_groups(groups, dataset.is_test.astype(int))):
        return []
    return [
        f"The given split divides {format_count(split_count, 'group')}. Where it is used, "
        "their rows are both trained on and tested."
    ]


def _finalize_classes(dataset: Dataset) -> Dataset:
    """Set `label_type`, and add notes on the classes that the folds cannot test reliably."""
    class_sizes, notes = np.bincount(dataset.y), []
    names = np.array(dataset.classes, object)
    if small_classes := [
        f"{name} ({size})"
        for name, size in zip(names, class_sizes, strict=True)
        if size < SMALL_CLASS
    ]:
        notes.append(
            f"Classes too small to judge, with their rows: {format_list(small_classes, 30)}."
        )
    if dataset.groups is not None:
        notes += _check_groups(dataset, dataset.groups)
        group_counts = pd.Series(dataset.groups).groupby(dataset.y).nunique().to_numpy()
        if (is_in_one_group := (group_counts == 1) & (class_sizes > 1)).any():
            notes.append(
                f"Classes that lie in one group, and so are never tested after being trained on: "
                f"{format_list(names[is_in_one_group])}."
            )
    if dataset.time is not None and (late_classes := dataset.splitter.find_late_classes()).size:
        notes.append(
            "Classes that first appear after the earliest training rows, and count as errors "
            f"until they have been trained on: {format_list(names[late_classes])}."
        )
    return replace(dataset, label_type=infer_label_type(dataset.classes)).with_notes(*notes)
