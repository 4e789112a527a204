"""Helpers to start subprocesses, and to read a sweep's records and MLflow runs."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from bench.results.study import Study

ROOT = Path(__file__).resolve().parents[2]
TIMEOUT_S = 180


class Process(psutil.Popen):
    """`python ARGUMENTS`, as the leader of a process group, with its output in a file."""

    def __init__(self, arguments, directory, environment, **options):
        self._log = tempfile.TemporaryFile("a+")  # noqa: SIM115
        paths = [str(ROOT), *filter(None, [environment.pop("PYTHONPATH", None)])]
        super().__init__(
            [sys.executable, *arguments],
            cwd=directory,
            env=os.environ | environment | {"PYTHONPATH": os.pathsep.join(paths)},
            stdout=self._log,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            **options,
        )

    @property
    def output(self):
        return os.pread(self._log.fileno(), 10**7, 0).decode()

    def wait_for_exit(self):
        return self.wait(TIMEOUT_S)

    def list_group_members(self):
        """List the running processes of the group, even after its leader has exited."""
        members = []
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if os.getpgid(process.pid) == self.pid and process.status() != "zombie":
                    members.append(process)
        return members

    def kill_group(self):
        for process in self.list_group_members():
            with suppress(psutil.NoSuchProcess):
                process.kill()


@contextmanager
def start_python(arguments, directory=None, environment=(), **options):
    arguments = arguments.split() if isinstance(arguments, str) else arguments
    process = Process(arguments, directory, dict(environment), **options)
    try:
        yield process
    finally:
        process.kill_group()
        process.wait_for_exit()


def start_bench_command(line, directory=None, environment=(), **options):
    return start_python(f"-m bench {line}", directory, environment, **options)


def restore_sigint_handler():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell's background job would ignore it


def wait_until(condition, process=None):
    """Return the first truthy `condition()`. Fail on timeout, or if `process` exits first."""
    deadline = time.monotonic() + TIMEOUT_S
    while True:
        has_exited = process is not None and process.poll() is not None
        if result := condition():
            return result
        assert not has_exited, process.output
        assert time.monotonic() < deadline, process and process.output
        time.sleep(0.02)


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), 1):
        return True
    return False


def create_mlflow_client(directory=None, uri=None):
    from mlflow import MlflowClient

    return MlflowClient(uri or f"sqlite:///{Path(directory or '.').resolve()}/mlflow.db")


def search_mlflow_runs(directory=None, study="default", uri=None):
    mlflow = create_mlflow_client(directory, uri)
    experiment = mlflow.get_experiment_by_name(study)
    return mlflow.search_runs([experiment.experiment_id], max_results=5000) if experiment else []


def read_stored_records(directory=None, study="default"):
    return Study(study, Path(directory or ".")).read_records()[0]


def get_record_outcomes(records):
    """Extract the fields that must not depend on the machine, the workers or the order."""
    return {
        record.cell: (record.status, record.predictions, record.metrics.get("balanced_accuracy"))
        for record in records
    }


def assert_mlflow_matches_records(directory=None, study="default", uri=None):
    """Assert that each record has exactly one finished MLflow run, with the same score."""
    expected = [
        (
            record.cell,
            "FINISHED" if record.metrics else "KILLED",
            record.finished,
            record.metrics.get("balanced_accuracy"),
        )
        for record in read_stored_records(directory, study)
    ]
    logged = [
        (
            run.data.tags["cell"],
            run.info.status,
            run.data.tags["finished"],
            run.data.metrics.get("balanced_accuracy"),
        )
        for run in search_mlflow_runs(directory, study, uri)
    ]
    assert expected
    assert sorted(logged) == sorted(expected)
