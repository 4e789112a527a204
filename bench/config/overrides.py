"""Parse Hydra overrides into axes: for each config key, the values that a sweep gives it."""

import difflib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, Override, Quote, QuotedString
from hydra.errors import OverrideParseException

from bench.config.composer import Composer
from bench.utils.config_groups import CONFIG_GROUPS
from bench.utils.errors import UserError

MAX_CELLS = 100_000
_PARSER = OverridesParser.create()


@dataclass(frozen=True)
class Axis:
    """A config key, and the values that a sweep gives it."""

    key: str
    values: list[Any]
    adds_key: bool = False  # written with a leading +, so the key need not exist
    deletes_key: bool = False  # written with a leading ~
    is_group: bool = False  # the values are options of a config group


def parse_override(argument: str) -> Override:
    """Parse one `key=value` argument. A syntax error is a `UserError` that suggests a fix."""
    key, equals, value = argument.partition("=")
    try:
        return _PARSER.parse_overrides([argument])[0]
    except RecursionError:
        raise UserError(f"The value of {key} is nested too deeply.") from None
    except OverrideParseException as error:
        if not equals or not key:
            raise UserError(
                f"Cannot read '{argument}'. Write key=value with no space around = or after a "
                "comma, as in strategy=ovo,ovr."
            ) from error
        if "" in value.split(",") or ("(" in value and key in CONFIG_GROUPS):
            raise UserError(f"Cannot read '{argument}': {error.message.splitlines()[0]}") from error
        is_list = value.startswith("[") and value.endswith("]")
        items = (value[1:-1] if is_list else value).split(",")
        quoted = ",".join(format_override_value(item.strip()) for item in items)
        raise UserError(
            f"Hydra cannot parse '{argument}'. If the value is a string, quote it:\n"
            f'  "{key}={f"[{quoted}]" if is_list else quoted}"'
        ) from error


def parse_axes(arguments: Iterable[str], composer: Composer) -> dict[str, Axis]:
    """Parse overrides into axes by key. The last override of a key wins, whatever its prefix."""
    axes = (
        build_axis(override.get_key_element(), _list_values(override, composer), composer)
        for override in map(parse_override, arguments)
    )
    return {axis.key: axis for axis in axes}


def parse_sweep_params(params: Mapping[str, object], composer: Composer) -> dict[str, Axis]:
    """Parse `hydra.sweeper.params`. A string has command-line syntax, and a YAML list is swept."""
    axes = {}
    for key, param in params.items():
        name, values = str(key).lstrip("+~"), []
        for item in param if isinstance(param, list) else [param]:
            if isinstance(item, str):
                values += _list_values(parse_override(f"{name}={item}"), composer)
            else:
                values.append(item)
        axes[name] = build_axis(str(key), values, composer)
    return axes


def build_axis(key: str, values: list[object], composer: Composer) -> Axis:
    """Build the axis of `key`, which can start with + or ~, and check the options of a group."""
    name = key.lstrip("+~")
    group = name.partition("@")[0]
    options = [] if "." in group else composer.get_options(group)
    if key.startswith("~"):
        return Axis(name, [None], deletes_key=True, is_group=bool(options))
    if not values:
        raise UserError(f"{name} has no values, so the sweep has no cells.")
    if options:
        values = [
            str(item) for value in values for item in (value if type(value) is list else [value])
        ]
        for value in values:
            if value not in options:
                raise build_unknown_name_error(group, value, options)
    return Axis(name, values, adds_key=key.startswith("+"), is_group=bool(options))


def format_override_value(value: object) -> str:
    """Format a string, number, None or list so that Hydra parses it back to the same value."""
    if isinstance(value, str):
        is_word = re.fullmatch(r"[A-Za-z_][\w./-]*", value, re.ASCII)
        if is_word and parse_override(f"key={value}").value() == value:
            return value
        escaped = re.sub(r"(\\*)\$\{", r"\1\1\\${", value)  # so that it is no interpolation
        return QuotedString(escaped, Quote.single).with_quotes()
    if isinstance(value, list | tuple):
        return f"[{','.join(map(format_override_value, value))}]"
    return "null" if value is None else str(value)


def build_unknown_name_error(kind: str, name: object, valid_names: Iterable[str]) -> UserError:
    """Build the error for an unknown option or key. `kind` is the group's name, or "key"."""
    valid_names = list(valid_names)
    close_matches = difflib.get_close_matches(str(name), valid_names, n=1)
    hint = f" Did you mean {close_matches[0]}?" if close_matches else ""
    if kind == "dataset" and "." in str(name):
        return UserError(f"To run on a file, write: dataset=file dataset.path={name}")
    return UserError(f"Unknown {kind} '{name}'.{hint} Choose from: {', '.join(valid_names)}.")


def _list_values(override: Override, composer: Composer) -> list[object]:
    value = override.value()
    if not override.is_discrete_sweep():
        return [value]
    if isinstance(value, Glob):
        return [*value.filter(composer.get_options(override.key_or_group))]
    return [_unquote(item) for item in islice(override.sweep_iterator(), MAX_CELLS + 1)]


def _unquote(value: object) -> object:
    if isinstance(value, list):
        return [_unquote(item) for item in value]
    if isinstance(value, dict):
        return {key: _unquote(item) for key, item in value.items()}
    return value.text if isinstance(value, QuotedString) else value
