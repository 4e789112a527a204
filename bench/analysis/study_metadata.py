"""Collect the manifests of the studies from which a set of records was read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from bench.results.manifest import Manifest, PlannedCell, RaceLog
from bench.results.record import Record
from bench.results.study import Study
from bench.utils.formatting import format_count, format_list


@dataclass(frozen=True)
class StudyMetadata:
    """What a report needs from one or several studies, besides their records.

    Attributes
    ----------
    studies : sequence of Study
    study_by_cell : dict of str to Study
        The study that stores the record of each cell key.
    manifest : Manifest
        That of the study with the most recent record.
    missing : list of PlannedCell
        The planned cells that have no record in any of the studies.
    races : list of RaceLog
    """

    studies: Sequence[Study]
    study_by_cell: dict[str, Study]
    manifest: Manifest
    missing: list[PlannedCell]
    races: list[RaceLog]

    @classmethod
    def from_studies(cls, records: Sequence[Record], studies: Sequence[Study]) -> Self:
        """Read the metadata for `records`, which must not be empty. `studies` may be."""
        study_by_cell = {
            record.cell: study
            for study in studies
            for record in records
            if study.get_record_path(record.cell).exists()
        }
        latest_study = study_by_cell.get(max(records, key=lambda record: record.finished).cell)
        finished = {record.cell for record in records}
        return cls(
            studies,
            study_by_cell,
            latest_study.manifest() if latest_study else Manifest.from_records(records),
            [entry for study in studies for entry in study.missing() if entry.cell not in finished],
            [race for study in studies for race in study.manifest().races],
        )

    def format_incomplete_warning(self) -> str:
        """Format a warning that planned cells have no record, or return an empty string."""
        if not self.missing:
            return ""
        n_missing, n_planned = len(self.missing), len(self.missing) + len(self.study_by_cell)
        labels = [entry.label or entry.cell for entry in self.missing]
        return (
            f"{format_count(n_missing, 'cell is', 'cells are')} missing, of {n_planned:,} planned: "
            f"{format_list(labels, 3)}. The answer may change once the same `bench run` has "
            "finished."
        )
