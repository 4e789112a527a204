"""Reuse of the SVM engine's kernel cache across fits. Importing this module compiles nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bench.multiclass.engines.kernel.kernel_cache import KernelRowCache

# Inside `reuse_kernel_cache`, the latest cache, keyed by a hash of its kernel and data.
reusable_caches: ContextVar[dict[bytes, KernelRowCache] | None] = ContextVar(
    "reusable_caches", default=None
)


@contextmanager
def reuse_kernel_cache() -> Iterator[None]:
    """Share kernel matrix rows between successive fused `SVC` fits, such as over a grid of C.

    A fit reuses the rows of the previous one if its training data and kernel parameters are
    equal. The cache is released when the context exits.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.svm import SVC
    >>> from bench.multiclass import CodeClassifier, reuse_kernel_cache
    >>> X, y = load_iris(return_X_y=True)
    >>> with reuse_kernel_cache():
    ...     models = [CodeClassifier(SVC(C=C), code="ovr").fit(X, y) for C in (1, 10)]
    >>> [model.engine_ for model in models]
    ['fused', 'fused']
    """
    token = reusable_caches.set({})
    try:
        yield
    finally:
        reusable_caches.reset(token)
