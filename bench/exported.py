"""The loader module that the MLmodel files of format 1 name. It must keep this path."""

from pathlib import Path

from bench.models.export.loader import load_data_directory
from bench.runtime.serving import PyfuncModel


def _load_pyfunc(path: str) -> PyfuncModel:
    return PyfuncModel(load_data_directory(Path(path)).model)
