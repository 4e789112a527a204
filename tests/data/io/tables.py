"""Helpers that write a file and read it as raw tables."""

from bench.data.io import reader
from bench.spec import DatasetSpec


def write_file(directory, content):
    path = directory / "data"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def convert_to_dict(*tables):
    """Return each column's values, concatenated over `tables`."""
    return {
        name: [value for table in tables for value in table.columns[name].to_pylist()]
        for name in tables[0].columns
    }


def read_columns(directory, content, **options):
    return convert_to_dict(
        reader.read_table(write_file(directory, content), DatasetSpec(**options))
    )


def read_batches(directory, content, n_rows=10_000, hints=None, **options):
    spec = DatasetSpec(**{"header": True, **options})
    return list(reader.read_batches(write_file(directory, content), spec, n_rows, hints))
