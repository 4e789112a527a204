"""Reading and writing a model's data directory: model.json, arrays.npz and foreign.skops.

foreign.skops exists only if the model holds an estimator or decoder that the runtime does not
implement.
"""

import hashlib
import json
import os
import pkgutil
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from .model import RuntimeModel
from .operation import require
from .storage import unpack_operations
from .stored_keys import translate_keys

FORMAT = 3
# The predict.py of any release may load this copy, so `DATA` and `load` must keep their names.
DATA = Path("data", "bench")  # the data directory, relative to an exported model's directory
JSON_FILE, ARRAYS_FILE, SKOPS_FILE = "model.json", "arrays.npz", "foreign.skops"

# Types inside scikit-learn's estimators that skops does not trust by default.
TRUSTED_TYPES = frozenset(
    {
        "scipy.sparse._csr.csr_array",
        "scipy.sparse._csr.csr_matrix",
        "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
        "sklearn.metrics._dist_metrics.EuclideanDistance64",
        "sklearn.neighbors._kd_tree.KDTree",
        "sklearn.tree._tree.Tree",
    }
)


class ModelError(ValueError):
    """A model cannot be loaded. The message names the cause."""


def write_json(data_directory: Path, content: Mapping[str, object]) -> None:
    """Write model.json, with the SHA-256 checksums of `content` and of the other data files."""
    metadata = json.loads(json.dumps({"format": FORMAT, **content}))  # as `read_json` parses it
    metadata["checksums"] = _compute_checksums(data_directory, metadata)
    (data_directory / JSON_FILE).write_text(json.dumps(metadata), "utf-8")


def read_json(data_directory: Path) -> dict[str, Any]:
    """Read model.json and verify the checksums, which formats 1 and 2 do not have."""
    with wrap_load_errors(data_directory):
        metadata = json.loads((data_directory / JSON_FILE).read_bytes())
        # Either condition suffices: a flipped bit can change the format number or the key.
        if "checksums" in metadata or 3 <= metadata["format"] <= FORMAT:
            for name, checksum in _compute_checksums(data_directory, metadata).items():
                require(metadata["checksums"][name] == checksum, f"checksum mismatch in {name}")
        if metadata["format"] > FORMAT:
            raise ModelError(
                f"The model has format {metadata['format']}, but this version reads formats up to "
                f"{FORMAT}. Upgrade multiclass-bench."
            )
    return translate_keys("model.json", metadata)


def _compute_checksums(
    data_directory: Path, metadata: Mapping[str, object]
) -> dict[str, str | None]:
    """Hash the values of model.json, ignoring its layout, and the bytes of the other files."""
    values = {key: value for key, value in metadata.items() if key != "checksums"}
    json_checksum = hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()
    file_checksums = {name: _hash_file(data_directory / name) for name in (ARRAYS_FILE, SKOPS_FILE)}
    return {JSON_FILE: json_checksum} | file_checksums


def _hash_file(path: Path) -> str | None:
    if not path.exists():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def load(
    data_directory: Path,
    trust: Collection[str] = (),
    metadata: dict[str, Any] | None = None,
    load_objects: Callable[[bytes, Collection[str]], Any] | None = None,
) -> RuntimeModel:
    """Load a model of format 2 or later, or raise a `ModelError`.

    Parameters
    ----------
    data_directory : Path
        The directory that holds model.json.
    trust : collection of str
        Dotted names of additional types that foreign.skops may contain.
    metadata : dict, optional
        The result of `read_json`, to avoid reading the file again.
    load_objects : callable, optional
        Replaces `load_skops`, to migrate the foreign.skops of an older format.
    """
    metadata, load_objects = metadata or read_json(data_directory), load_objects or load_skops
    for module in pkgutil.walk_packages([str(Path(__file__).parent)], f"{__package__}."):
        import_module(module.name)  # registers every `Operation.kind`
    with wrap_load_errors(data_directory):
        skops_path = data_directory / SKOPS_FILE
        external_objects = (
            load_objects(skops_path.read_bytes(), trust) if skops_path.exists() else []
        )
        with np.load(data_directory / ARRAYS_FILE, allow_pickle=False) as arrays:
            model = unpack_operations(metadata["model"], arrays, external_objects)
        require(isinstance(model, RuntimeModel), f"'model' is of type {type(model).__name__}")
    return model


def get_trusted_types(trust: Collection[str]) -> set[str]:
    """Return the union of `TRUSTED_TYPES`, `trust` and the names in $BENCH_TRUST."""
    return {*TRUSTED_TYPES, *trust, *os.environ.get("BENCH_TRUST", "").replace(",", " ").split()}


def load_skops(content: bytes, trust: Collection[str]) -> Any:
    """Load a skops archive, if `get_trusted_types(trust)` includes all of its types."""
    skops, trusted_types = import_module("skops.io"), get_trusted_types(trust)
    if untrusted_types := sorted(set(skops.get_untrusted_types(data=content)) - trusted_types):
        raise ModelError(
            f"The model holds types that are not trusted: {', '.join(untrusted_types)}. They can "
            "run any code. If you trust its source, name them with --trust or BENCH_TRUST."
        )
    return skops.loads(content, trusted=sorted(trusted_types))


@contextmanager
def wrap_load_errors(directory: Path) -> Iterator[None]:
    """Convert any error that a damaged file or a missing package causes to a `ModelError`."""
    try:
        yield
    except ModelError:
        raise
    except ImportError as error:
        raise ModelError(
            f"The model in {directory} needs a module that is not installed: {error}."
        ) from error
    except Exception as error:
        cause = f"missing key {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise ModelError(
            f"The model in {directory} is damaged: {cause}. Export it again."
        ) from error
