"""Writing the data files and the code of an exported model, without the MLflow files."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from importlib.metadata import packages_distributions, version
from pathlib import Path
from zipfile import ZIP_DEFLATED

import numpy as np

import bench
from bench import runtime
from bench.models.export.signature import may_have_string_inputs
from bench.results.record import Record
from bench.runtime import files
from bench.runtime.model import RuntimeModel
from bench.runtime.storage import OperationPacker
from bench.utils import plugins
from bench.utils.errors import UserError

PREDICT_SCRIPT_PATH = Path(__file__).with_name("predict_script.py")


@dataclass(frozen=True)
class ExportContents:
    """The files that `write_contents` wrote, and what loading them requires.

    Attributes
    ----------
    data_directory : Path
        Holds model.json, arrays.npz and any foreign.skops.
    code_paths : list of Path
        The copy of the runtime, and the user's top-level modules and packages.
    loader_module : str
        The dotted name of MLflow's loader in that copy.
    requirements : list of str
        Pinned pip requirements.
    has_external_objects : bool
        Whether the model holds a learner or decoder that the runtime does not implement.
    untrusted_types : list of str
        The types among those objects that must be passed as `trust` on loading.
    """

    data_directory: Path
    code_paths: list[Path]
    loader_module: str
    requirements: list[str]
    has_external_objects: bool
    untrusted_types: list[str]


def describe_origin(record: Record, tuned_params: Mapping[str, object]) -> dict[str, object]:
    """Describe the refitted cell for model.json, without the path of its data."""
    return {
        "cell": record.cell,
        "config": {key: node for key, node in record.config.items() if key != "dataset"},
        "members": record.members,
        "dataset": record.dataset,
        "tuned": tuned_params,
        "cross_validated": record.metrics,
        "version": bench.__version__,
        "record_format": record.format,
    }


def write_contents(
    model: RuntimeModel, metadata: Mapping[str, object], directory: Path
) -> ExportContents:
    """Write the files of `model` into `directory`, adding `metadata` to model.json."""
    data_directory, packer = directory / files.DATA, OperationPacker()
    data_directory.mkdir(parents=True)
    content = {**metadata, "model": packer.pack(model)}
    content["may_have_string_inputs"] = may_have_string_inputs(model.input_schema)
    np.savez(data_directory / files.ARRAYS_FILE, allow_pickle=False, **packer.arrays)
    packages, type_names = ["numpy"], []
    if packer.external_objects:
        type_names = _write_skops(packer.external_objects, data_directory / files.SKOPS_FILE)
        packages += ["skops", "scikit-learn", "scipy", *_find_distributions(type_names)]
    files.write_json(data_directory, content)
    name, sources = _read_runtime_sources()
    plugins.write_sources(sources | plugins.collect_user_sources(type_names), directory / "code")
    requirements = [f"{package}=={version(package)}" for package in dict.fromkeys(packages)]
    code_paths, untrusted_types = (
        sorted(directory.glob("code/*")),
        sorted(set(type_names) - files.TRUSTED_TYPES),
    )
    return ExportContents(
        data_directory,
        code_paths,
        f"{name}.serving",
        requirements,
        bool(packer.external_objects),
        untrusted_types,
    )


def _write_skops(objects: list[object], path: Path) -> list[str]:
    """Save `objects`, and return the names of the types that skops does not trust by default."""
    skops = import_module("skops.io")
    try:
        skops.dump(objects, path, compression=ZIP_DEFLATED)
    except (TypeError, skops.exceptions.UnsupportedTypeException) as error:
        raise UserError(f"skops cannot save this learner or decoder: {error}") from error
    return skops.get_untrusted_types(file=path)


def _find_distributions(type_names: list[str]) -> list[str]:
    distributions = packages_distributions()
    return [
        package for name in type_names for package in distributions.get(name.partition(".")[0], ())
    ]


def _read_runtime_sources() -> tuple[str, dict[str, bytes]]:
    """Return a package name and its files. The name has their hash, so versions can coexist."""
    root = Path(runtime.__file__).parent
    sources = {
        path.relative_to(root).as_posix(): path.read_bytes() for path in sorted(root.rglob("*.py"))
    }
    name = f"bench_runtime_{hashlib.sha256(b''.join(sources.values())).hexdigest()[:12]}"
    return name, {f"{name}/{file}": source for file, source in sources.items()}
