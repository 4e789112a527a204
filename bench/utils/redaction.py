"""Recognizing secrets, and replacing them with references to environment variables."""

import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any
from urllib.parse import unquote

type KeyPath = tuple[str, ...]  # the keys and list indices from a config's root to a value

ENV_REFERENCE = re.compile(r"\$\{oc\.env:(\w+)\}")
GENERATED_PREFIX = "BENCH_"  # of the variables that replace literal secrets

_SECRET_KEY = (
    r"[\w-]*(?:password|passwd|passphrase|pwd|secret|token|credentials?|auth|authorization"
    r"|(?:api|access|account|private|secret)[_-]?key)"
)
_SECRET_ASSIGNMENT = re.compile(
    rf"""(?i)\b({_SECRET_KEY}(?:=|["']:[ \t]*))("[^"]*"|'[^']*'|[^\s,;&'"]+)"""
)
_MIN_MASKED_LENGTH = 4  # a shorter value would match unrelated words and numbers in a message
_URL = re.compile(r"\b\w[\w+]*://[^\s'\"]+")
_INTERPOLATION = re.compile(r"(?<!\\)\$\{")


@cache
def is_secret_key(key: object) -> bool:
    """Return whether a config key names a secret, as "password" and "api_key" do."""
    return bool(re.fullmatch(_SECRET_KEY, str(key), re.IGNORECASE))


def is_literal_secret(path: KeyPath, value: object) -> bool:
    """Return whether a scalar is under a secret key or has credentials, and is no interpolation."""
    if value is None or isinstance(value, bool) or value in ("", "???"):
        return False
    if any(map(is_secret_key, path)) and not _INTERPOLATION.search(str(value)):
        return True
    return any(not _INTERPOLATION.search(part) for part in _find_credentials(str(value)))


def _find_credentials(text: str) -> list[str]:
    """Find the passwords and query values of URLs, and the values of `password=...` and similar."""
    if "=" not in text and ":" not in text:
        return []
    credentials = [match[2].strip("'\"") for match in _SECRET_ASSIGNMENT.finditer(text)]
    for url in _URL.findall(text):
        if not url.startswith("sqlite:"):
            userinfo, _, location = url.partition("://")[2].rpartition("@")
            query = location.partition("?")[2].split("&")
            credentials.append(re.sub(r"^(\$\{.*?\}|[^:$])*:", "", userinfo))
            credentials += [parameter.split("=", 1)[-1] for parameter in query]
    return [credential for credential in credentials if credential]


def map_scalars(
    node: Any, function: Callable[[KeyPath, object], object], path: KeyPath = ()
) -> Any:
    """Copy nested mappings and lists, with `function(path, value)` in place of each scalar."""
    if isinstance(node, Mapping):
        return {key: map_scalars(item, function, (*path, str(key))) for key, item in node.items()}
    if isinstance(node, list):
        return [map_scalars(item, function, (*path, str(i))) for i, item in enumerate(node)]
    return function(path, node)


def create_reference(path: KeyPath, value: object, variables: dict[str, str]) -> str:
    """Add `value` to `variables` under a name derived from `path`, and return its interpolation."""
    base_name = GENERATED_PREFIX + re.sub(r"\W", "_", "_".join(path), flags=re.ASCII).upper()
    name, count = base_name, 1
    while variables.setdefault(name, str(value)) != str(value):  # as in a sweep over secrets
        count += 1
        name = f"{base_name}_{count}"
    reference = f"${{oc.env:{name}}}"
    return reference if isinstance(value, str) else f"${{oc.decode:{reference}}}"


def redact_command(command: str) -> str:
    """Redact the `key=value` arguments of a command that an earlier release stored in clear."""
    try:
        arguments = shlex.split(command)
    except ValueError:
        return redact_secrets(command)
    redacted = list(map(_redact_argument, arguments))
    return redact_secrets(command if redacted == arguments else shlex.join(redacted))


def _redact_argument(argument: str) -> str:
    key, _, value = argument.partition("=")
    path = tuple(key.lstrip("+").split("."))
    nested_keys = re.findall(r"[{,]\s*([\w-]+)\s*:", value)
    if is_literal_secret((*path, *nested_keys), value):
        return f"{key}={create_reference(path, value, {})}"
    return argument


def strip_url_credentials(address: str) -> str:
    """Remove the user name, password and query from `address`."""
    if not address.startswith("sqlite:"):  # where an @ is part of a path
        address = re.sub(r"(^|(?<=://))(?!\w[\w+]*://).*@", "", address)
    return address.partition("?")[0]


def redact_secrets(text: str, address: str = "") -> str:
    """Remove the credentials from each URL in `text`, and mask those of `address` anywhere.

    Examples
    --------
    >>> redact_secrets("Login with s3cret failed at db://ann:s3cret@host", "db://ann:s3cret@host")
    'Login with *** failed at db://host'
    """
    userinfo, _, location = address.split("://", 1)[-1].rpartition("@")
    query_values = re.findall(r"=([^&]*)", location.partition("?")[2])
    text = _URL.sub(_redact_url, text)
    return _mask_values(text, [*re.split(r"[:/?#@]", userinfo), *query_values])


def _redact_url(match: re.Match[str]) -> str:
    is_template = "${" in match[0] and not is_literal_secret((), match[0])
    return match[0] if is_template else strip_url_credentials(match[0])


def mask_secrets(text: str, secrets: Iterable[str]) -> str:
    """Mask `secrets` and the credentials within them, which an exception or warning may quote."""
    values = [value for secret in secrets for value in (secret, *_find_credentials(secret))]
    values += [repr(value)[1:-1] for value in values]
    return _mask_values(text, [value for value in values if len(value) >= _MIN_MASKED_LENGTH])


def _mask_values(text: str, values: list[str]) -> str:
    """Replace each of `values` with `***` wherever it is a complete word, URL-decoded or not."""
    for value in sorted({*values, *map(unquote, values)} - {""}, key=len, reverse=True):
        text = re.sub(rf"(?<![^\W_]){re.escape(value)}(?![^\W_])", "***", text)
    return text
