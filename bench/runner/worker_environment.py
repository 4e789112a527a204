"""The modules and library versions that a remote worker must share with the driver."""

import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from bench.runner import provenance
from bench.runner.executors.protocol import Environment
from bench.spec import CellSpec
from bench.utils import plugins
from bench.utils.errors import UserError


def describe_environment(cells: Iterable[CellSpec]) -> Environment:
    """Collect the code of `cells`, except their loaders, which run only in the driver."""
    names = {name for cell in cells for name in cell.with_nodes(dataset={}).iter_targets()}
    sources = plugins.collect_user_sources(names)
    names |= {name for source in sources.values() for name in plugins.iter_imports(source)}
    packages = {name.partition(".")[0] for name in names} & sys.modules.keys()
    get_versions = partial(_get_versions, sorted(packages - sys.stdlib_module_names))
    return Environment(sources, get_versions, get_versions())


def _get_versions(packages: Iterable[str]) -> dict[str, str]:
    versions = provenance.get_library_versions() | {"python": "{}.{}".format(*sys.version_info)}
    for package in packages:
        with suppress(UserError):  # not installed
            if not plugins.collect_user_sources([package]):
                versions |= plugins.get_code_versions([package])
    return versions
