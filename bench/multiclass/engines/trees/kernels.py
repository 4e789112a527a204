"""Compilation settings and helpers for the tree kernels.

The kernels allocate no memory, so they are compiled without numba's reference counting, which saves
both run time and compile time. Their Python callers allocate every buffer. A kernel is compiled at
its first call, and its callers always pass the same types, so that it is compiled only once.

- `@kernel` marks a function that Python calls. Its machine code is cached on disk.
- `@inlined` marks a helper that only compiled code calls.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core.base import BaseContext
from numba.core.typing import Context, Signature

from bench.multiclass.arrays import Array
from bench.multiclass.compiled import Decorator, compiled
from bench.multiclass.simd import IntrinsicDefinition, Values, define_intrinsic

type StructRecord = Any  # an element of a structured array, whose fields numba makes attributes

_KERNEL_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_HELPER_OPTIONS: dict[str, Any] = _KERNEL_OPTIONS | {
    "no_cpython_wrapper": True,
    "forceinline": True,
}
kernel: Decorator = compiled(fastmath=False, **_KERNEL_OPTIONS)
inlined: Decorator = njit(**_HELPER_OPTIONS)

# Casts, annotated as `Any` so that type checkers let their results mix with `int`.
uint64: Any = np.uint64  # for an index, which numba then does not check for being negative
int64: Any = np.int64  # also keeps numba from compiling a helper again for a literal argument


@define_intrinsic
def disable_unrolling(_: Context) -> IntrinsicDefinition:
    """Optimize the calling function for size, because unrolling would slow its short loops."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values
    ) -> None:
        builder.function.attributes.add("optsize")

    return types.void(), generate


def as_read_only(array: Array) -> Array:
    """Return a read-only view, so that read-only and writable inputs share one compilation."""
    view = array.view()
    view.flags.writeable = False
    return view
