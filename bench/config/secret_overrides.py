"""Pass the secrets of a command line through the environment.

Hydra writes overrides to files and quotes them in messages, and a study stores the command.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import yaml
from hydra.core.override_parser.types import Quote, QuotedString

from bench.config.overrides import format_override_value, parse_override
from bench.spec.redaction import literal_secrets, redact_literals
from bench.utils.errors import UserError
from bench.utils.files import write_atomically
from bench.utils.redaction import ENV_REFERENCE, KeyPath, map_scalars, redact_secrets

_TRACKING_URI = re.compile(r"\+*tracking_uri=(?!null$|\$\{)(['\"]?)(.+)\1")


@contextmanager
def move_secrets_to_environment(arguments: list[str]) -> Iterator[list[str]]:
    """Yield `arguments` with `${oc.env:...}` for each secret, and set those variables meanwhile.

    `tracking_uri`, which can hold a password, is moved to `MLFLOW_TRACKING_URI`.
    """
    variables: dict[str, str] = {}
    redacted = [_redact_argument(argument, variables) for argument in arguments]
    previous = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield redacted
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(previous)
        literal_secrets.clear()


def redact_sweep_config(sweep_directory: Path) -> None:
    """Redact the copy of the config that Hydra's own sweepers write before the first job."""
    path = sweep_directory / "multirun.yaml"
    if path.is_file():
        config = yaml.safe_load(path.read_bytes())
        redacted = redact_literals(config, {})
        if uri := redacted.get("tracking_uri"):
            redacted["tracking_uri"] = redact_secrets(uri)
        if redacted != config:
            write_atomically(path, yaml.safe_dump(redacted, sort_keys=False))


def _redact_argument(argument: str, variables: dict[str, str]) -> str:
    """Replace the secrets in `argument` with references, and add their values to `variables`."""
    if uri := _TRACKING_URI.fullmatch(argument):
        variables["MLFLOW_TRACKING_URI"] = uri[2]
        return "tracking_uri=null"
    try:
        override = parse_override(argument)
    except UserError:  # a flag, or a syntax error that is reported later
        return argument
    if override.is_sweep_override() and not override.is_choice_sweep():
        return argument
    path = tuple(override.key_or_group.split("."))
    choices = override.sweep_iterator() if override.is_choice_sweep() else [override.value()]
    values = [map_scalars(choice, _unquote) for choice in choices]
    redacted = [redact_literals(value, variables, path) for value in values]
    if redacted == values:
        return argument
    return f"{argument.partition('=')[0]}={','.join(map(_format_value, redacted))}"


def _unquote(path: KeyPath, value: object) -> object:
    return value.text if isinstance(value, QuotedString) else value


def _format_value(value: object) -> str:
    """Format an override value. Unlike `format_override_value`, keep interpolations active."""
    if isinstance(value, dict):
        return f"{{{','.join(f'{key}:{_format_value(item)}' for key, item in value.items())}}}"
    if isinstance(value, list):
        return f"[{','.join(map(_format_value, value))}]"
    if isinstance(value, str) and "${" in value:
        is_bare = ENV_REFERENCE.fullmatch(value)
        return value if is_bare else QuotedString(value, Quote.single).with_quotes()
    return format_override_value(value)
