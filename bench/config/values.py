"""Find the keys that a plain config accepts, and set their values."""

import inspect
from functools import cache
from typing import Any

from bench.config.composer import Config
from bench.config.overrides import Axis
from bench.utils.plugins import import_target

# Keys that every option of a group accepts, whether or not its file lists them.
_OPTIONAL_KEYS = {"learner": ("calibrate", "encoding", "max_rows")}
# Arguments that bench passes to a user's function, so that a config cannot set them.
_RESERVED_PARAMETERS = {
    "strategy.code": ("X", "y", "length", "rng"),
    "decoder.rule": ("scores", "code"),
    "imbalance.treatment": ("X", "y", "rng"),
}
_ANY_PARAMETER = "**"


def list_settable_keys(config: Config, key: str) -> list[str]:
    """List the dotted keys of the deepest node of `config` on the path to `key`.

    They include the parameters of the node's `_target_`. `key` is valid if it is in the result.
    """
    *path, leaf_name = key.split(".")
    node: Any = config
    for depth, name in enumerate(path):
        child = _get_children(node).get(name)
        if not isinstance(child, dict | list):
            path, leaf_name = path[:depth], name
            break
        node = child
    node_key = ".".join(path)
    names = [*_get_children(node), *_OPTIONAL_KEYS.get(node_key, ())]
    if target := _get_target(node):
        accepted = (leaf_name if n == _ANY_PARAMETER else n for n in _list_parameters(target))
        names += [name for name in accepted if name not in _RESERVED_PARAMETERS.get(node_key, ())]
    if node_key == "strategy" and _get_target(node.get("code")):
        names.append("length")
    return [".".join([*path, name]) for name in dict.fromkeys(names)]


def with_value(node: object, path: list[str], axis: Axis, value: object) -> Any:
    """Copy `node` with `value` at `path`, or without that key if `axis.deletes_key`.

    As in Hydra, a mapping is merged into an existing mapping.
    """
    if not path:
        return _merge_values(node, value)
    name, *child_path = path
    copy: Any
    key: object
    if isinstance(node, list) and name in _get_children(node):
        copy, key = list(node), int(name)
    else:
        copy = dict(node) if isinstance(node, dict) else {}
        key = next((existing for existing in copy if str(existing) == name), name)
    if axis.deletes_key and not child_path:
        del copy[key]
    else:
        copy[key] = with_value(_get_children(node).get(name), child_path, axis, value)
    return copy


def _merge_values(old: object, new: object) -> object:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return old | {key: _merge_values(old.get(key), value) for key, value in new.items()}


def _get_children(node: object) -> dict[str, object]:
    """Get the items of a dict or a list by their name in a dotted key: the key, or the index."""
    if isinstance(node, list):
        return {str(index): item for index, item in enumerate(node)}
    return {str(key): item for key, item in node.items()} if isinstance(node, dict) else {}


def _get_target(node: object) -> str | None:
    return str(node["_target_"]) if isinstance(node, dict) and "_target_" in node else None


@cache
def _list_parameters(target: str) -> list[str]:
    if "${" in target:  # the callable is unknown until the interpolation is resolved
        return [_ANY_PARAMETER]
    return [
        _ANY_PARAMETER if parameter.kind is parameter.VAR_KEYWORD else parameter.name
        for parameter in inspect.signature(import_target(target)).parameters.values()
        if parameter.kind is not parameter.VAR_POSITIONAL
    ]
