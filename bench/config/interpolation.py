"""Resolve the `${...}` interpolations of a cell as Hydra does for a job."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any, cast

import omegaconf
from hydra.core.utils import setup_globals
from omegaconf import DictConfig, ListConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from bench.config.composer import ComposedConfig, Config
from bench.spec.redaction import has_references, literal_secrets, redact_literals
from bench.utils.redaction import KeyPath, map_scalars

_ENVIRONMENT_RESOLVER = re.compile(r"(?<!\\)\$\{\s*oc\.(env|decode)\s*:")

# OmegaConf 2.4, which comes with Hydra 1.4, renames this method.
_register_resolver: Callable[..., None] = (
    OmegaConf.register_new_resolver
    if omegaconf.__version__.startswith("2.3.")
    else OmegaConf.register_resolver
)


def resolve_config(composed: ComposedConfig, now: datetime) -> Config:
    """Resolve every interpolation. All cells of a command share `now`, so it can name a study."""
    text = repr(composed.config)
    if "${" not in text and "'???'" not in text:
        return composed.config
    with _register_resolvers(composed, now):
        config = OmegaConf.create(composed.config, flags={"allow_objects": True})
        return cast(Config, OmegaConf.to_container(config, resolve=True, throw_on_missing=True))


def find_templates(composed: ComposedConfig, now: datetime) -> dict[KeyPath, str | None]:
    """Find the values that depend on the environment or on a secret, also through other keys.

    Returns
    -------
    dict
        For each such value, its interpolation with everything resolved except `oc.env` and
        `oc.decode`. None if another resolver needs the variable's value.
    """
    if "${" not in repr(composed.config):
        return {}
    redacted = redact_literals(composed.config, literal_secrets)
    if "oc.env" not in repr(redacted):
        return {}
    with _register_resolvers(composed, now):
        deferred = map_scalars(redacted, _rename_environment_resolvers)
        return dict(_iter_templates(OmegaConf.create(deferred, flags={"allow_objects": True})))


def _rename_environment_resolvers(path: KeyPath, value: object) -> object:
    return _ENVIRONMENT_RESOLVER.sub(r"${bench.\1:", value) if isinstance(value, str) else value


def _iter_templates(
    node: DictConfig | ListConfig, path: KeyPath = ()
) -> Iterator[tuple[KeyPath, str | None]]:
    keys: list[Any] = list(node if isinstance(node, DictConfig) else range(len(node)))
    for key in keys:
        child_path = (*path, str(key))
        try:
            child = node[key]
        except OmegaConfBaseException:
            yield child_path, None
            continue
        if isinstance(child, DictConfig | ListConfig):
            yield from _iter_templates(child, child_path)
        elif has_references(child):
            yield child_path, child if isinstance(child, str) else None


def _defer_env(name: str, *default: object) -> object:
    """Resolve `oc.env` to its own reference, or to its default if the variable is not set."""
    if name in os.environ or name in literal_secrets or not default:
        return f"${{oc.env:{name}}}"
    return None if default[0] is None else str(default[0])


def _defer_decode(text: object) -> object:
    return f"${{oc.decode:{text}}}"


@contextmanager
def _register_resolvers(composed: ComposedConfig, now: datetime) -> Iterator[None]:
    """Register the resolvers of one cell, and restore Hydra's after the block."""

    def select_from_hydra(path: str) -> object:
        group = path.removeprefix("runtime.choices.")
        if group in composed.choices:
            return composed.choices[group]
        return OmegaConf.select(composed.hydra, path, throw_on_missing=True)

    resolvers: dict[str, Callable[..., object]] = {
        "hydra": select_from_hydra,
        "now": lambda pattern: now.strftime(pattern),
        "bench.env": _defer_env,
        "bench.decode": _defer_decode,
    }
    for name, resolver in resolvers.items():
        _register_resolver(name, resolver, replace=True)
    try:
        yield
    finally:
        setup_globals()
