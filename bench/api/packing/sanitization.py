"""Remove secrets and local paths from the files of a bundle."""

import ast
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

import yaml

from bench.results.record import Record
from bench.spec.redaction import redact_literals
from bench.utils.errors import UserError
from bench.utils.redaction import (
    KeyPath,
    is_secret_key,
    map_scalars,
    mask_secrets,
    redact_command,
    redact_secrets,
)

_SERVER_SETTING = re.compile(r"(?m)^(\s*(?:tracking_uri:|(?:executor\.)?address:(?=.*:))).*$")
_ABSOLUTE_PATH = re.compile(r"""(?<![\w.:/\\})])(?:~?/|[A-Za-z]:[/\\])[^\s'",\]]+""")
_COSTS_KEY = re.compile(r"\b(costs(?:=|: +))([^\s$]+)")
_DIRECTORY_PREFIX = re.compile(r"[^,'\"]*/")
_URL_PASSWORD = re.compile(r"://[^\s/]+:[^\s/{]+@")
_COMMENT_ASSIGNMENT = re.compile(r"""#.*?([\w-]+)["']?\s*[:=]\s*["'][^"']{8,}["']""")
_YAML_COMMENT = re.compile(r"(?m)(?:^|(?<=\s))#.*?([\w.-]+)[ \t]*[:=][ \t]*\S.*$")
_ENV_DEFAULT = re.compile(r"(\$\{oc\.env:\w+),[^{}]*")
_MIN_TOKEN_LENGTH = 8  # shorter ones are a tokenizer's, such as pad_token="<pad>"


class Sanitizer:
    """Rewrite records and configs for use on another machine.

    Parameters
    ----------
    files : iterable of str
        The paths of the files that the study read.

    Attributes
    ----------
    bundle_paths : dict
        The unique relative path of each of `files` in the bundle.
    """

    def __init__(self, files: Iterable[str]) -> None:
        files = set(files)
        self.bundle_paths = {file: path for file in files if (path := _get_relative_path(file))}
        for file in sorted(files - self.bundle_paths.keys()):
            # Keep the parent directory and the file name, from which a dataset gets its name.
            path = "/".join(Path(file).expanduser().resolve().parts[1:][-2:])
            while path in self.bundle_paths.values():
                path = f"other/{path}"
            self.bundle_paths[file] = path

    def sanitize_text(self, text: str) -> str:
        """Make the paths in `text` relative, and remove the credentials of its URLs."""
        for file in sorted(self.bundle_paths, key=len, reverse=True):
            text = text.replace(file, self.bundle_paths[file])
        # Cost files are at the root of the bundle.
        text = _COSTS_KEY.sub(lambda m: m[1] + _DIRECTORY_PREFIX.sub("", m[2]), text)
        text = redact_secrets(text)
        return _ABSOLUTE_PATH.sub(
            lambda m: _shorten_path(m[0]) if _is_local_path(m[0]) else m[0], text
        )

    def redact_yaml(self, file: str, text: str) -> str:
        """Redact a config file. One that has a secret keeps only its leading comments."""
        text = _SERVER_SETTING.sub(r"\1 null", text)
        text = _YAML_COMMENT.sub(lambda m: "#" if _has_secret_key(m[1].split(".")) else m[0], text)
        config, group = yaml.safe_load(text), tuple(file.split("/")[1:-1][:1])
        if re.search(r"(?m)^#\s*@package\s+_global_", text):
            group = ()
        redacted = map_scalars(config, _redact_yaml_scalar, group)
        if redacted != config:
            comments = takewhile(lambda line: line.startswith("#"), text.splitlines(keepends=True))
            text = "".join(comments) + yaml.safe_dump(redacted, allow_unicode=True, sort_keys=False)
        return self.sanitize_text(text)

    def sanitize_record(self, record: Record) -> Record:
        """Make paths relative, and redact the plaintext secrets that earlier releases stored."""
        secrets: dict[str, str] = {}
        config = redact_literals(record.config, secrets)

        def redact_text(text: str) -> str:
            return self.sanitize_text(mask_secrets(text, secrets.values()))

        return replace(
            record.with_config(map_scalars(config, self._relocate_scalar))
            .with_data(notes=list(map(redact_text, record.data.notes)))
            .with_provenance(command=self.sanitize_text(redact_command(record.made.command))),
            message=redact_text(record.message),
            notes=list(map(redact_text, record.notes)),
        )

    def _relocate_scalar(self, path: KeyPath, value: object) -> object:
        has_labels = not {"costs", "matrix", "ordinal"}.isdisjoint(path)  # may look like paths
        return self.sanitize_text(value) if isinstance(value, str) and not has_labels else value


