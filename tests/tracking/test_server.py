"""Tracking against a real MLflow server on the loopback interface, shared by these tests."""

import re
import shutil
import socket
import threading
from collections import Counter
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import mlflow
import pandas as pd
import pytest
from mlflow.entities import LoggedModelOutput

from bench.results.study import Study
from bench.tracking import remote
from bench.tracking.connection import TrackingError, open_store
from bench.tracking.reports import REPORTS_EXPERIMENT
from tests import support
from tests.runner import faulty_learners
from tests.runner.harness import (
    assert_mlflow_matches_records,
    create_mlflow_client,
    find_free_port,
    is_listening,
    search_mlflow_runs,
    start_bench_command,
    start_python,
    wait_until,
)
from tests.tracking.stores import create_store_uri, get_record_run, read_artifact


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server_directory, port = tmp_path_factory.mktemp("server"), find_free_port()
    line = f"-m mlflow server --host 127.0.0.1 --port {port} --workers 1 --backend-store-uri"
    # Its start-up hooks would call on Docker.
    arguments = [
        *line.split(),
        create_store_uri(server_directory, "embedded"),
        "--uvicorn-opts",
        "--lifespan off",
    ]
    with start_python(
        arguments, server_directory, {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    ) as process:
        wait_until(lambda: is_listening(port), process)
        yield f"http://127.0.0.1:{port}"


@contextmanager
def serve_tcp_proxy(server, port):
    """Forward `port` to `server`, and close every connection on exit."""
    sockets = [socket.create_server(("127.0.0.1", port))]

    def forward_bytes(source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    def accept_connections():
        with suppress(OSError):
            while client_socket := sockets[0].accept()[0]:
                server_socket = socket.create_connection(
                    ("127.0.0.1", int(server.rpartition(":")[2]))
                )
                sockets.extend([client_socket, server_socket])
                for ends in ((client_socket, server_socket), (server_socket, client_socket)):
                    threading.Thread(target=forward_bytes, args=ends, daemon=True).start()

    threading.Thread(target=accept_connections, daemon=True).start()
    try:
        yield
    finally:
        for open_socket in sockets:
            with open_socket, suppress(OSError):
                open_socket.shutdown(socket.SHUT_RDWR)


def test_sync_pull_downloads_all_records_and_manifest(
    bench, server, working_directory, tmp_path_factory, monkeypatch
):
    overrides = [
        "dataset=iris",
        "strategy=ovo,ovr",
        "cv.folds=2",
        "study=shared",
        "question=Which?",
    ]
    assert bench("run", *overrides, "workers=1", f"tracking_uri={server}").returncode == 0
    assert_mlflow_matches_records(study="shared", uri=server)
    original_study = Study("shared", working_directory)
    run = get_record_run(original_study.records()[0], study="shared", uri=server)
    assert "versicolor" in read_artifact(run, "confusion_matrix.html", uri=server)
    (report,) = [
        item
        for item in search_mlflow_runs(study=REPORTS_EXPERIMENT, uri=server)
        if item.info.run_name == "shared"
    ]
    assert "Which?" in read_artifact(report, "report.html", uri=server)
    assert not (working_directory / "mlflow.db").exists()

    monkeypatch.chdir(tmp_path_factory.mktemp("colleague"))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server)
    assert re.search("Choose from: .*shared", bench("sync", "--pull", "other").stderr)
    assert "fetched 2 of 2" in bench("sync", "--pull", "shared").stdout
    assert Study("shared").records() == original_study.records()
    assert Study("shared").manifest() == original_study.manifest()
    assert Study("shared").summary_path.read_text() == original_study.summary_path.read_text()
    assert "2 already done" in bench("run", *overrides, "report=false").stdout


def test_exported_model_is_registered_with_its_cell_run(bench, server, monkeypatch):
    X, y = support.make_class_blobs([20, 20, 20], spread=0.3)
    rows = pd.DataFrame(X).add_prefix("x")
    rows.assign(kind=[f"k{label}" for label in y]).to_csv("mine.csv", index=False)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server)
    file = ["dataset=file", "dataset.path=mine.csv", "dataset.target=kind"]
    bench("run", *file, "study=shipped", "cv.folds=2", "workers=1", "report=false")
    create_mlflow_client(uri=server).delete_run(
        search_mlflow_runs(study="shipped", uri=server)[0].info.run_id
    )
    assert "models:/router/1" in bench("export", "--out", "model", "--register", "router").stdout
    shutil.rmtree("model")
    (run,) = search_mlflow_runs(study="shipped", uri=server)
    assert (
        create_mlflow_client(uri=server).get_model_version("router", "1").run_id == run.info.run_id
    )
    model = mlflow.pyfunc.load_model("models:/router/1")
    assert list(model.predict(rows)) == [f"k{label}" for label in y]


