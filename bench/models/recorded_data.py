"""Restoring the data and verifying the code of a stored record, before its cell is refitted."""

from collections.abc import Iterable

from bench.data.dataset import Dataset
from bench.data.replay import RecordedDataset
from bench.data.sources import load_as_recorded
from bench.results.record import Record
from bench.utils import plugins
from bench.utils.errors import UserError
from bench.utils.formatting import format_list


def require_recorded_dataset(record: Record) -> Dataset:
    """Rebuild the dataset that `record` was scored on. Raise a UserError if it has changed."""
    if (dataset := load_recorded_dataset(record)) is None:
        raise UserError(
            f"{record.data.name} has changed since this cell was scored. Run the study again."
        )
    return dataset


def load_recorded_dataset(record: Record) -> Dataset | None:
    """Apply the schema, groups and time of `record` to its source, or return None if it changed."""
    info, arrays = record.data, record.predictions
    attributes = {
        "groups": arrays.groups,
        "groupings": info.groupings,
        "time": arrays.time,
        "timing": info.time,
        "baseline": arrays.baseline,
        "baseline_column": info.baseline,
    }
    recorded = RecordedDataset(
        record.format,
        info.fingerprint,
        info.target,
        info.classes,
        info.dropped,
        info.notes,
        info.schema,
        attributes,
        info.drop_codes,
        info.label_type,
    )
    spec = record.spec.resolve_references("dataset")
    return load_as_recorded(spec.dataset, spec.seed, recorded)


def get_member_records(record: Record, records: Iterable[Record]) -> list[Record]:
    """Look up an ensemble's members in `records`, in the order of `record.members`.

    For a record that is not an ensemble, return `[record]`.
    """
    records_by_key = {candidate.cell: candidate for candidate in records}
    if missing_keys := [cell for cell in record.members if cell not in records_by_key]:
        raise UserError(
            f"The records of the ensemble's cells {format_list(missing_keys)} are gone. "
            "Run the study again."
        )
    return [records_by_key[cell] for cell in record.members] or [record]


def check_source_unchanged(record: Record) -> None:
    """Raise a `UserError` if a user module that `record` depends on was edited after the run."""
    recorded_hashes = {
        name: source_hash for name, source_hash in record.made.code.items() if name.endswith(".py")
    }
    sources = plugins.collect_user_sources(record.spec.iter_targets()) if recorded_hashes else {}
    current_hashes = {file: plugins.hash_source(source) for file, source in sources.items()}
    if changed_files := [
        name
        for name, source_hash in recorded_hashes.items()
        if current_hashes.get(name) != source_hash
    ]:
        raise UserError(f"{changed_files[0]} has changed since this cell ran. Run the study again.")