def _redact_yaml_scalar(path: KeyPath, value: object) -> object:
    if path[:2] == ("hydra", "sweeper"):  # its keys are overrides, such as +dataset.api_token
        overrides = path[4:] if path[2:3] == ("grids",) else path[3:]
        path = tuple(part for key in overrides for part in key.lstrip("+").split("."))
    if not path:
        return value
    if isinstance(value, str) and _has_secret_key(path):
        value = _ENV_DEFAULT.sub(r"\1", value)
    return redact_literals(value, {}, path)


def _has_secret_key(keys: Iterable[str]) -> bool:
    return any(map(is_secret_key, keys))


def check_source(file: str, source: bytes) -> None:
    """Refuse a module with a secret or a local path, because source is packed unchanged."""
    secret_lines = set(_find_secret_lines(source))
    for line_number, line in enumerate(source.decode(errors="replace").splitlines(), 1):
        is_commented = _has_secret_key(_COMMENT_ASSIGNMENT.findall(line))
        if line_number in secret_lines or is_commented or _URL_PASSWORD.search(line):
            problem = "seems to hold a secret. Read it from the environment instead"
        elif any(map(_is_local_path, _ABSOLUTE_PATH.findall(line))) and not line.startswith("#!"):
            problem = "names a path of this machine. Use a relative path instead"
        else:
            continue
        raise UserError(
            f"{file}, line {line_number}, {problem}, run the study again, and pack that."
        )


def _find_secret_lines(source: bytes) -> Iterator[int]:
    """Yield the line number of each literal that is bound to a secret name."""
    try:
        tree = ast.parse(source)
    except SyntaxError:  # importing the module reports it
        return
    for target, value in (pair for node in ast.walk(tree) for pair in _get_bindings(node)):
        name = re.split(r"[.'\"]", ast.unparse(target).rstrip("'\"]").partition(":")[0])[-1]
        if value is None or not is_secret_key(name):
            continue
        with suppress(ValueError, TypeError):  # not a literal
            literal = ast.literal_eval(value)
            is_short = name.lower().endswith("token") and len(str(literal)) < _MIN_TOKEN_LENGTH
            if literal and literal is not True and not is_short:
                yield value.lineno


def _get_bindings(node: ast.AST) -> list[tuple[ast.AST, ast.expr | None]]:
    """Get the (name, value) pairs of an assignment, keyword argument, dict or parameter list."""
    match node:
        case ast.Assign(targets, value):
            return [(target, value) for target in targets]
        case ast.AnnAssign(target, _, value):
            return [(target, value)]
        case ast.keyword(str(name), value):
            return [(ast.Name(name), value)]
        case ast.Dict(keys, values):
            return [(key, value) for key, value in zip(keys, values, strict=True) if key]
        case ast.arguments():
            positional = reversed([*node.posonlyargs, *node.args])
            return [
                *zip(positional, reversed(node.defaults), strict=False),
                *zip(node.kwonlyargs, node.kw_defaults, strict=True),
            ]
    return []


def _get_relative_path(file: str) -> str | None:
    """Get the path relative to the working directory, or None if `file` is outside it."""
    path = Path(os.path.normpath(Path(file).expanduser().absolute()))
    return path.relative_to(Path.cwd()).as_posix() if path.is_relative_to(Path.cwd()) else None


def _is_local_path(path: str) -> bool:
    """Check that the top directory of `path` exists, unlike in /api/orders or a formula's /2."""
    parts = Path(path).expanduser().parts
    return len(parts) > 2 and os.path.isdir(Path(*parts[:2]))  # noqa: PTH112


def _shorten_path(path: str) -> str:
    return _get_relative_path(path) or Path(path).name
