"""Serve MLflow's UI on the loopback interface."""

import json
import logging
import os
import socket
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from bench.results.study import Study
from bench.tracking.connection import open_store
from bench.tracking.experiments import find_study_experiment
from bench.tracking.reports import find_report_url
from bench.tracking.store import make_uri_absolute
from bench.tracking.view import format_view_url
from bench.utils.errors import UserError

if TYPE_CHECKING:
    from starlette.types import ASGIApp, Receive, Scope, Send

_HOST = "127.0.0.1"
_DEFAULT_PORT = 5000
# Defaults for MLflow's localStorage. Without them an experiment opens on an empty page for tracing
# language models, beside a chat panel, and charts show 100 runs.
_BROWSER_PREFERENCES = {
    "mlflow.workflowType_v1": "machine_learning",
    "mlflow.assistant.fab.autoOpenedOnFirstLoad_v1": True,
    "runs_page.page_size_v0": 500,
}
_INDEX_HEADERS = {"X-Frame-Options": "SAMEORIGIN"}


def serve_ui(uri: str, port: int | None, on_ready: Callable[[str], None]) -> None:
    """Serve the UI of the store at `uri` from this process, until it is interrupted.

    Parameters
    ----------
    uri : str
    port : int or None
        With None, 5000 or else any free port.
    on_ready : callable
        Called with the base URL once the server accepts connections.
    """
    with _open_listener(port) as listener:
        import uvicorn

        # MLflow's lifespan hooks serve only its assistant, and would contact Docker.
        config = uvicorn.Config(
            _create_app(uri), lifespan="off", log_level="error", timeout_graceful_shutdown=1
        )
        on_ready(f"http://{_HOST}:{listener.getsockname()[1]}/")
        uvicorn.Server(config).run([listener])


def get_study_pages(uri: str, study: Study) -> dict[str, str]:
    """Get the URLs of a study's runs, charts and report by label, relative to the UI's base URL."""
    with open_store(uri) as store:
        experiment = find_study_experiment(store, study.name)
        report_url = find_report_url(store, study)
    pages = {"Open": format_view_url(experiment.id) if experiment else ""}
    if experiment:
        pages["Charts"] = f"{pages['Open']}&compareRunsMode=CHART"
    if report_url:
        pages["Report"] = report_url
    return pages


def _open_listener(port: int | None) -> socket.socket:
    for candidate in [_DEFAULT_PORT, 0] if port is None else [port]:
        with suppress(OSError, OverflowError):
            return socket.create_server((_HOST, candidate))
    raise UserError(f"Port {port} is not free. Choose another, or omit --port.")


def _create_app(uri: str) -> ASGIApp:
    """Create the app of `mlflow server` without its assistant, which probes for language models."""
    os.environ["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"
    os.environ["MLFLOW_ENABLE_AI_GATEWAY"] = "false"
    with warnings.catch_warnings(action="ignore"):
        from mlflow import server
        from mlflow.server.fastapi_app import create_fastapi_app
    from starlette.responses import HTMLResponse, Response

    os.environ[server.BACKEND_STORE_URI_ENV_VAR] = make_uri_absolute(uri)
    os.environ[server.SERVE_ARTIFACTS_ENV_VAR] = "true"
    os.environ[server.ARTIFACT_ROOT_ENV_VAR] = "mlflow-artifacts:/"
    os.environ[server.ARTIFACTS_DESTINATION_ENV_VAR] = "./mlartifacts"
    # It logs a spurious error for each artifact that is opened. Real errors appear in the page.
    logging.getLogger("mlflow.server.handlers").addFilter(lambda _: False)
    mlflow_app = create_fastapi_app()
    index_html = Path(str(server.app.static_folder), "index.html").read_text(encoding="utf-8")
    preferences = json.dumps(_BROWSER_PREFERENCES)
    script = f"""<script>for (const [key, value] of Object.entries({preferences}))
        localStorage[key] ??= JSON.stringify(value)</script>"""
    index_html = index_html.replace("</head>", f"{script}</head>", 1)
    index_response = HTMLResponse(index_html, headers=_INDEX_HEADERS)

    async def handle_request(scope: Scope, receive: Receive, send: Send) -> None:
        if "/mlflow/assistant" in scope["path"]:
            await Response(status_code=404)(scope, receive, send)
        else:
            await (index_response if scope["path"] == "/" else mlflow_app)(scope, receive, send)

    return handle_request
