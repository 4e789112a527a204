"""Write a run's artifacts to a local directory."""

import os
import shutil
from pathlib import Path

from bench.tracking.store import Artifacts


def write_artifacts(artifacts: Artifacts, directory: Path) -> None:
    """Write each artifact below `directory`.

    One that is given as a path is hard-linked, since it holds large arrays that never change.
    """
    for parent in sorted({name.rpartition("/")[0] for name in artifacts}):
        (directory / parent).mkdir(parents=True, exist_ok=True)
    for name, source in artifacts.items():
        if isinstance(source, bytes):
            (directory / name).write_bytes(source)
            continue
        try:
            os.link(source, directory / name)
        except OSError:  # another file system, or one without hard links
            shutil.copyfile(source, directory / name)
