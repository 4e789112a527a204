"""Describe the running environment for a bundle: a wheel of bench, and pinned dependencies."""

import base64
import hashlib
import io
import zipfile
from collections.abc import Iterable, Mapping
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import bench
from bench.utils.config_groups import BUILT_IN_ROOT

_DISTRIBUTION_NAME = "multiclass-bench"
WHEEL_NAME = f"multiclass_bench-{bench.__version__}-py3-none-any.whl"


def collect_pinned_versions(modules: Iterable[str]) -> dict[str, str]:
    """Collect the installed version of each transitive dependency of bench and of `modules`.

    `modules` are top-level import names. Their own distributions are included; bench is not.
    """
    providers = metadata.packages_distributions()
    roots = [_DISTRIBUTION_NAME, *(name for m in modules for name in providers.get(m, ()))]
    pending, visited, versions = [(name, "") for name in roots], set(), {}
    while pending:
        name, extra = pending.pop()
        if (name, extra) in visited:
            continue
        visited.add((name, extra))
        for distribution in list(metadata.distributions(name=name))[:1]:
            versions[str(canonicalize_name(name))] = distribution.version
            for requirement in map(Requirement, distribution.requires or ()):
                if not requirement.marker or requirement.marker.evaluate({"extra": extra}):
                    pending += [(requirement.name, item) for item in ("", *requirement.extras)]
    versions.pop(_DISTRIBUTION_NAME, None)
    return dict(sorted(versions.items()))


def build_wheel() -> bytes:
    """Build a wheel of the running code, which can differ from every published release."""
    package = Path(bench.__file__).resolve().parent
    directories = {
        "bench": package,
        "bench/conf": BUILT_IN_ROOT / "conf",
        "bench/experiments": BUILT_IN_ROOT / "experiments",
        "hydra_plugins/bench_plugins": package.parent / "hydra_plugins" / "bench_plugins",
    }
    files = {
        f"{prefix}/{path.relative_to(directory).as_posix()}": path.read_bytes()
        for prefix, directory in directories.items()
        for path in sorted(directory.rglob("[!.]*"))
        if path.is_file() and "__pycache__" not in path.parts
    }
    dist_info = f"{WHEEL_NAME.removesuffix('-py3-none-any.whl')}.dist-info"
    distribution = metadata.distribution(_DISTRIBUTION_NAME)
    for name in ("METADATA", "WHEEL", "entry_points.txt", "licenses/LICENSE"):
        files[f"{dist_info}/{name}"] = (distribution.read_text(name) or "").encode()
    lines = [f"{name},sha256={_hash_file(data)},{len(data)}\n" for name, data in files.items()]
    files[f"{dist_info}/RECORD"] = "".join([*lines, f"{dist_info}/RECORD,,\n"]).encode()
    return create_zip(files)


def create_zip(files: Mapping[str, bytes]) -> bytes:
    """Create a compressed archive from file contents by path."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def _hash_file(content: bytes) -> str:
    """Hash `content` in the encoding of a wheel's RECORD file."""
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
