"""The library versions, machine and time that a record stores."""

import platform
import re
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path

import psutil

import bench
from bench.results.record import Machine, Provenance

_LIBRARIES = ("scikit-learn", "imbalanced-learn", "numpy", "scipy", "numba", "pandas")


def collect_provenance(code: dict[str, str]) -> Provenance:
    """Collect the provenance of a record that is created now, by code of these versions."""
    return Provenance(get_library_versions(), describe_machine(), get_utc_timestamp(), code=code)


def get_utc_timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")


@cache
def get_library_versions() -> dict[str, str]:
    versions = {"multiclass-bench": bench.__version__, "python": platform.python_version()}
    return versions | {name: version(name) for name in _LIBRARIES}


@cache
def describe_machine() -> Machine:
    """Describe the hardware without its host name, so that equal machines' times compare."""
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return Machine(
        cpu=model[1] if model else platform.processor(),
        cores=psutil.cpu_count(),
        memory_gb=round(psutil.virtual_memory().total / 2**30),
        system=f"{platform.system()} {platform.machine()}",
    )
