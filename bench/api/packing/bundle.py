"""Collect the files of a bundle: records, configs, user modules, requirements and a README."""

import csv
import io
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import yaml

from bench.api.packing.environment import WHEEL_NAME, build_wheel, collect_pinned_versions
from bench.api.packing.sanitization import Sanitizer, check_source
from bench.results.record import Record
from bench.results.storage import serialize_record
from bench.results.study import Study
from bench.results.summary import build_summary, to_csv
from bench.spec.decision import CostMatrix
from bench.spec.redaction import has_references
from bench.utils import plugins
from bench.utils.config_groups import BUILT_IN_ROOT, CONFIG_GROUPS
from bench.utils.errors import UserError
from bench.utils.formatting import format_count, format_list
from bench.utils.redaction import ENV_REFERENCE, is_secret_key

INSTALL_COMMAND = "pip install -r requirements.txt"


@dataclass(frozen=True)
class Bundle:
    """A study in portable form.

    Attributes
    ----------
    files : dict
        The content of each file, by its path in the bundle.
    n_cells : int
    command : str
        The command that reproduces the scores in the unpacked bundle.
    notes : list of str
        What the recipient must know or supply, such as data files and environment variables.
    """

    files: dict[str, bytes]
    n_cells: int
    command: str
    notes: list[str]


def build_bundle(
    study: Study, include_data: bool = False, extra_files: Sequence[str] = ()
) -> Bundle:
    """Collect what a rerun of `study` needs, without secrets or absolute paths.

    Parameters
    ----------
    study : Study
    include_data : bool, default=False
        Whether to add the data files.
    extra_files : sequence of str, default=()
        Files that no config names, such as those that a custom loader opens.

    Returns
    -------
    Bundle
    """
    records = study.records()
    if not records:
        raise UserError(f"{study.name} has no records to pack.")
    if include_data:
        records = list(map(_resolve_data_path, records))
    data_files = sorted({file for r in records for file in _iter_data_files(r)} - {*extra_files})
    code_files = {path for r in records if (path := r.spec.strategy.path) and Path(path).is_file()}
    input_files = [*extra_files, *code_files, *(data_files if include_data else ())]
    sanitizer, modules = Sanitizer([*data_files, *input_files]), _collect_modules(records)
    sanitized = [sanitizer.sanitize_record(record) for record in records]

    files = _serialize_results(study, sanitized, sanitizer) | modules
    files |= _build_environment_files(records, modules)
    for name, text in _collect_configs(records).items():
        files[name] = sanitizer.redact_yaml(name, text).encode()
    cost_matrices = {record.spec.decision.costs for record in records}
    files |= {costs.name: _format_costs_csv(costs) for costs in cost_matrices if costs}
    files |= {sanitizer.bundle_paths[file]: _read_file(file) for file in input_files}

    notes = _format_notes(study, sanitized)
    if data_paths := sorted({sanitizer.bundle_paths[file] for file in data_files}):
        location = "in" if include_data else "left out. Put it at"
        notes.insert(0, f"The data is {location} {format_list(data_paths, 100, ' and ')}.")
    bundle = Bundle(files, len(records), f"bench rerun {shlex.quote(study.name)}", notes)
    readme = _format_readme(study, sanitized, bundle)
    return replace(bundle, files={"README.md": readme.encode()} | files)


def _resolve_data_path(record: Record) -> Record:
    """Replace the environment references in `dataset.path` with their values."""
    if not has_references(record.spec.dataset.path):
        return record
    path = record.spec.resolve_references("dataset").dataset.path
    dataset = record.config["dataset"] | {"path": path}
    return record.with_config(record.config | {"dataset": dataset})


def _iter_data_files(record: Record) -> Iterator[str]:
    """Yield `dataset.path`, and each parameter of a custom loader that names a file."""
    if record.spec.dataset.path and not has_references(record.spec.dataset.path):
        yield str(record.spec.dataset.path)
    for value in _iter_public_values(record.spec.dataset.loader):
        with suppress(OSError, ValueError, RuntimeError):  # a string that is not a valid path
            if isinstance(value, str) and Path(value).expanduser().is_file():
                yield value


def _iter_public_values(node: object) -> Iterator[object]:
    """Yield the scalars of a config node, except under secret keys, whose files are not data."""
    if isinstance(node, Mapping):
        node = [value for key, value in node.items() if not is_secret_key(key)]
    if isinstance(node, list):
        for child in node:
            yield from _iter_public_values(child)
    else:
        yield node


def _read_file(file: str) -> bytes:
    try:
        return Path(file).expanduser().read_bytes()
    except OSError as error:
        raise UserError(f"Cannot read {file}: {error.strerror}.") from error


def _serialize_results(
    study: Study, records: Sequence[Record], sanitizer: Sanitizer
) -> dict[str, bytes]:
    manifest = study.manifest()
    question = manifest.question.text and sanitizer.sanitize_text(manifest.question.text)
    manifest = replace(manifest, planned=(), question=replace(manifest.question, text=question))
    files = {
        study.manifest_path.name: manifest.to_json().encode(),
        study.summary_path.name: to_csv(build_summary(records)).encode(),
    }
    for record in records:
        files |= {f"cells/{name}": content for name, content in serialize_record(record).items()}
    return {f"results/{study.name}/{name}": content for name, content in files.items()}


