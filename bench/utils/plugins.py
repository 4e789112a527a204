"""Importing and instantiating the `_target_` nodes of a config, and versioning their source code.

"User" code is any Python source outside site-packages, the standard library and this package.
"""

import ast
import base64
import hashlib
import importlib
import inspect
import pkgutil
import re
import sys
import sysconfig
import traceback
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial
from importlib import metadata
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any

import cloudpickle

from bench.utils.errors import UserError

_HYDRA_KEYS = ("_target_", "_args_", "_partial_", "_convert_", "_recursive_")
_PACKAGE_DIRECTORY = Path(__file__).resolve().parents[1]
_INSTALLATION_DIRECTORIES = {"site-packages", "dist-packages"}
_BOOSTERS = ("catboost", "lightgbm", "xgboost")


def import_target(target: str) -> Any:
    """Import the object with the dotted name `target`, also from the working directory."""
    # Extend sys.path only when needed, since every optional import of a library then searches it.
    if str(Path.cwd()) not in sys.path and not _is_installed(target):
        sys.path.append(str(Path.cwd()))  # last, so that a stray file shadows no library
    try:
        return pkgutil.resolve_name(target)
    except Exception as error:  # importing the user's module runs it
        if isinstance(error, ModuleNotFoundError) and error.name in _BOOSTERS:
            raise UserError(_describe_missing_booster(error.name)) from error
        raise UserError(
            f"Cannot import {target}: {format_user_error(error)}. "
            "Check the name, or install its package."
        ) from error


def _describe_missing_booster(name: str) -> str:
    command = "pip install 'multiclass-bench[boosters]'"
    if name == "catboost" and sys.version_info >= (3, 15):
        version = ".".join(map(str, sys.version_info[:2]))
        return (
            f"catboost is not installed, because it has no build for Python {version}. "
            f"It has one for Python 3.14: use that version, and run: {command}"
        )
    return f"{name} is not installed. Run: {command}"


def _is_installed(target: str) -> bool:
    package = re.split(r"[.:]", str(target))[0]
    return package in sys.modules or PathFinder.find_spec(package) is not None


def instantiate(node: object) -> Any:
    """Copy a config node, recursively replacing each `_target_` mapping by the result of its call.

    The keys `_args_` and `_partial_` have the same meaning as in `hydra.utils.instantiate`.

    Examples
    --------
    >>> instantiate({"ratio": {"_target_": "fractions.Fraction", "_args_": [1, 3]}})
    {'ratio': Fraction(1, 3)}
    """
    if isinstance(node, list):
        return [instantiate(item) for item in node]
    if not isinstance(node, Mapping):
        return node
    if "_target_" not in node:
        return {str(key): instantiate(value) for key, value in node.items()}  # labels are strings
    bound = _bind_arguments(node)
    if node.get("_partial_"):
        return bound
    return bound()


def instantiate_callable(node: object) -> Any:
    """Like `instantiate`, but bind the arguments of a function target without calling it."""
    if not isinstance(node, Mapping) or "_target_" not in node:
        return node
    target = import_target(node["_target_"])
    return (
        instantiate(node)
        if inspect.isclass(target) or target is unpickle_object
        else _bind_arguments(node)
    )


def _bind_arguments(node: Mapping[str, Any]) -> partial[Any]:
    keywords = {key: instantiate(value) for key, value in node.items() if key not in _HYDRA_KEYS}
    return partial(
        import_target(node["_target_"]), *instantiate(list(node.get("_args_", ()))), **keywords
    )


def to_config_node(value: object) -> dict[str, object]:
    """Embed an in-memory object in a config node, which `instantiate` restores in any worker."""
    pickled = base64.b64encode(cloudpickle.dumps(value)).decode()
    return {"_target_": f"{__name__}.unpickle_object", "_args_": [pickled]}


def unpickle_object(pickled: str) -> Any:
    """Restore the object that `to_config_node` embedded."""
    return cloudpickle.loads(base64.b64decode(pickled))


def iter_targets(node: object) -> Iterator[str]:
    """Yield the dotted name of every `_target_` in a config node, at any depth."""
    if isinstance(node, Mapping) and isinstance(node.get("_target_"), str):
        yield node["_target_"]
    if isinstance(node, Mapping | list):
        for child in node.values() if isinstance(node, Mapping) else node:
            yield from iter_targets(child)


def get_code_versions(names: Iterable[str]) -> dict[str, str]:
    """Identify the version of the code behind the dotted `names`.

    Returns
    -------
    dict of str to str
        The hash of each file from `collect_user_sources`, and the version of each library.
    """
    names = set(names)
    sources = collect_user_sources(names)
    source_hashes = {file: hash_source(source) for file, source in sources.items()}
    packages = {name.partition(".")[0] for name in names if not _find_user_modules(name)} - {
        "bench"
    }
    return source_hashes | {package: _get_library_version(package) for package in packages}