def test_server_outage_during_sweep_loses_no_record(bench, working_directory, server):
    faulty_learners.install_faulty_learner(working_directory)
    port = find_free_port()
    line = (
        "run learner=faulty learner.estimator.behavior=nothing,wait dataset=iris strategy=ovo,ovr"
    )
    secret_uri = f"http://ann:s3cret@127.0.0.1:{port}"
    with start_bench_command(f"{line} report=false workers=1 tracking_uri={secret_uri}") as sweep:
        wait_until(lambda: "The sweep goes on" in sweep.output, sweep)  # not up yet
        with serve_tcp_proxy(server, port):
            wait_until(
                lambda: any(
                    item.info.status == "FINISHED" for item in search_mlflow_runs(uri=server)
                ),
                sweep,
            )
        faulty_learners.release_blocked_jobs(working_directory)
        assert sweep.wait_for_exit() == 0
        assert "`bench sync default`" in sweep.output
        assert "s3cret" not in sweep.output
    assert not [
        path
        for path in working_directory.rglob("*")
        if path.is_file() and b"s3cret" in path.read_bytes()
    ]
    assert bench("sync", "--tracking-uri", secret_uri).returncode == 2
    synced = bench("sync", "--tracking-uri", server.replace("//", "//ann:s3cret@"))
    assert synced.stdout == f"default: published 3 of 4 records to {server}\n"
    assert_mlflow_matches_records(uri=server)


@contextmanager
def serve_rate_limited(server, status):
    """Proxy `server`, but answer every other request with `status`."""
    counts = Counter()

    class Handler(BaseHTTPRequestHandler):
        def forward_request(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            counts["requests"] += 1
            response_status, content = status, b""
            if counts["requests"] % 2 == 0:
                with closing(HTTPConnection(server.removeprefix("http://"))) as connection:
                    connection.request(self.command, self.path, body, dict(self.headers))
                    response = connection.getresponse()
                    response_status, content = response.status, response.read()
            self.send_response(response_status)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = do_PUT = forward_request

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{proxy.server_port}"
        finally:
            proxy.shutdown()


@pytest.mark.parametrize("status", [429, 503])
def test_sync_retries_rate_limited_requests(bench, server, iris_records, status):
    study = Study(f"limited-{status}")
    study.save_record(iris_records[0])
    with serve_rate_limited(server, status) as proxy:
        result = bench("sync", "--tracking-uri", proxy)
    assert result.returncode == 0, result.stderr
    assert_mlflow_matches_records(study=study.name, uri=server)
    (run,) = search_mlflow_runs(study=study.name, uri=server)
    assert (
        read_artifact(run, f"{iris_records[0].cell}.json", uri=server)
        == study.get_record_path(iris_records[0].cell).read_text()
    )


@pytest.mark.parametrize("deleted", ["experiment", "run", "outdated run"])
@pytest.mark.parametrize("store", ["embedded", "server"])
def test_sync_restores_run_with_its_model(
    bench, server, embedded_uri, iris_records, store, deleted
):
    uri, study = server if store == "server" else embedded_uri, Study(f"restored {deleted}")
    study.save_record(iris_records[0])
    sync = ["sync", study.name, "--tracking-uri", uri]
    bench(*sync)
    mlflow_client, (run,) = (
        create_mlflow_client(uri=uri),
        search_mlflow_runs(study=study.name, uri=uri),
    )
    experiment_id, run_id = run.info.experiment_id, run.info.run_id
    model_id, removed_id = (
        mlflow_client.create_logged_model(experiment_id, name, run_id).model_id for name in "ab"
    )
    mlflow_client.log_outputs(run_id, [LoggedModelOutput(model_id, 0)])
    mlflow_client.delete_logged_model(removed_id)
    if deleted == "experiment":
        mlflow_client.delete_experiment(experiment_id)
    elif deleted == "run":
        mlflow_client.delete_run(run_id)
    else:
        study.archive_record(study.get_record_path(iris_records[0].cell))
        bench(*sync)
        assert search_mlflow_runs(study=study.name, uri=uri) == []
        study.restore_record(iris_records[0].cell)
    assert bench(*sync).returncode == 0
    (restored,) = search_mlflow_runs(study=study.name, uri=uri)
    assert restored.info.run_id == run_id and "replaced" not in restored.data.tags
    outputs = mlflow_client.get_run(run_id).outputs.model_outputs
    assert [output.model_id for output in outputs] == [model_id]
    assert [m.model_id for m in mlflow_client.search_logged_models([experiment_id])] == [model_id]


def test_tracking_error_contains_no_credential(monkeypatch):
    def raise_connection_error(uri):
        raise RuntimeError(f"cannot reach {uri} with the password s3cr@t")

    monkeypatch.setattr(remote, "RemoteStore", raise_connection_error)
    with (
        pytest.raises(TrackingError) as exc_info,
        open_store("db://ann:s3cr%40t@host/db?token=t0ken"),
    ):
        pass
    assert str(exc_info.value).endswith("cannot reach db://host/db with the password ***.")


@pytest.mark.parametrize("line", ["ui", "sync", "sync other", "sync --pull"])
def test_commands_report_directory_without_runs(bench, line):
    result = bench(*line.split())
    assert result.returncode == 2
    assert re.search("no (runs|study)", result.stderr)


def test_ui_prints_server_url_without_credentials(bench):
    result = bench("ui", "--tracking-uri", "http://ann:s3cret@127.0.0.1:9")
    assert result.stdout.endswith(" http://127.0.0.1:9\n")
