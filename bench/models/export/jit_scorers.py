"""Switching a model to its numba scorers, once an input is long enough to repay loading them."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import fields
from importlib import import_module
from typing import Any

from bench.runtime.model import Member, RuntimeModel
from bench.runtime.scorers.base import Scorer
from bench.runtime.scorers.neighbors import NeighborsScorer
from bench.runtime.scorers.trees import TreeEnsemble

JIT_THRESHOLD_S = 1.0  # approximately the time to import numba and load the compiled code


def iter_with_jit[T](model: RuntimeModel, batches: Iterable[T]) -> Iterator[tuple[RuntimeModel, T]]:
    """Yield `(model, batch)` for each batch, with compiled scorers after `JIT_THRESHOLD_S`.

    Only the CPU time that the caller spends on the batches counts, not that of producing them.
    """
    elapsed_s, is_compiled = 0.0, False
    for batch in batches:
        if elapsed_s >= JIT_THRESHOLD_S and not is_compiled:
            model, is_compiled = _use_compiled_scorers(model), True
        start_s = time.process_time()
        yield model, batch
        elapsed_s += time.process_time() - start_s


def _use_compiled_scorers(component: object) -> Any:
    """Copy a model or one of its fields, replacing each scorer that has a compiled subclass."""
    if isinstance(component, tuple):
        return tuple(map(_use_compiled_scorers, component))
    if not isinstance(component, RuntimeModel | Member | Scorer):
        return component
    return _get_compiled_class(component)(
        *(_use_compiled_scorers(getattr(component, field.name)) for field in fields(component))
    )


def _get_compiled_class(component: object) -> type:
    """Return the compiled subclass for `component`, or its own class if it has none.

    The compiled code accepts only the arrays of the fused engines. Kernel machines gain too little.
    """
    if isinstance(component, TreeEnsemble) and not component.uses_float32:
        module, class_name = "trees.prediction", "CompiledTrees"
    elif isinstance(component, NeighborsScorer) and component.center is not None:
        module, class_name = "kernel.neighbors", "CompiledNeighbors"
    else:
        return type(component)
    return getattr(import_module(f"bench.multiclass.engines.{module}"), class_name)