def hash_source(source: bytes) -> str:
    """Return the first 12 hexadecimal digits of the SHA-256 hash of `source`."""
    return hashlib.sha256(source).hexdigest()[:12]


def collect_user_sources(names: Iterable[str]) -> dict[str, bytes]:
    """Read the user's modules along the dotted `names`, and those that they import, transitively.

    Returns
    -------
    dict of str to bytes
        The content of each file, by its path relative to the import root, in sorted order.
    """
    sources: dict[str, bytes] = {}
    pending = list(names)
    while pending:
        for module, path in _find_user_modules(pending.pop()).items():
            is_package = path.name == "__init__.py"
            file = module.replace(".", "/") + ("/__init__.py" if is_package else ".py")
            if file not in sources:
                sources[file] = path.read_bytes()
                package = module if is_package else module.rpartition(".")[0]
                pending += iter_imports(sources[file], package)
    return dict(sorted(sources.items()))


def write_sources(sources: Mapping[str, bytes], directory: Path) -> None:
    """Write the result of `collect_user_sources` under `directory`."""
    for file, source in sources.items():
        (directory / file).parent.mkdir(parents=True, exist_ok=True)
        (directory / file).write_bytes(source)


def prefer_sources(sources: Mapping[str, bytes], directory: Path) -> None:
    """Make imports resolve to the copy of `sources` in `directory`, ahead of installed modules."""
    modules = {
        file.removesuffix(".py").removesuffix("/__init__").replace("/", ".") for file in sources
    }
    if collect_user_sources(modules) == sources:
        return  # keep using identical local files, which may have data files next to them
    packages = {module.partition(".")[0] for module in modules}
    for name in [name for name in sys.modules if name.partition(".")[0] in packages]:
        del sys.modules[name]
    sys.path.insert(0, str(directory))  # for subprocesses that the user's code starts
    sys.meta_path.insert(0, _DirectoryFinder(packages, directory))


@dataclass(frozen=True)
class _DirectoryFinder:
    """A meta path finder, since on `sys.path` any regular package shadows a namespace package."""

    packages: set[str]
    directory: Path

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name not in self.packages:
            return None
        spec = PathFinder.find_spec(name, [str(self.directory)])
        if spec and spec.submodule_search_locations is not None:
            spec.submodule_search_locations = [str(self.directory / name)]
        return spec


def format_user_error(error: BaseException) -> str:
    """Format `error` with the last five traceback frames that are in the user's code."""
    frames = [
        f"\n  {Path(frame.filename).name}, line {frame.lineno}, in {frame.name}: {frame.line}"
        for frame in traceback.extract_tb(error.__traceback__)
        if frame.line and _is_user_source(Path(frame.filename))
    ]
    return f"{type(error).__name__}: {error}{''.join(frames[-5:])}"


def _find_user_modules(name: str) -> dict[str, Path]:
    """Locate the user's modules along a dotted name, without executing them."""
    paths, module = {}, ""
    search_paths = [*sys.path, str(Path.cwd())]
    for part in name.replace(":", ".").split("."):
        module = f"{module}.{part}" if module else part
        loaded_spec = getattr(sys.modules.get(module), "__spec__", None)
        spec = loaded_spec or PathFinder.find_spec(part, search_paths)
        if spec is None or (spec.origin and not _is_user_source(Path(spec.origin))):
            break
        if spec.origin:
            paths[module] = Path(spec.origin)
        search_paths = list(spec.submodule_search_locations or ())
    return paths


@cache
def _is_user_source(path: Path) -> bool:
    if path.suffix != ".py" or _INSTALLATION_DIRECTORIES & set(path.parts):
        return False
    library_roots = _PACKAGE_DIRECTORY, Path(sysconfig.get_path("stdlib")).resolve()
    return not any(path.resolve().is_relative_to(root) for root in library_roots)


def iter_imports(source: bytes, package: str = "") -> Iterator[str]:
    """Yield the absolute dotted name of each import in `source`, a module of `package`."""
    try:
        tree = ast.parse(source)
    except SyntaxError:  # importing the file reports it
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parent_parts = (
                package.split(".")[: package.count(".") + 2 - node.level] if node.level else []
            )
            for alias in node.names:
                yield ".".join(filter(None, [*parent_parts, node.module, alias.name]))


@cache
def _get_library_version(package: str) -> str:
    import_target(package)
    if version := getattr(importlib.import_module(package), "__version__", None):
        return str(version)
    return " ".join(map(metadata.version, metadata.packages_distributions().get(package, ())))
