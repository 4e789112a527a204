"""Repair the absolute artifact paths in MLflow's database after its directory has been moved."""

import sqlite3
from collections.abc import Collection
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

# By table. `experiments` comes last, as its update depends on those of the others.
_URI_COLUMNS = {
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
    "experiments": "artifact_location",
}


def relocate_artifacts(
    db: sqlite3.Connection, artifact_root: Path, experiment_ids: Collection[str]
) -> None:
    """Point the `file:` URIs of these experiments at `artifact_root`, if their files are there.

    An experiment's own location is updated if one of its runs or models was, or if its previous
    directory no longer exists.
    """
    root, relocated_ids = f"{artifact_root.as_uri()}/", set()
    for table, column in _URI_COLUMNS.items():
        query = f"""SELECT rowid, {column} FROM {table}
            WHERE {column} GLOB 'file:*/mlruns/*' AND substr({column}, 1, length(:root)) != :root"""
        updates = []
        for row_id, uri in db.execute(query, {"root": root}).fetchall():
            relative_path = uri.rpartition("/mlruns/")[2]
            experiment_id = relative_path.partition("/")[0]
            if table == "experiments":
                has_moved = experiment_id in relocated_ids or not uri_to_path(uri).is_dir()
            else:
                has_moved = (artifact_root / relative_path).is_dir()
            if has_moved and experiment_id in experiment_ids:
                relocated_ids.add(experiment_id)
                updates.append((root + relative_path, row_id))
        if updates:
            db.executemany(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", updates)


def uri_to_path(uri: str) -> Path:
    """Convert a `file:` URI, or a plain path, to a `Path`."""
    return Path(url2pathname(urlparse(uri).path) if uri.startswith("file:") else uri)
