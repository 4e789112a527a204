"""The stored form of a config, in which secrets and environment values are references.

A cell holds only this form, so no record, report or MLflow run can contain such a value.
`resolve_config` substitutes the values immediately before data is loaded or a model is built.
"""

import hashlib
import json
import logging
import os
import re
from collections.abc import Mapping
from dataclasses import fields
from functools import cache, partial
from typing import Any

import yaml

from bench.spec.options import DatasetSpec, DecoderSpec, ImbalanceSpec, LearnerSpec, StrategySpec
from bench.utils.errors import UserError
from bench.utils.redaction import (
    ENV_REFERENCE,
    GENERATED_PREFIX,
    KeyPath,
    create_reference,
    is_literal_secret,
    is_secret_key,
    map_scalars,
    mask_secrets,
)

type Config = dict[str, Any]

# Takes precedence over the environment. The driver has the literal secrets of the plan that was
# composed last, and a worker the values that arrived with its cells.
literal_secrets: dict[str, str] = {}

_HASHES_KEY = "_value_hashes_"
_DECODED = re.compile(r"\$\{oc\.decode:(.*)\}", re.DOTALL)
_GROUP_SPECS = {
    "dataset": DatasetSpec,
    "strategy": StrategySpec,
    "decoder": DecoderSpec,
    "learner": LearnerSpec,
    "imbalance": ImbalanceSpec,
}
_SETTING_KEYS = {
    group: {field.name for field in fields(spec)} - {"config_node"}
    for group, spec in _GROUP_SPECS.items()
}
_SETTING_KEYS["dataset"] -= {"path", "table", "id"}
_TARGET_KEYS = ("estimator", "sampler", "code", "rule", "treatment")
_TOP_LEVEL_SETTINGS = ("costs", "question", "published", "tracking_uri", "executor", "hydra")


def is_setting(path: KeyPath) -> bool:
    """Whether bench itself interprets the scalar at `path`, which is then never redacted."""
    if path[0] in _TOP_LEVEL_SETTINGS or path[-1] == "_target_" or _HASHES_KEY in path:
        return True
    if len(path) < 2 or path[1] not in _SETTING_KEYS.get(path[0], ()):
        return False
    return path[1] not in _TARGET_KEYS or len(path) == 2


def redact_literals(node: Any, variables: dict[str, str], path: KeyPath = ()) -> Any:
    """Replace the literal secrets in `node` with references, and add them to `variables`.

    Parameters
    ----------
    node : dict, list or scalar
        The part of a config at `path`.
    variables : dict
        Receives each secret under its generated variable name.
    path : tuple of str
    """

    def redact_scalar(scalar_path: KeyPath, value: object) -> object:
        if is_setting(scalar_path) or not is_literal_secret(scalar_path, value):
            return value
        unescaped = value.replace("\\${", "${") if isinstance(value, str) else value
        return create_reference(scalar_path, unescaped, variables)

    return map_scalars(node, redact_scalar, path)


def redact_config(config: Config, templates: Mapping[KeyPath, str | None]) -> Config:
    """Convert a resolved config to its stored form.

    Parameters
    ----------
    config : dict
    templates : mapping
        For each value that depends on the environment or on a secret, the interpolation that
        produces it, or None if there is none.

    Returns
    -------
    dict
        Each node but `dataset` gains hashes of its redacted values, so that the cell's key still
        depends on them. The data's fingerprint does that for `dataset`.
    """
    redacted = dict(config)
    for group in _GROUP_SPECS:
        hashes: dict[str, str] = {}
        redacted[group] = _redact_node(config[group], (group,), templates, hashes)
        if hashes and group != "dataset":
            redacted[group][_HASHES_KEY] = hashes
    return redacted


