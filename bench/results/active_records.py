"""Decide which records of a study are current, and which have been superseded.

Records never change, so a study accumulates the results of edited configs and of earlier contents
of a data file. Each record and each planned cell gives a timestamped `PlannedCell` entry, and a
later entry supersedes an earlier one with the same slot or the same data source.
"""

from collections.abc import Iterable, Sequence

from bench.results.manifest import PlannedCell
from bench.results.record import Record


def select_active_records(
    records: Iterable[Record], planned: Sequence[PlannedCell] = ()
) -> list[Record]:
    """Select the records of one study that no later record or planned cell supersedes.

    Parameters
    ----------
    records : iterable of Record
    planned : sequence of PlannedCell
        The entries of the study's manifest.

    Returns
    -------
    list of Record
        Each with the latest name and path of its dataset. An ensemble is included only if all of
        its members are.
    """
    records = deduplicate_records(records)
    entries = select_latest_entries([*map(PlannedCell.from_record, records), *planned])
    entry_by_cell = {entry.cell: entry for entry in entries}
    active = [
        _update_dataset_location(record, entry_by_cell[record.cell])
        for record in records
        if record.cell in entry_by_cell
    ]
    scored_cells = {record.cell for record in active if record.status == "ok"}
    return [record for record in active if scored_cells.issuperset(record.members)]


def select_latest_entries(entries: Iterable[PlannedCell]) -> list[PlannedCell]:
    """Select the most recent entry of each slot, excluding outdated dataset fingerprints.

    The result is sorted by timestamp.
    """
    entries = _exclude_superseded_read_options(sorted(entries, key=lambda entry: entry.timestamp))
    # In each of these dicts, the latest entry overwrites the earlier ones.
    latest_by_slot = {entry.slot: entry for entry in entries}
    fingerprint_by_source = {entry.source_hash: entry.fingerprint for entry in entries}
    last_use_by_source = {entry.source_hash: entry.timestamp for entry in entries}
    source_by_cell = {entry.cell: entry.source_hash for entry in entries}
    # Editing a dataset's YAML file changes its source hash, so only a slot links old and new data.
    for entry in entries:
        successor = latest_by_slot[entry.slot]
        if (
            successor.fingerprint != entry.fingerprint
            and successor.timestamp > last_use_by_source[entry.source_hash]
        ):
            fingerprint_by_source[entry.source_hash] = successor.fingerprint
    return [
        entry
        for entry in entries
        if latest_by_slot[entry.slot] is entry
        and fingerprint_by_source[source_by_cell[entry.cell]] == entry.fingerprint
    ]


def _exclude_superseded_read_options(entries: Sequence[PlannedCell]) -> list[PlannedCell]:
    """For each data file, keep only the read options that the last command on that file used.

    Only a manifest entry, which has a `label`, supersedes read options. Entries from earlier
    releases have no `file_hash`, so the studies that they wrote keep all their records.
    """
    last_by_file = {entry.file_hash: entry for entry in entries if entry.file_hash and entry.label}
    current_options = {
        (entry.file_hash, entry.read_options_hash)
        for entry in entries
        if (last := last_by_file.get(entry.file_hash)) is None
        or entry.command == last.command
        or entry.timestamp > last.timestamp
    }
    current_entries = [
        entry for entry in entries if (entry.file_hash, entry.read_options_hash) in current_options
    ]
    superseded_cells = {entry.cell for entry in entries if entry.file_hash}
    superseded_cells -= {entry.cell for entry in current_entries if entry.file_hash}
    return [entry for entry in current_entries if entry.cell not in superseded_cells]


def deduplicate_records(records: Iterable[Record]) -> list[Record]:
    """Keep one record per cell key, preferring a reusable one, and then the most recent.

    `records` may come from several studies. Cells stay in the order of their first occurrence.
    """
    records = list(records)
    worst_first = sorted(records, key=lambda record: (record.is_reusable, record.finished))
    best_by_cell = {record.cell: record for record in worst_first}
    return [best_by_cell[cell] for cell in dict.fromkeys(record.cell for record in records)]


def _update_dataset_location(record: Record, entry: PlannedCell) -> Record:
    """Give `record` the dataset name and path of `entry`, as the data file may have moved."""
    if (entry.dataset, entry.path) == (record.data.name, record.spec.dataset.path):
        return record
    config = record.config | {"dataset": record.config["dataset"] | {"path": entry.path}}
    return record.with_config(config).with_data(name=entry.dataset)
