"""Through a real `mlflow models serve`."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path
from urllib.request import Request, urlopen

import pandas as pd
import psutil
import pytest

from tests.models.export.tickets import make_tickets, parse_csv_output, to_row_dicts


@pytest.fixture
def post_request(export_directory):
    with socket.create_server(("127.0.0.1", 0)) as probe_socket:
        port = probe_socket.getsockname()[1]
    # In the server, these fail to import.
    for name in ("bench", "numba", "skops"):
        Path(f"{name}.py").write_text("raise ImportError")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    command = f"models serve -m review_model --env-manager local --host 127.0.0.1 --port {port}"
    server = psutil.Popen(
        [sys.executable, "-m", "mlflow", *command.split()],
        env=os.environ | {"PATH": path, "PYTHONPATH": str(export_directory)},
        stdout=subprocess.DEVNULL,
    )

    def post_request(body, content_type):
        request = Request(
            f"http://127.0.0.1:{port}/invocations", body.encode(), {"Content-Type": content_type}
        )
        with urlopen(request, timeout=30) as response:
            return pd.DataFrame(json.load(response)["predictions"])

    try:
        while server.poll() is None:
            with contextlib.suppress(OSError), urlopen(f"http://127.0.0.1:{port}/ping", timeout=30):
                break
            time.sleep(0.1)
        yield post_request
    finally:
        for process in [*server.children(recursive=True), server]:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        server.wait()


def test_mlflow_server_matches_predict_for_csv_and_json(post_request, bench):
    rows = make_tickets(90, seed=1).query("branch != 'A90'")  # so that pandas would see numbers
    rows.to_csv("new.csv", index=False)
    expected = parse_csv_output(
        bench("predict", "review_model", "new.csv", "--probabilities")
    ).drop(columns="row")
    json_request = {"dataframe_records": to_row_dicts(rows)}
    decisions = expected[["prediction", "review"]]
    pd.testing.assert_frame_equal(post_request(rows.to_csv(index=False), "text/csv"), decisions)
    pd.testing.assert_frame_equal(
        post_request(json.dumps(json_request), "application/json"), decisions
    )
    normalized_request = {
        "dataframe_records": to_row_dicts(rows.rename(columns={" cover  type": "cover type"}))
    }
    request_body = json.dumps(normalized_request | {"params": {"probabilities": True}})
    pd.testing.assert_frame_equal(post_request(request_body, "application/json"), expected)
