"""Copy records between the working directory and an MLflow store.

MLflow is imported on the first call, as the import is slow.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from bench.results.study import Study
from bench.tracking.store import format_store_uri
from bench.utils.errors import UserError
from bench.utils.formatting import format_list


@dataclass(frozen=True)
class SyncResult:
    """How many of the `n_records` active records of `study` were copied."""

    study: Study
    n_copied: int
    n_records: int


def push_studies(name: str | None, uri: str) -> Iterator[SyncResult]:
    """Publish the records that the store at `uri` lacks, and yield a result after each study.

    With `name=None`, publish every study of the working directory.
    """
    from bench.tracking.synchronizer import push_study

    studies = [study for study in Study.find_all() if name in (None, study.name)]
    if not studies:
        names = format_list((study.name for study in Study.find_all()), 30)
        hint = f"Choose from: {names}." if names else "Change to the directory of `bench run`."
        raise UserError(f"results/ has no study{f' named {name!r}' if name else ''}. {hint}")
    for study in studies:
        yield SyncResult(study, push_study(study, uri), len(study.records()))


def pull_studies(name: str | None, uri: str) -> Iterator[SyncResult]:
    """Download the records that the working directory lacks, and yield a result after each study.

    With `name=None`, download every study of the store at `uri`.
    """
    from bench.tracking.synchronizer import list_remote_studies, pull_study

    remote_names = list_remote_studies(uri)
    if not remote_names or (name and name not in remote_names):
        names = format_list(remote_names, 30)
        hint = f"Choose from: {names}." if remote_names else "Name a server with --tracking-uri."
        qualifier = f" named {name!r}" if name else ""
        raise UserError(f"MLflow at {format_store_uri(uri)} has no study{qualifier}. {hint}")
    for study in map(Study, [name] if name else remote_names):
        yield SyncResult(study, pull_study(study, uri), len(study.write_summary()))