def _collect_targets(records: Sequence[Record]) -> set[str]:
    """Collect the dotted names of all code that the records' configs refer to."""
    return {
        target
        for record in records
        for target in (*record.spec.iter_targets(), *plugins.iter_targets(record.config))
    }


def _collect_modules(records: Sequence[Record]) -> dict[str, bytes]:
    """Collect the user's source files, which must be unchanged since the cells ran."""
    sources = plugins.collect_user_sources(_collect_targets(records))
    recorded_hashes = {pair for record in records for pair in record.made.code.items()}
    for file, recorded_hash in sorted(recorded_hashes):
        if file.endswith(".py") and plugins.hash_source(sources.get(file, b"")) != recorded_hash:
            state = "has changed" if file in sources else "has been removed"
            raise UserError(
                f"{file} {state} since some cells ran, so a bundle would not reproduce their "
                "scores. Run them again, or restore the file."
            )
    for file, source in sources.items():
        check_source(file, source)
    return sources


def _build_environment_files(
    records: Sequence[Record], modules: Mapping[str, bytes]
) -> dict[str, bytes]:
    """Build requirements.txt and the wheel. Recorded versions override installed ones."""
    imports = {name for source in modules.values() for name in plugins.iter_imports(source)}
    top_level_modules = {name.partition(".")[0] for name in _collect_targets(records) | imports}
    versions = collect_pinned_versions(top_level_modules)
    recorded = max(records, key=lambda record: record.finished).made.versions
    versions |= {name: version for name, version in recorded.items() if name in versions}
    lines = [f"# Python {recorded['python']}", f"./{WHEEL_NAME}", *map("==".join, versions.items())]
    return {"requirements.txt": "\n".join([*lines, ""]).encode(), WHEEL_NAME: build_wheel()}


def _collect_configs(records: Sequence[Record]) -> dict[str, str]:
    """Read the option and experiment files of the cells, and the files in their defaults lists."""
    pending = [
        f"conf/{group}/{record.config[group]['name']}"
        for record in records
        for group in CONFIG_GROUPS
        if group in record.config
    ]
    for command in {record.made.command for record in records}:
        for names in re.findall(r"\bexperiment=([\w.,-]+)", command):
            pending += [f"experiments/{name}" for name in names.split(",")]
    configs: dict[str, str] = {}
    while pending:
        name = f"{pending.pop().removesuffix('.yaml')}.yaml"
        path = next(filter(Path.is_file, (Path(name), BUILT_IN_ROOT / name)), None)
        if path and name not in configs and ".." not in name:
            configs[name] = path.read_text(encoding="utf-8-sig")
            pending += _iter_defaults(name, configs[name])
    return configs


def _iter_defaults(name: str, text: str) -> Iterator[str]:
    """Yield the path of each entry in the defaults list of the config file `name`."""
    try:
        entries = (yaml.safe_load(text) or {}).get("defaults", ())
    except yaml.YAMLError as error:
        raise UserError(f"Cannot read {name}: {error}") from error
    for entry in entries:
        if isinstance(entry, str):
            yield f"conf{entry}" if entry.startswith("/") else f"{name.rpartition('/')[0]}/{entry}"
        else:
            for group, option in entry.items():  # as in `override /dataset: iris`
                yield f"conf/{group.split()[-1].strip('/')}/{option}"


def _format_costs_csv(costs: CostMatrix) -> bytes:
    text = io.StringIO()
    rows: list[list[object]] = [["true", *costs.classes]]
    rows += [[label, *row] for label, row in zip(costs.classes, costs.matrix, strict=True)]
    if costs.review:
        rows = [[*row, value] for row, value in zip(rows, ("review", *costs.review), strict=True)]
    csv.writer(text).writerows(rows)
    return text.getvalue().encode()


def _format_notes(study: Study, records: Sequence[Record]) -> list[str]:
    notes = []
    if names := sorted({name for r in records for name in ENV_REFERENCE.findall(repr(r.config))}):
        notes.append(f"Set these environment variables, which are not packed: {', '.join(names)}.")
    if any(record.format == 1 for record in records):
        notes.append("An earlier release made some records, and may have scored otherwise.")
    if missing := study.missing():
        count = format_count(len(missing), "cell")
        notes.append(f"The study lacks {count} of those that were planned.")
    return notes


def _format_readme(study: Study, records: Sequence[Record], bundle: Bundle) -> str:
    by_time = sorted(records, key=lambda record: record.finished)
    commands = dict.fromkeys(record.made.command for record in by_time)
    paragraphs = [
        f"# The study {study.name}",
        f"It has {format_count(bundle.n_cells, 'cell')}, whose scores are in "
        f"`results/{study.name}/summary.csv`. This fits them again and compares the answers, in a "
        f"fresh environment of Python {by_time[-1].made.versions['python']}:",
        f"    {INSTALL_COMMAND}\n    {bundle.command}",
        *bundle.notes,
        "`bench rerun` runs the code that the study names, so use it only if you trust the sender.",
        f"`bench report {shlex.quote(study.name)}` writes the report from the records alone. "
        "They came from:",
        "\n".join(f"    {command}" for command in commands),
    ]
    return "\n\n".join(paragraphs) + "\n"
