"""Create an SQLite tracking store as a copy of an empty one that MLflow created."""

import os
import sqlite3
import tempfile
from contextlib import closing, suppress
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock

from bench.utils.errors import UserError
from bench.utils.files import write_atomically


def create_store(path: Path, artifact_root: Path) -> None:
    """Create the database unless it exists, atomically: MLflow cannot open a partial schema."""
    artifact_root.mkdir(parents=True, exist_ok=True)
    with FileLock(artifact_root / ".lock"):
        if path.exists() and path.stat().st_size:
            return
        with closing(sqlite3.connect(":memory:")) as db:
            db.deserialize(_load_empty_database())
            default_location = (artifact_root / "0").as_uri()
            db.execute("UPDATE experiments SET artifact_location = ?", [default_location])
            db.commit()
            # SQLite would replay the journal that a deleted database left behind.
            Path(f"{path}-journal").unlink(missing_ok=True)
            write_atomically(path, db.serialize(), artifact_root)


def _load_empty_database() -> bytes:
    """Load it from the user's cache, or have MLflow create it, which takes seconds."""
    cache_directory = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    cache_path = cache_directory / "multiclass-bench" / f"empty-mlflow-{version('mlflow')}.db"
    with suppress(OSError):
        return cache_path.read_bytes()
    from mlflow import MlflowClient

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        MlflowClient(f"sqlite:///{directory}/empty.db").search_experiments()
        content = Path(directory, "empty.db").read_bytes()
    with suppress(UserError):  # the home directory may be read-only
        write_atomically(cache_path, content)
    return content
