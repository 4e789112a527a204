"""Find and read .csv.gz tables with the target in `class`, and "train" or "test" in `split`."""

import numpy as np


def get_table_name(path):
    return path.name.removesuffix(".csv.gz")


def find_tables(directory, names=None):
    """List the tables in `directory`, or only those in `names`."""
    paths = sorted(directory.absolute().glob("*.csv.gz"))
    return [path for path in paths if not names or get_table_name(path) in names]


def build_dataset_overrides(path):
    """Build the overrides with which `bench run` evaluates on the table's own split."""
    keys = "target=class", "split=split", "time=none", f"path='{path}'"
    return ["dataset=file", *(f"dataset.{key}" for key in keys), "cv.repeats=1"]


def split_dataset(dataset):
    """Return the training rows and the test rows of a loaded table, as two datasets."""
    return [dataset.take(np.flatnonzero(mask)) for mask in (~dataset.is_test, dataset.is_test)]
