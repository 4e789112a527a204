"""`bench sync`: publish the records that MLflow lacks, or download them from it."""

import argparse

from bench.api.sync import SyncResult, pull_studies, push_studies
from bench.tracking.store import format_store_uri, resolve_tracking_uri


def main(arguments: list[str]) -> int:
    description = "Publish the records that MLflow lacks, or fetch them from it."
    parser = argparse.ArgumentParser("bench sync", description=description)
    parser.add_argument("study", nargs="?", help="default: every study")
    parser.add_argument("--pull", action="store_true", help="fetch records into results/")
    parser.add_argument("--tracking-uri", help="default: MLFLOW_TRACKING_URI, else mlflow.db")
    options = parser.parse_args(arguments)
    uri = resolve_tracking_uri(options.tracking_uri)
    if options.pull:
        for result in pull_studies(options.study, uri):
            _print_result(result, "fetched", f"into {result.study.directory}")
    else:
        for result in push_studies(options.study, uri):
            _print_result(result, "published", f"to {format_store_uri(uri)}")
    return 0


def _print_result(result: SyncResult, action: str, destination: str) -> None:
    counts = f"{result.n_copied:,} of {result.n_records:,} records"
    print(f"{result.study.name}: {action} {counts} {destination}")
