"""A `Store` that writes to MLflow's SQLite database with SQL, without importing MLflow.

MLflow's client takes seconds to import, and several transactions per run. Here a batch of runs is
one transaction, so a killed process leaves no incomplete run. A test compares the rows with those
that the client writes.
"""

import shutil
import sqlite3
import time
import uuid
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Self

from bench.tracking.files import write_artifacts
from bench.tracking.relocation import relocate_artifacts, uri_to_path
from bench.tracking.store import MADE_BY, REPLACED_TAG, Artifacts, Experiment, LoggedRun, NewRun
from bench.tracking.store_creation import create_store

# The revisions of MLflow's schema for which that test has passed.
SUPPORTED_REVISIONS = {"a8f7c2d654e9"}

_IS_MANAGED_SQL = f"""experiment_id IN (
    SELECT experiment_id FROM experiment_tags WHERE key = 'made_by' AND value = '{MADE_BY}')"""
_METRIC_COLUMNS = "run_uuid, key, value, step, timestamp, is_nan"


class EmbeddedStore:
    """A local SQLite database and its artifact directory. `Store` documents the methods."""

    def __init__(self, db: sqlite3.Connection, artifact_root: Path) -> None:
        self.db, self.artifact_root = db, artifact_root
        self.db.execute("PRAGMA cache_size = -64000")
        with self.db:
            experiment_ids = [experiment.id for experiment in self.list_experiments()]
            relocate_artifacts(self.db, artifact_root, experiment_ids)

    @classmethod
    def open(cls, path: Path) -> Self | None:
        """Open or create the database. Return None if its schema needs MLflow's client."""
        artifact_root = path.parent / "mlruns"
        create_store(path, artifact_root)
        db = sqlite3.connect(path, timeout=30, isolation_level="IMMEDIATE")
        if db.execute("SELECT 1 FROM sqlite_master WHERE name = 'alembic_version'").fetchone():
            revisions = db.execute("SELECT version_num FROM alembic_version").fetchall()
            if any(revision in SUPPORTED_REVISIONS for (revision,) in revisions):
                return cls(db, artifact_root)
        db.close()
        return None

    def list_experiments(self) -> list[Experiment]:
        return self._select_experiments(_IS_MANAGED_SQL)

    def find_experiment(self, name: str) -> Experiment | None:
        return next(iter(self._select_experiments("name = ?", name)), None)

    def create_experiment(self, name: str) -> str:
        with self.db:
            self.db.execute(
                """INSERT OR IGNORE INTO experiments (experiment_id, name, artifact_location,
                    lifecycle_stage, creation_time, last_update_time)
                SELECT number, :name, :root || number, 'active', :now, :now
                FROM (SELECT coalesce(max(experiment_id), 0) + 1 AS number FROM experiments)""",
                {"name": name, "root": f"{self.artifact_root.as_uri()}/", "now": _get_time_ms()},
            )
        query = "SELECT experiment_id FROM experiments WHERE name = ?"
        return str(self.db.execute(query, [name]).fetchone()[0])

    def restore_experiment(self, experiment_id: str) -> None:
        with self.db:
            values = {"id": experiment_id, "now": _get_time_ms()}
            # As in MLflow, a model that was deleted before its experiment stays deleted.
            self.db.execute(
                """UPDATE logged_models
                SET lifecycle_stage = 'active', last_updated_timestamp_ms = :now
                WHERE experiment_id = :id AND lifecycle_stage = 'deleted'
                AND last_updated_timestamp_ms >= (
                    SELECT last_update_time FROM experiments WHERE experiment_id = :id)""",
                values,
            )
            self.db.execute(
                """UPDATE experiments SET lifecycle_stage = 'active', last_update_time = :now
                WHERE experiment_id = :id""",
                values,
            )
            self.db.execute(
                """UPDATE runs SET lifecycle_stage = 'active', deleted_time = NULL
                WHERE experiment_id = ?
                AND run_uuid NOT IN (SELECT run_uuid FROM tags WHERE key = ?)""",
                [experiment_id, REPLACED_TAG],
            )

    def set_experiment_tags(self, experiment_id: str, tags: Mapping[str, str]) -> None:
        with self.db:
            rows = [(experiment_id, *tag) for tag in tags.items()]
            self._upsert_rows("experiment_tags", "experiment_id, key, value", rows)

    def list_runs(
        self,
        experiment_id: str,
        cells: Collection[str] | None = None,
        include_deleted: bool = False,
    ) -> list[LoggedRun]:
        query = """SELECT run_uuid, status, artifact_uri, lifecycle_stage, key, value
            FROM runs JOIN tags USING (run_uuid)
            WHERE experiment_id = ? AND (lifecycle_stage = 'active' OR ?)
            AND key IN ('cell', 'status', 'finished', 'report', 'manifest', ?)"""
        rows = self.db.execute(query, [experiment_id, include_deleted, REPLACED_TAG])
        tags_by_run: dict[tuple[str, str, str, str], dict[str, str]] = defaultdict(dict)
        for *run_fields, key, value in rows:
            tags_by_run[tuple(run_fields)][key] = value
        return [
            _to_logged_run(*run_fields, tags)
            for run_fields, tags in tags_by_run.items()
            if "cell" in tags and (cells is None or tags["cell"] in cells)
        ]

    def add_runs(self, experiment_id: str, runs: Sequence[NewRun]) -> None:
        # SQLite indexes rows much faster when they arrive in the order of their ids.
        runs_by_id = dict(zip(sorted(uuid.uuid4().hex for _ in runs), runs, strict=True))
        for run_id, run in runs_by_id.items():
            write_artifacts(run.artifacts, self._build_artifact_path(experiment_id, run_id))
        with self.db:
            for run_id, run in runs_by_id.items():
                self._insert_run(experiment_id, run_id, run)

    def update_run(self, run_id: str, artifacts: Artifacts, tags: Mapping[str, str]) -> None:
        write_artifacts(artifacts, self._read_artifact_path(run_id))
        with self.db:
            self._set_run_values("tags", run_id, tags)

    def delete_runs(self, run_ids: Sequence[str]) -> None:
        query = "UPDATE runs SET lifecycle_stage = 'deleted', deleted_time = ? WHERE run_uuid = ?"
        with self.db:
            for run_id in run_ids:
                self._set_run_values("tags", run_id, {REPLACED_TAG: "true"})
                self.db.execute(query, [_get_time_ms(), run_id])

    def restore_runs(self, runs: Sequence[LoggedRun]) -> None:
        query = "UPDATE runs SET lifecycle_stage = 'active', deleted_time = NULL WHERE run_uuid = ?"
        with self.db:
            for run in runs:
                self.db.execute(query, [run.id])
                self.db.execute(
                    "DELETE FROM tags WHERE run_uuid = ? AND key = ?", [run.id, REPLACED_TAG]
                )

    def download_artifacts(self, run_id: str, names: Collection[str], directory: Path) -> None:
        for path in self._read_artifact_path(run_id).iterdir():
            if path.name in names:
                (shutil.copytree if path.is_dir() else shutil.copyfile)(path, directory / path.name)

    def close(self) -> None:
        self.db.close()

    def _select_experiments(self, condition: str, *values: str) -> list[Experiment]:
        query = f"SELECT experiment_id, name, lifecycle_stage FROM experiments WHERE {condition}"
        tag_query = "SELECT key, value FROM experiment_tags WHERE experiment_id = ?"
        return [
            Experiment(str(id_), name, dict(self.db.execute(tag_query, [id_])), stage == "active")
            for id_, name, stage in self.db.execute(query, values).fetchall()
        ]

    def _insert_run(self, experiment_id: str, run_id: str, run: NewRun) -> None:
        artifact_uri = self._build_artifact_path(experiment_id, run_id).as_uri()
        self.db.execute(
            """INSERT INTO runs (run_uuid, experiment_id, name, status, start_time, end_time,
                artifact_uri, lifecycle_stage, user_id, source_type, source_name,
                entry_point_name, source_version)
            VALUES (?, ?, ?, ?, ?, ?, ?, 'active', 'unknown', 'UNKNOWN', '', '', '')""",
            [run_id, experiment_id, run.name, run.status, run.start_ms, run.end_ms, artifact_uri],
        )
        self._set_run_values("tags", run_id, run.tags | {"mlflow.runName": run.name})
        self._set_run_values("params", run_id, run.params)
        metrics = [(run_id, *metric, run.end_ms, False) for metric in run.metrics]
        latest_by_key = {row[1]: row for row in metrics}
        self._upsert_rows("metrics", _METRIC_COLUMNS, metrics)
        self._upsert_rows("latest_metrics", _METRIC_COLUMNS, latest_by_key.values())

    def _read_artifact_path(self, run_id: str) -> Path:
        query = "SELECT artifact_uri FROM runs WHERE run_uuid = ?"
        return uri_to_path(self.db.execute(query, [run_id]).fetchone()[0])

    def _build_artifact_path(self, experiment_id: str, run_id: str) -> Path:
        return self.artifact_root / f"{experiment_id}/{run_id}/artifacts"

    def _set_run_values(self, table: str, run_id: str, values: Mapping[str, str]) -> None:
        rows = [(run_id, *item) for item in values.items()]
        self._upsert_rows(table, "run_uuid, key, value", rows)

    def _upsert_rows(self, table: str, columns: str, rows: Iterable[Sequence[object]]) -> None:
        placeholders = ", ".join("?" for _ in columns.split(","))
        query = f"INSERT OR REPLACE INTO {table} ({columns}) VALUES ({placeholders})"
        self.db.executemany(query, rows)


def _to_logged_run(
    run_id: str, status: str, artifact_uri: str, lifecycle_stage: str, tags: dict[str, str]
) -> LoggedRun:
    is_local = artifact_uri.startswith(("file:", "/"))
    has_artifacts = not is_local or uri_to_path(artifact_uri).is_dir()
    return LoggedRun(
        run_id,
        tags,
        is_complete=status != "RUNNING" and has_artifacts,
        is_downloadable=is_local,
        is_active=lifecycle_stage == "active",
    )


def _get_time_ms() -> int:
    return int(1000 * time.time())
