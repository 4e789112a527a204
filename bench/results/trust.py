"""Track which of the custom code that a study names the user has run in the working directory.

A study, and any file unpacked with it, may come from anyone. So the markers are kept in the user's
state directory, and each covers the working directory, a config node or a metric's name, and the
source of the modules behind it.
"""

import hashlib
import json
import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from bench.spec import CellSpec
from bench.utils import plugins
from bench.utils.config_groups import BUILT_IN_ROOT


class TrustStore:
    """The markers of the working directory. An instance reads each module's source once."""

    def __init__(self) -> None:
        state_directory = Path(os.environ.get("XDG_STATE_HOME", ""))
        if not state_directory.is_absolute():
            state_directory = Path.home() / ".local" / "state"
        self._directory = state_directory / "multiclass-bench" / "trusted"
        self._hash_sources = cache(_hash_sources)

    def add_cell(self, cell: CellSpec) -> None:
        """Record that the user has run `cell`."""
        for node, names in _iterate_custom_code(cell):
            # With a read-only home directory, later commands ask for the names instead.
            with suppress(OSError):
                self._directory.mkdir(parents=True, exist_ok=True)
                self._get_marker(node, names).touch()

    def trusts_metric(self, name: str) -> bool:
        """Test whether the metric is built in, or the user has run it with its current source."""
        return "." not in str(name) or self._has_marker(name, frozenset([str(name)]))

    def trusts_cell(self, cell: CellSpec) -> bool:
        """Test whether `cell` runs and downloads only what is built in or the user has run."""
        return all(self._has_marker(node, names) for node, names in _iterate_custom_code(cell))

    def find_untrusted(self, cell: CellSpec, allowed_names: Collection[str] = ()) -> set[str]:
        """Find the dotted names in `cell` that are not built in, run by the user, or allowed."""
        return {
            name
            for node, names in _iterate_custom_code(cell)
            if not self._has_marker(node, names)
            for name in names
            if name not in allowed_names
        }

    def _has_marker(self, node: object, names: frozenset[str]) -> bool:
        return self._get_marker(node, names).exists()

    def _get_marker(self, node: object, names: frozenset[str]) -> Path:
        identity = json.dumps([str(Path.cwd()), node, self._hash_sources(names)], sort_keys=True)
        return self._directory / hashlib.sha256(identity.encode()).hexdigest()


def _iterate_custom_code(cell: CellSpec) -> Iterator[tuple[object, frozenset[str]]]:
    """Yield each metric and node that is not built in, with the dotted names that it imports."""
    for metric in {cell.custom_metric, cell.tune.metric}:
        if "." in str(metric):
            yield metric, frozenset([str(metric)])
    for key, node in cell.config.items():
        names = frozenset(plugins.iter_targets(node)) - _read_built_in_targets()
        if names or (key == "dataset" and cell.dataset.source == "openml"):
            yield json.loads(json.dumps(node)), names  # with string keys, as a record has them


def _hash_sources(names: frozenset[str]) -> dict[str, str]:
    sources = plugins.collect_user_sources(names)
    return {file: hashlib.sha256(source).hexdigest() for file, source in sources.items()}


@cache
def _read_built_in_targets() -> frozenset[str]:
    texts = (path.read_text("utf-8") for path in BUILT_IN_ROOT.glob("conf/learner/*.yaml"))
    return frozenset(re.findall(r"_target_: (\S+)", "\n".join(texts)))
