"""Loading an exported model with the installed runtime. No code from its directory is executed."""

import os
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.models.export.skops_migration import load_format2_skops
from bench.runtime import files
from bench.runtime.model import RuntimeModel
from bench.utils.errors import UserError


@dataclass(frozen=True)
class LoadedModel:
    """A model, and in `metadata` the content of its model.json."""

    model: RuntimeModel
    metadata: dict[str, Any]


def load_model_directory(directory: Path, trust: Collection[str] = ()) -> LoadedModel:
    """Load a model of any format, or raise a `UserError`.

    Parameters
    ----------
    directory : Path
        The directory that `bench export` wrote.
    trust : collection of str
        Dotted names of additional types that the model may contain. They can be imported from the
        working directory, unless that is inside `directory`.
    """
    if not (directory / files.DATA).is_dir():
        raise UserError(f"{directory} is not a directory that `bench export` wrote.")
    is_outside_model = not Path.cwd().is_relative_to(directory.resolve())
    has_trusted_types = trust or os.environ.get("BENCH_TRUST")
    if has_trusted_types and is_outside_model and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    return load_data_directory(directory / files.DATA, trust)


def load_data_directory(data_directory: Path, trust: Collection[str] = ()) -> LoadedModel:
    """Load a model of any format from the directory that holds its model.json."""
    with translate_load_errors(data_directory):
        metadata = files.read_json(data_directory)
        if metadata["format"] > 1:
            load_objects = load_format2_skops if metadata["format"] == 2 else files.load_skops
            return LoadedModel(files.load(data_directory, trust, metadata, load_objects), metadata)
        from bench.models.export.format1 import load_format1_model  # imports scikit-learn

        return LoadedModel(load_format1_model(data_directory, metadata["schema"], trust), metadata)


@contextmanager
def translate_load_errors(directory: Path) -> Iterator[None]:
    """Convert any error that occurs while reading the model in `directory` to a `UserError`."""
    try:
        with files.wrap_load_errors(directory):
            yield
    except files.ModelError as error:
        raise UserError(str(error)) from error
