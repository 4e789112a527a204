"""Locating and listing the YAML options of config groups, without importing Hydra."""

from contextvars import ContextVar
from pathlib import Path

# The value of --config-dir, for the search path plug-in, to which Hydra passes no arguments.
EXTRA_CONFIG_DIRECTORY: ContextVar[Path | None] = ContextVar("extra_config_directory", default=None)
CONFIG_GROUPS = ("dataset", "strategy", "decoder", "learner", "imbalance", "cv", "tune", "executor")

# A wheel has conf/ and experiments/ inside the package, and a checkout has them beside it.
_PACKAGE = Path(__file__).resolve().parents[1]
BUILT_IN_ROOT = _PACKAGE if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent


def list_group_options(group: str) -> dict[str, str]:
    """Map each option of `group` to its description, which is the first comment in its file.

    An option in the working directory overrides a built-in one of the same name.
    """
    directory = "experiments" if group == "experiment" else f"conf/{group}"
    paths = {
        path.stem: path
        for root in (BUILT_IN_ROOT, Path())
        for path in (root / directory).glob("*.yaml")
    }
    return {name: _read_description(path) for name, path in sorted(paths.items())}


def _read_description(path: Path) -> str:
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    comments = (line for line in lines if line.startswith("#") and "@package" not in line)
    return next(comments, "").lstrip("# ")
