"""The interface of an MLflow tracking store, and the handling of its URI."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol
from urllib.parse import unquote

from bench.utils.redaction import strip_url_credentials

MADE_BY = "multiclass-bench"  # the value of the tag `made_by` on the experiments that we manage
REPLACED_TAG = "replaced"  # marks a run that we deleted: if it is active, a user restored it

type Artifacts = Mapping[str, Path | bytes]  # a file or its content, by its path within a run


@dataclass(frozen=True)
class Experiment:
    """An MLflow experiment. One that is not active has been deleted, and can be restored."""

    id: str
    name: str
    tags: Mapping[str, str] = field(default_factory=dict)
    is_active: bool = True

    @property
    def study_name(self) -> str:
        """The name that the experiment was created for, even if a user has renamed it."""
        return self.tags.get("study", self.name)


@dataclass(frozen=True)
class NewRun:
    """A run to be logged. Its tag `cell` identifies it within its experiment."""

    name: str
    tags: dict[str, str]
    artifacts: Artifacts
    end_ms: int  # since the Unix epoch
    duration_ms: int = 0
    status: str = "FINISHED"
    params: dict[str, str] = field(default_factory=dict)
    metrics: list[tuple[str, float, int]] = field(default_factory=list)  # key, value, step

    @property
    def start_ms(self) -> int:
        return self.end_ms - self.duration_ms


@dataclass(frozen=True)
class LoggedRun:
    """A run in the store.

    Attributes
    ----------
    id : str
    tags : mapping of str to str
    is_complete : bool
        False if logging was interrupted, or the run's artifact directory is missing.
    is_downloadable : bool
        False if only a tracking server can resolve the location of its artifacts.
    is_active : bool
        False if it has been deleted.
    """

    id: str
    tags: Mapping[str, str]
    is_complete: bool
    is_downloadable: bool = True
    is_active: bool = True


class Store(Protocol):
    """The operations that `EmbeddedStore` and `RemoteStore` implement."""

    def list_experiments(self) -> list[Experiment]:
        """List the experiments that are tagged `MADE_BY`, including deleted ones."""

    def find_experiment(self, name: str) -> Experiment | None:
        """Find an experiment by its current name, whoever created it."""

    def create_experiment(self, name: str) -> str:
        """Create an experiment, and return its id."""

    def restore_experiment(self, experiment_id: str) -> None:
        """Restore a deleted experiment, its logged models, and its runs without `REPLACED_TAG`."""

    def set_experiment_tags(self, experiment_id: str, tags: Mapping[str, str]) -> None: ...

    def list_runs(
        self,
        experiment_id: str,
        cells: Collection[str] | None = None,
        include_deleted: bool = False,
    ) -> list[LoggedRun]:
        """List the runs that have a `cell` tag: at least those of `cells`, or else all."""

    def add_runs(self, experiment_id: str, runs: Sequence[NewRun]) -> None: ...

    def update_run(self, run_id: str, artifacts: Artifacts, tags: Mapping[str, str]) -> None:
        """Add or overwrite artifacts of a run, and then its tags."""

    def delete_runs(self, run_ids: Sequence[str]) -> None:
        """Set `REPLACED_TAG` on the runs, and mark them as deleted."""

    def restore_runs(self, runs: Sequence[LoggedRun]) -> None:
        """Restore deleted runs, and remove their `REPLACED_TAG`."""

    def download_artifacts(self, run_id: str, names: Collection[str], directory: Path) -> None:
        """Copy the run's top-level files and directories that are in `names` into `directory`."""

    def close(self) -> None: ...


def resolve_tracking_uri(uri: str | None = None) -> str:
    """Return `uri`, or else `MLFLOW_TRACKING_URI`, or else mlflow.db in the working directory."""
    return str(uri or os.environ.get("MLFLOW_TRACKING_URI") or "sqlite:///mlflow.db")


def get_sqlite_path(uri: str) -> Path | None:
    """Get the absolute path of an SQLite URI without a query string, or None for any other URI."""
    match = re.fullmatch(r"sqlite:///([^?:][^?]*)", uri)
    return Path(unquote(match[1])).resolve() if match else None


def make_uri_absolute(uri: str) -> str:
    """Prefix a relative SQLite URI's path with the working directory. Return others unchanged.

    Apply this to every URI that is passed to MLflow. It caches stores by URI for the life of the
    process, so after a change of directory a relative URI would still open the previous database.
    """
    match = re.fullmatch(r"sqlite:///(?!file:)([^?:].*)", uri)
    if match is None or Path(match[1]).is_absolute():
        return uri
    directory = Path.cwd().as_posix().replace("%", "%25").replace("?", "%3F")
    return f"sqlite:///{directory}/{match[1]}"


def format_store_uri(uri: str) -> str:
    """Format `uri` for a message: without credentials, and an SQLite URI as its path."""
    return strip_url_credentials(uri).removeprefix("sqlite:///")
