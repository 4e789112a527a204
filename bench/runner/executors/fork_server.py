"""A single-threaded process that has imported the libraries, and forks workers on request.

Forking the caller is unsafe once it has threads: a child of a process that has used OpenMP
deadlocks in its first parallel region. Spawning is safe, but repeats seconds of imports for each
worker. `multiprocessing`'s fork server does not fit either, because it is shared with the
caller's own pools, which would inherit our one-thread limit.
"""

import atexit
import gc
import itertools
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
import traceback
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from typing import NoReturn

import psutil

from bench.runner.executors.threads import SINGLE_THREAD_ENVIRONMENT

IS_SUPPORTED = sys.platform == "linux"

_PRELOADED_MODULE = "bench.runner.task_state"
_MAX_MESSAGE_BYTES = 1024
_SERVER_SCRIPT = f"""import sys
sys.path[:] = sys.argv[3:]
from {__name__} import serve_requests
serve_requests(int(sys.argv[1]), int(sys.argv[2]))"""


class ForkServer:
    """The client of a new server process.

    With `fork=True` the server is a fork of this process, and so inherits its imports.
    """

    def __init__(self, fork: bool) -> None:
        self._socket, server_socket = socket.socketpair(type=socket.SOCK_SEQPACKET)
        # Nothing is written to this pipe. Workers read end-of-file from it when the client exits.
        exit_reader, self._exit_writer = os.pipe()
        descriptors = server_socket.fileno(), exit_reader
        if not fork:
            self._popen = subprocess.Popen(
                [sys.executable, "-P", "-c", _SERVER_SCRIPT, *map(str, [*descriptors, *sys.path])],
                stdin=subprocess.DEVNULL,
                env=os.environ | SINGLE_THREAD_ENVIRONMENT,
                pass_fds=descriptors,
            )
            pid = self._popen.pid
        elif (pid := os.fork()) == 0:
            self._socket.close()
            os.close(self._exit_writer)
            serve_requests(*descriptors)
        server_socket.close()
        os.close(exit_reader)
        self._process, self._client_pid = psutil.Process(pid), os.getpid()
        self._request_ids, self._lock = itertools.count(), threading.Lock()
        atexit.register(self._stop)

    @property
    def is_usable(self) -> bool:
        """Whether the server is running, and belongs to this process and not to its parent."""
        with suppress(psutil.NoSuchProcess):
            return os.getpid() == self._client_pid and self._process.status() != "zombie"
        return False

    def fork_child(self, connection: Connection) -> int:
        """Fork a child that serves `connection`, and return its process ID."""
        pid = self._request(("fork",), [connection.fileno()])
        assert pid is not None
        return pid

    def wait_for_child(self, pid: int, block: bool) -> int | None:
        """Return a child's exit code, or None if it is still running and `block` is false."""
        return self._request(("wait", pid, 0 if block else os.WNOHANG))

    def _request(self, request: tuple[object, ...], descriptors: Sequence[int] = ()) -> int | None:
        with self._lock:
            request_id = next(self._request_ids)
            socket.send_fds(self._socket, [pickle.dumps((request_id, *request))], descriptors)
            while message := self._socket.recv(_MAX_MESSAGE_BYTES):
                reply_id, reply = pickle.loads(message)
                if reply_id == request_id:  # else it answers a request that Ctrl-C interrupted
                    return reply
        raise ConnectionError("The process that starts the workers has exited.")

    def _stop(self) -> None:
        if self.is_usable:
            self._process.kill()
            getattr(self, "_popen", self._process).wait()
        self._socket.close()


class ForkedProcess:
    """A child of the fork server, with the part of `multiprocessing.Process` that we use."""

    def __init__(self, connection: Connection) -> None:
        self._server = get_fork_server()
        self.pid = self._server.fork_child(connection)
        self.exitcode: int | None = None

    def is_alive(self) -> bool:
        self._update_exit_code(block=False)
        return self.exitcode is None

    def kill(self) -> None:
        if self.exitcode is None:  # the ID is not reused until the server has waited for it
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)

    def join(self) -> None:
        self._update_exit_code(block=True)

    def _update_exit_code(self, block: bool) -> None:
        if self.exitcode is None:
            try:
                self.exitcode = self._server.wait_for_child(self.pid, block)
            except ConnectionError:  # the server was killed, so nobody can report the exit code
                self.kill()
                self.exitcode = -signal.SIGKILL


_server: ForkServer | None = None
_server_lock = threading.Lock()


def get_fork_server(reuse_imports: bool = False) -> ForkServer:
    """Return this process's fork server, starting it if necessary.

    With `reuse_imports=True`, a process that has no other thread forks itself to create it.
    """
    global _server
    with _server_lock:
        if _server is None or not _server.is_usable:
            _server = ForkServer(fork=reuse_imports and psutil.Process().num_threads() == 1)
        return _server


def prestart_fork_server(reuse_imports: bool = False) -> None:
    """Start the server early, so that its imports overlap with planning and reading data."""
    if IS_SUPPORTED:
        get_fork_server(reuse_imports)


def serve_requests(socket_descriptor: int, exit_reader: int) -> NoReturn:
    """Run the server's main loop, until the client closes the socket."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the client handles Ctrl-C
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    try:
        gc.disable()
        import_module(_PRELOADED_MODULE)
        gc.freeze()
        gc.enable()
        client = socket.socket(fileno=socket_descriptor)
        while (received := socket.recv_fds(client, _MAX_MESSAGE_BYTES, 1))[0]:
            request_id, operation, *arguments = pickle.loads(received[0])
            if operation == "wait":
                pid, status = os.waitpid(*arguments)
                reply = os.waitstatus_to_exitcode(status) if pid else None
            else:
                (descriptor,) = received[1]
                if (reply := os.fork()) == 0:
                    client.close()
                    _run_child(Connection(descriptor), exit_reader)
                os.close(descriptor)
            client.send(pickle.dumps((request_id, reply)))
    except ConnectionError:
        pass
    except BaseException:
        traceback.print_exc()
    os._exit(0)


def _run_child(connection: Connection, exit_reader: int) -> NoReturn:
    """Adopt the client's current directory, environment and import path, and run its function."""

    def exit_with_client() -> None:
        os.read(exit_reader, 1)
        os._exit(1)

    exit_code = 1
    try:
        threading.Thread(target=exit_with_client, daemon=True).start()
        with suppress(EOFError, ConnectionError):
            directory, environment, sys.path[:] = connection.recv()
            os.chdir(directory)
            os.environ.clear()
            os.environ.update(environment)
            serve, arguments = connection.recv()
            serve(connection, *arguments)
        exit_code = 0
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(exit_code)
