"""The decorator that compiles the package's numerical functions with numba."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit

from bench.multiclass.jit_cache import PackageKeyedCache

type Dispatcher = Any  # numba's callable, whose argument types are checked when it compiles
type Decorator = Callable[[Callable[..., object]], Dispatcher]


def compiled(*signatures: str, **options: Any) -> Decorator:
    """Create a decorator that compiles a function and caches its machine code on disk.

    By default the function releases the GIL, divides by zero as NumPy does, and allows LLVM to
    reorder floating-point arithmetic and to assume that no value is NaN.

    Parameters
    ----------
    *signatures : str
        numba signatures. They are compiled or loaded at import, so never inside a timed call,
        and other argument types are rejected. Without any, the first call compiles the function.
    **options
        Options of `numba.njit` that override the defaults.
    """
    fastmath = {"contract", "reassoc", "nsz", "nnan", "arcp"}
    options = {"nogil": True, "error_model": "numpy", "fastmath": fastmath, **options}

    def decorate(function: Callable[..., object]) -> Dispatcher:
        dispatcher = njit(**options)(function)
        with suppress(RuntimeError):  # raised if numba finds no writable cache directory
            dispatcher._cache = PackageKeyedCache(function)
        for signature in signatures:
            dispatcher.compile(signature)
        dispatcher.disable_compile(bool(signatures))
        return dispatcher

    return decorate
