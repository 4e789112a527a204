"""Benchmark multiclass strategies, learners and imbalance treatments."""

from importlib import import_module
from typing import Any

__version__ = "0.3.0"


def __getattr__(name: str) -> Any:
    """Import `compare` and `choose` on first use, because they import Hydra and pandas."""
    if name in ("compare", "choose"):
        return getattr(import_module(f"bench.api.{name}"), name)
    raise AttributeError(f"module 'bench' has no attribute {name!r}")
