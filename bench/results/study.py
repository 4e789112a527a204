"""Read and write the directory of a study: its records, manifest and summary."""

import logging
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Self

from filelock import FileLock

from bench.results.active_records import select_active_records, select_latest_entries
from bench.results.manifest import Manifest, PlannedCell, RaceLog
from bench.results.record import Record
from bench.results.storage import (
    DamagedRecordError,
    get_array_paths,
    parse_record,
    serialize_record,
)
from bench.utils.errors import UserError
from bench.utils.files import translate_write_errors, write_atomically

_VALID_NAME = re.compile(r'(?![. ])[^/\\:*?"<>|\x00-\x1f]{1,80}(?<![. ])')
_MIN_ORPHAN_AGE_S = 60  # a newer file may belong to a record that another process is writing

type _FileSignature = tuple[int, int, int]  # inode, modification time and size


@dataclass(frozen=True)
class Study:
    """The stored results of the runs that share one `study` name.

    The directory is `root/results/name`. Its `cells/` holds the current records and all array
    files, and its `outdated/` the records that were superseded. Creating an instance does not
    access the file system.

    Parameters
    ----------
    name : str
        The `study` key of `bench run`. It must be a valid directory name of up to 80 characters.
    root : Path, default=Path()
        The directory in which `bench run` was called.

    Raises
    ------
    UserError
        If `name` is not a valid directory name.

    Examples
    --------
    After ``bench run study=demo dataset=iris strategy=ovo,ovr cv.folds=2``:

    >>> study = Study("demo")
    >>> sorted(record.spec.strategy.name for record in study.records())
    ['ovo', 'ovr']
    >>> study.missing()
    []
    >>> study.report_folder.as_posix()
    'reports/demo'
    """

    name: str
    root: Path = Path()
    _record_cache: dict[Path, tuple[_FileSignature, Record]] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    def __post_init__(self) -> None:
        if not _VALID_NAME.fullmatch(self.name):
            raise UserError(
                f"study={self.name!r} is not a valid directory name. Use up to 80 characters, "
                'none of / \\ : * ? " < > |, and no dot or space at either end.'
            )

    @classmethod
    def find_all(cls, root: Path = Path()) -> list[Self]:
        """Find the studies under `root/results`, sorted by name."""
        names = sorted(directory.parent.name for directory in root.glob("results/*/cells"))
        return [cls(name, root) for name in names if _VALID_NAME.fullmatch(name)]

    @property
    def directory(self) -> Path:
        return self.root / "results" / self.name

    @property
    def summary_path(self) -> Path:
        return self.directory / "summary.csv"

    @property
    def manifest_path(self) -> Path:
        return self.directory / "study.json"

    @property
    def report_folder(self) -> Path:
        """The directory to which `bench report` writes the report of this study."""
        return self.root / "reports" / self.name

    def get_record_path(self, cell: str) -> Path:
        """Get the path of the current record of the cell with the key `cell`."""
        return self.directory / "cells" / f"{cell}.json"

    def get_record_files(self, record: Record) -> list[Path]:
        """Get the JSON file and the array files of a record that was read from this study."""
        return [self.get_record_path(record.cell), *get_array_paths(record)]

    def records(self) -> list[Record]:
        """Load the current record of each cell, whatever its status.

        Superseded records are excluded, even if they were copied into `cells/` from elsewhere.
        A damaged file is skipped with a warning.

        Returns
        -------
        list of Record
            Sorted by cell key. Empty if the study does not exist.

        Raises
        ------
        UserError
            If a record has a newer format than this release reads.

        Examples
        --------
        >>> [record.status for record in Study("demo").records()]
        ['ok', 'ok']
        """
        records, damaged_paths = self.read_records()
        for path in damaged_paths:
            logging.getLogger("bench").warning("%s is damaged, and is left out.", path)
        return select_active_records(records, self.manifest().planned)

    def missing(self) -> list[PlannedCell]:
        """List the cells that were planned and have no record, as after an interrupt.

        Returns
        -------
        list of PlannedCell
            Each has a readable `label`, and the `command` that planned it.

        Examples
        --------
        >>> [cell.label for cell in Study("demo").missing()]
        []
        """
        records = self.read_records()[0]
        finished_cells = {record.cell for record in records}
        entries = [*map(PlannedCell.from_record, records), *self.manifest().planned]
        latest_by_cell = {entry.cell: entry for entry in select_latest_entries(entries)}
        return [entry for cell, entry in latest_by_cell.items() if cell not in finished_cells]

    def manifest(self) -> Manifest:
        """Load the question, metric, limits, planned cells and race logs of the study.

        Returns
        -------
        Manifest
            Derived from the records if `study.json` is missing or damaged.

        Examples
        --------
        >>> Study("demo").manifest().metric
        'balanced_accuracy'
        """
        try:
            return Manifest.from_json(self.manifest_path.read_bytes())
        except FileNotFoundError:
            pass
        except ValueError, TypeError, KeyError, AttributeError:
            logging.getLogger("bench").warning("%s is damaged, and is ignored.", self.manifest_path)
        return Manifest.from_records(self.read_records()[0])

    def save_manifest(self, manifest: Manifest) -> None:
        write_atomically(self.manifest_path, manifest.to_json())

    def log_race(self, log: RaceLog) -> None:
        """Store `log` in the manifest, replacing the earlier log with the same key."""
        with self.lock("records"):
            manifest = self.manifest()
            other_logs = [race for race in manifest.races if race.key != log.key]
            self.save_manifest(replace(manifest, races=[*other_logs, log]))

    def read_records(
        self, subdirectory: Literal["cells", "outdated"] = "cells"
    ) -> tuple[list[Record], list[Path]]:
        """Read every record file in `subdirectory`, including superseded ones.

        An unchanged file is parsed once per instance.

        Returns
        -------
        records : list of Record
        damaged_paths : list of Path
            The files that hold no valid record.
        """
        records, damaged_paths = [], []
        for path in sorted(self.directory.glob(f"{subdirectory}/[!.]*.json")):
            try:
                records.append(self._load_record(path))
            except DamagedRecordError:
                damaged_paths.append(path)
            except FileNotFoundError:
                continue  # a concurrent sweep has archived it
        return records, damaged_paths

    def _load_record(self, path: Path) -> Record:
        signature = _get_file_signature(path)
        if path not in self._record_cache or self._record_cache[path][0] != signature:
            record = parse_record(path.read_bytes(), self.directory / "cells", path)
            if record.cell != path.stem:
                raise DamagedRecordError(
                    f"Invalid record {path}: cell={record.cell!r} differs from the file name."
                )
            self._record_cache[path] = signature, record
        return self._record_cache[path][1]

    def _load_reusable_record(self, path: Path) -> Record | None:
        with suppress(FileNotFoundError, DamagedRecordError):
            if (record := self._load_record(path)).is_reusable:
                return record
        return None

    def save_record(self, record: Record) -> None:
        """Write the files of `record` atomically.

        A reusable record of the same cell, which a concurrent sweep may have written, is replaced
        only by another reusable one.
        """
        if not record.is_reusable and self._load_reusable_record(self.get_record_path(record.cell)):
            return
        for name, content in serialize_record(record).items():
            path = self.directory / "cells" / name
            if path.suffix == ".json" or not path.exists() or path.read_bytes() != content:
                write_atomically(path, content, self.directory)
            else:
                path.touch()  # so that a concurrent `remove_orphan_files` keeps it

    def write_summary(self) -> list[Record]:
        """Write `summary.csv`, or delete it if there are no records. Return the records."""
        from bench.results.summary import build_summary, to_csv  # imports pandas

        # The lock makes the last of two concurrent writers see the records of both.
        with self.lock("outputs"):
            if records := self.records():
                write_atomically(self.summary_path, to_csv(build_summary(records)))
            else:
                self.summary_path.unlink(missing_ok=True)
        return records

    def archive_record(self, path: Path) -> None:
        """Move the record file at `path` to `outdated/`.

        As in `save_record`, a reusable record there is replaced only by another reusable one.
        """
        archive_path = self.directory / "outdated" / path.name
        with translate_write_errors(self.directory), suppress(FileNotFoundError):
            archive_path.parent.mkdir(exist_ok=True)
            if self._load_reusable_record(archive_path) and not self._load_reusable_record(path):
                path.unlink()
            else:
                path.replace(archive_path)

    def restore_record(self, cell: str) -> Record | None:
        """Move the archived record of `cell` back and return it, if there is a reusable one."""
        archive_path = self.directory / "outdated" / f"{cell}.json"
        with translate_write_errors(self.directory), suppress(FileNotFoundError):
            if record := self._load_reusable_record(archive_path):
                archive_path.replace(self.get_record_path(cell))
                return record
        return None

    def remove_orphan_files(self) -> None:
        """Remove the temporary files of killed processes, and arrays that no record references."""
        records = [*self.read_records()[0], *self.read_records("outdated")[0]]
        referenced_paths = {path for record in records for path in get_array_paths(record)}
        candidates = {*self.directory.glob(".*.tmp"), *self.directory.glob("cells/*.npz")}
        for path in candidates - referenced_paths:
            with suppress(OSError):
                if time.time() - path.stat().st_mtime > _MIN_ORPHAN_AGE_S:
                    path.unlink()

    @contextmanager
    def lock(self, purpose: str) -> Iterator[None]:
        """Hold the inter-process lock named `purpose`. It is released if its process dies."""
        lock = FileLock(self.directory / f".{purpose}.lock")
        with translate_write_errors(self.directory):
            self.directory.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()


def _get_file_signature(path: Path) -> _FileSignature:
    status = path.stat()
    return status.st_ino, status.st_mtime_ns, status.st_size
