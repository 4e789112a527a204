"""A parallel `map` for the tree kernels, which release the GIL."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Protocol


class MapFunction(Protocol):
    """The built-in `map` for one iterable, or a parallel one with the same order of results."""

    def __call__[T, R](self, function: Callable[[T], R], items: Iterable[T], /) -> Iterable[R]: ...


@contextmanager
def open_thread_pool(n_threads: int) -> Iterator[MapFunction]:
    """Yield a `map` that runs on `n_threads` threads, and cancel its pending calls on exit."""
    if n_threads == 1:
        yield map
        return
    pool = ThreadPoolExecutor(n_threads)
    try:
        yield pool.map
    finally:
        pool.shutdown(cancel_futures=True)
