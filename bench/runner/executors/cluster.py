"""The Dask executor. Workers need this package installed, but no shared file system.

Each Dask thread runs its jobs in a child process, as the local executor does. So CPU times do not
depend on the worker's thread count, and crashes and timeouts are handled identically.
"""

import logging
import queue
import time
import uuid
import warnings
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from bench.runner.executors.protocol import Environment, Job, JobFailure
from bench.utils.errors import UserError
from bench.utils.redaction import redact_secrets

try:
    import distributed

    from bench.runner.executors.cluster_session import close_session, run_job
except ImportError as error:
    raise UserError("executor=dask needs Dask: pip install 'dask[distributed]'") from error

_CONNECT_TIMEOUT_S = 10
_CLOSE_TIMEOUT_S = 5
_THREAD_COUNT_TTL_S = 2
_JOBS_PER_THREAD = 2  # jobs in flight for each thread, so that none waits for the scheduler
_LOOPBACK = "127.0.0.1"
_IGNORE_SIGINT_SCRIPT = "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)"


class ClusterExecutor:
    """An `Executor` on the scheduler at `address`, or on a new local cluster of `n_workers`."""

    is_compiling = False

    def __init__(self, address: str | None, n_workers: int, environment: Environment) -> None:
        self._stack = ExitStack()
        try:
            cluster = address or self._stack.enter_context(_create_local_cluster(n_workers))
            client = distributed.Client(cluster, timeout=_CONNECT_TIMEOUT_S, set_as_default=False)
        except (OSError, ValueError) as error:
            self._stack.close()
            raise UserError(
                redact_secrets(
                    f"No Dask scheduler answers at {address or _LOOPBACK}. Check "
                    f"executor.address, which looks like tcp://host:8786. ({error})"
                )
            ) from error
        self._client = self._stack.enter_context(client)
        self._session_id, self._address = uuid.uuid4().hex, redact_secrets(address or _LOOPBACK)
        self._session = _Opaque((self._session_id, environment))
        self._stack.callback(self._close_session)
        self._running: dict[distributed.Future, Job] = {}
        self._completed: queue.SimpleQueue[distributed.Future] = queue.SimpleQueue()
        self._data_futures: dict[int, tuple[object, distributed.Future]] = {}
        self._thread_count: int | None = None
        self._counted_at = -float("inf")

    @property
    def n_workers(self) -> int:
        if time.monotonic() - self._counted_at > _THREAD_COUNT_TTL_S:  # workers can join and leave
            with suppress(OSError):  # the jobs report a lost scheduler
                thread_count = sum(self._client.nthreads().values())
                if thread_count == 0 and self._thread_count != 0:
                    logging.getLogger("bench").warning(
                        "The Dask scheduler at %s has no workers. Waiting for one to connect; "
                        "start it with `dask worker %s`, or press Ctrl-C.",
                        self._address,
                        self._address,
                    )
                self._thread_count = thread_count
            self._counted_at = time.monotonic()
        return self._thread_count or 1

    @property
    def has_capacity(self) -> bool:
        return len(self._running) < _JOBS_PER_THREAD * self.n_workers

    def submit(self, job: Job) -> None:
        """Submit `job`. Its data is a separate Dask task, whose result each worker fetches once.

        Unlike scattered data, the scheduler can recompute it if the workers that hold it die.
        """
        if id(job.data) not in self._data_futures:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                data_future = self._client.submit(_Opaque(job.data), pure=False)
            self._data_futures[id(job.data)] = (
                job.data,
                data_future,
            )  # the reference keeps the id unique
        arguments = (
            self._session,
            _Opaque(replace(job, data=None)),
            self._data_futures[id(job.data)][1],
        )
        future = self._client.submit(_run_remote_job, *arguments, pure=False)
        self._running[future] = job
        future.add_done_callback(self._completed.put)

    def collect_completed(self, timeout_s: float) -> list[tuple[Job, Any]]:
        try:
            future = self._completed.get(timeout=timeout_s)
        except queue.Empty:
            return []
        return (
            [(self._running.pop(future), _get_outcome(future))] if future in self._running else []
        )

    def cancel(self, job: Job) -> None:
        for future in [future for future in self._running if self._running[future] is job]:
            del self._running[future]
            future.cancel()

    def close(self) -> None:
        self._stack.close()

    def _close_session(self) -> None:
        with suppress(OSError, RuntimeError):  # an unreachable worker has its idle timeout
            run = partial(self._client.run, close_session, self._session_id, on_error="ignore")
            self._client.sync(run, callback_timeout=_CLOSE_TIMEOUT_S)


def _create_local_cluster(n_workers: int) -> distributed.LocalCluster:
    # Without explicit addresses, Dask would listen on an external interface.
    return distributed.LocalCluster(
        host=_LOOPBACK,
        protocol="tcp://",
        n_workers=n_workers,
        threads_per_worker=1,
        dashboard_address=f"{_LOOPBACK}:0",
        worker_dashboard_address=f"{_LOOPBACK}:0",
        scheduler_kwargs={"dashboard": False},
        preload=[_IGNORE_SIGINT_SCRIPT],
        silence_logs=logging.CRITICAL,
    )


class _Opaque:
    """Wraps a value so that Dask does not search it for tasks and keys. Calling it unwraps it."""

    __name__ = "data"

    def __init__(self, value: Any) -> None:
        self.value = value

    def __call__(self) -> Any:
        return self.value


def _get_outcome(future: distributed.Future) -> object:
    try:
        return future.result()()
    except distributed.KilledWorker:
        message = "Every Dask worker that took this cell died, perhaps for lack of memory."
        return JobFailure("failed", message)
    except UserError:
        raise
    except (Exception, distributed.CancelledError) as error:
        raise UserError(
            "The cluster stopped running cells. Check that its scheduler is up and that its "
            "workers have this version of multiclass-bench, then run the same command again. "
            f"({type(error).__name__}: {error})"
        ) from error


def _run_remote_job(session: _Opaque, job: _Opaque, data: object) -> _Opaque:
    session_id, environment = session()
    return _Opaque(run_job(session_id, environment, job(), data))