def _redact_node(
    node: Any, path: KeyPath, templates: Mapping[KeyPath, str | None], hashes: dict[str, str]
) -> Any:
    template = templates.get(path)
    is_scalar = not isinstance(node, dict | list)
    if is_setting(path) and (is_scalar or path[1] not in _TARGET_KEYS):
        return node
    if template is None or len(path) == 1 or not _is_template_of(template, node, path):
        if not is_scalar:
            items = node.items() if isinstance(node, dict) else enumerate(node)
            children = {}
            for key, child in items:
                child_path = (*path, str(key))
                inherited = {child_path: None} if path in templates else {}
                children[key] = _redact_node(child, child_path, {**inherited, **templates}, hashes)
            return children if isinstance(node, dict) else list(children.values())
        if node is None or not (path in templates or is_literal_secret(path, node)):
            return node
        template = create_reference(path, node, literal_secrets)
    if path[0] != "dataset":
        hashes[".".join(path[1:])] = _hash_value(json.dumps(node, sort_keys=True))
    return template


def _is_template_of(template: str, value: object, path: KeyPath) -> bool:
    if is_literal_secret(path, template) or '"_target_"' in json.dumps(value):
        return False  # a `_target_` must stay visible to the key and to the trust check
    return _find_variables(template).keys() >= {*ENV_REFERENCE.findall(template)} and (
        _expand_template(template) == value
    )


def resolve_config(config: Config, groups: tuple[str, ...]) -> Config:
    """Substitute the values of the references in the nodes of `groups`.

    Raises
    ------
    UserError
        If a variable is not set, or differs from the value that the cell was scored with.
    """
    resolved = dict(config)
    for group in groups:
        node = {key: value for key, value in config[group].items() if key != _HASHES_KEY}
        hashes = config[group].get(_HASHES_KEY, {})
        resolved[group] = map_scalars(node, partial(_resolve_scalar, hashes=hashes), (group,))
    return resolved


def _resolve_scalar(path: KeyPath, value: object, hashes: Mapping[str, str]) -> object:
    if not isinstance(value, str) or not (names := ENV_REFERENCE.findall(value)):
        return value
    key, variables = ".".join(path), _find_variables(value)
    if missing := [name for name in names if name not in variables]:
        raise UserError(
            f"The value of {key} is not stored with the study. Set the environment variable "
            f"{' and '.join(missing)} to it, and run the command again."
        )
    resolved = _expand_template(value)
    expected_hash = hashes.get(".".join(path[1:]))
    if expected_hash and expected_hash != _hash_value(json.dumps(resolved, sort_keys=True)):
        message = f"{' or '.join(names)} gives {key} another value than the cell was scored with."
        is_generated = any(name.startswith(GENERATED_PREFIX) for name in names)
        if not (is_generated or any(map(is_secret_key, (*path, *names)))):
            raise UserError(f"{message} Set the original value, or run the study again.")
        _warn_once(message)  # credentials expire, and each user has their own
    return resolved


def has_references(node: object) -> bool:
    return "${oc.env:" in repr(node)


def _find_variables(node: object) -> dict[str, str]:
    """Get the value of each variable that `node` references and that is set."""
    values = {
        name: literal_secrets.get(name, os.environ.get(name))
        for name in ENV_REFERENCE.findall(repr(node))
    }
    return {name: value for name, value in values.items() if value is not None}


def get_model_variables(config: Config) -> dict[str, str]:
    """Get the variables that a worker needs. Only the driver loads data."""
    return _find_variables([node for group, node in config.items() if group != "dataset"])


def redact_message(message: str, config: Config) -> str:
    """Mask the values that `config` references, which an exception or a warning may quote."""
    return mask_secrets(message, _find_variables(config).values())


def _expand_template(template: str) -> object:
    variables, decoded = _find_variables(template), _DECODED.fullmatch(template)
    text = ENV_REFERENCE.sub(lambda match: variables[match[1]], decoded[1] if decoded else template)
    if not decoded:
        return text
    for parse in (json.loads, yaml.safe_load):  # YAML 1.1 reads 1e-3 as a string
        try:
            return parse(text)
        except ValueError, yaml.YAMLError:
            continue
    return text


@cache
def _hash_value(text: str) -> str:
    """Slow and truncated to 32 bits, so that the hash is of little use for guessing a secret."""
    return hashlib.scrypt(text.encode(), salt=b"multiclass-bench", n=2**14, r=8, p=1, dklen=4).hex()


@cache
def _warn_once(message: str) -> None:
    logging.getLogger("bench").warning("%s", message)
