"""`bench ui`: serve MLflow's UI for the runs of the working directory."""

import argparse
from contextlib import suppress

from bench.api.studies import get_modification_time
from bench.results.study import Study
from bench.tracking.store import format_store_uri, get_sqlite_path, resolve_tracking_uri
from bench.utils.errors import UserError


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser("bench ui", description="Serve MLflow's UI on 127.0.0.1.")
    parser.add_argument("--port", type=int, help="default: 5000, or any free one")
    parser.add_argument("--tracking-uri", help="default: MLFLOW_TRACKING_URI, else mlflow.db")
    options = parser.parse_args(arguments)
    uri = resolve_tracking_uri(options.tracking_uri)
    if uri.startswith(("http", "databricks")):
        print(f"The runs are on a server with a UI of its own: {format_store_uri(uri)}")
        return 0
    with suppress(KeyboardInterrupt):
        _serve_studies(uri, options.port)
    return 0


def _serve_studies(uri: str, port: int | None) -> None:
    """Serve until interrupted, and print links to the pages of the study that ran last."""
    from bench.tracking.synchronizer import push_study
    from bench.tracking.ui import get_study_pages, serve_ui

    studies = sorted(Study.find_all(), key=get_modification_time)
    if not studies and (database_path := get_sqlite_path(uri)) and not database_path.exists():
        raise UserError(
            "This directory has no runs yet. Start with `bench run experiment=quickstart`."
        )
    print("Starting MLflow's UI ...", flush=True)
    for study in studies:  # results/ may have been copied here without its store
        push_study(study, uri)
    pages = get_study_pages(uri, studies[-1]) if studies else {"Open": ""}

    def print_links(url: str) -> None:
        for name, page in pages.items():
            print(f"{name} {url}{page}")
        print("Ctrl-C stops it.", flush=True)

    serve_ui(uri, port, print_links)
